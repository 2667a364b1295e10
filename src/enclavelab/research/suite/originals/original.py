"""What a file under `originals/` describes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Job, Outcome, Target
from enclavelab.research.suite.workload import Case, CaseRequest, installed
from enclavelab.results.measurement import Sample

RUN_IT = "Run its command by itself to see why, or give --program rewrite."


@dataclass(frozen=True)
class Original:
    """A published program that one of our kernels was written to stand for."""

    name: str
    workloads: tuple[str, ...]
    command: str
    version: Callable[[str], str | None]
    """Of the program at a path, if it tells."""
    case: Callable[[str, Case, CaseRequest], Case]
    """From the program's path and the kernel's case, the same work as the original does it. So
    the two always have the same sweep."""
    find: Callable[[str], str | None] = installed
    """The path of `command`."""


def batch_job(command: Sequence[object], request: CaseRequest, **env: str) -> Job:
    target = Target(command=[str(word) for word in command], stdin="/dev/null", env=env)
    return Job(target=target).in_folder(request.scratch)


def printed(name: str, pattern: str, outcome: Outcome) -> list[float]:
    """The numbers in the groups of the last match. A runtime may print around it."""
    if matches := list(re.finditer(pattern, outcome.raw_output, re.MULTILINE)):
        return [float(text.replace(",", "")) for text in matches[-1].groups()]
    raise JobFailed(f"{name} printed no figures that can be read.", RUN_IT, outcome.output)


def wrong_answer(name: str, what: str, outcome: Outcome) -> JobFailed:
    return JobFailed(f"{name} gave a wrong answer: {what}.", RUN_IT, outcome.output)


def with_figures(
    sample: Sample, extra: Mapping[str, float], operations: int, seconds: float | None = None
) -> Sample:
    """`seconds` is the measured phase. Without one, the whole run is timed."""
    update: dict[str, object] = {"extra": {**sample.extra, **extra}, "operations": operations}
    if seconds:
        update |= {"seconds": seconds, "whole_seconds": sample.seconds}
    return sample.model_copy(
        update={**update, "throughput": operations / (seconds or sample.seconds)}
    )
