"""What a load reported. A figure that it did not give is None, never 0."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import BaseModel, Field

Clients = Annotated[int, Field(ge=0, lt=1 << 32)]


class Latency(BaseModel, frozen=True, allow_inf_nan=False):
    """The time that an operation took, in seconds."""

    mean: float | None = None
    """The mean, if the load reported one."""
    percentiles: dict[str, float] = {}
    """The percentiles that it reported, by names such as `p50` and `p99.9`."""


class LoadMetrics(BaseModel, frozen=True, allow_inf_nan=False):
    generator: str | None = None
    operations: int | None = None
    throughput: float | None = None
    """Operations a second."""
    seconds: float | None = None
    """The generator's own timing, which leaves out its start-up."""
    latency: Latency = Latency()
    connections: Clients | None = None
    pipeline: Clients | None = None
    """Requests in flight on each connection."""
    threads: Clients | None = None
    """The generator's threads that send requests."""
    extra: dict[str, float] = {}
    """Figures that the job asked for under names of its own."""


def percentile_name(percent: str) -> str:
    return f"p{float(percent):g}"


def latency_in(
    row: Mapping[str, float | str], per_second: float, mean: str, percentile: str = r"p([\d.]+)"
) -> Latency:
    """From a report's row. `mean` names a cell, and `percentile` matches others and their rank."""
    return Latency(
        mean=float(row[mean]) / per_second if mean in row else None,
        percentiles={
            percentile_name(match[1]): float(time) / per_second
            for name, time in row.items()
            if (match := re.fullmatch(percentile, name))
        },
    )


def mixed_latency(parts: Sequence[tuple[float, Latency]]) -> Latency:
    """The latency over several kinds of operation, each with its share of them.

    Percentiles cannot be averaged, so each is the worst kind's: an upper bound.
    """
    if not parts:
        return Latency()
    means = [share * part.mean for share, part in parts if part.mean is not None]
    return Latency(
        mean=sum(means) / sum(share for share, _ in parts) if len(means) == len(parts) else None,
        percentiles={
            name: max(part.percentiles[name] for _, part in parts)
            for name in parts[0][1].percentiles
            if all(name in part.percentiles for _, part in parts)
        },
    )
