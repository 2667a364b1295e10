"""Reading a figure from any command's output, by a regular expression or a JSON key."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from enclavelab.core.errors import JobFailed, suggest
from enclavelab.core.nesting import leaves
from enclavelab.core.units import parse_duration
from enclavelab.jobs.loads.metrics import Latency, LoadMetrics, percentile_name

_NUMBER = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d*)?(?:[eE][-+]?\d+)?")
_PERCENTILE = re.compile(r"p\d+(?:\.\d+)?")


class Metric(BaseModel, frozen=True, extra="forbid", populate_by_name=True):
    """Where one figure is in a load's output.

    The names with a meaning are `operations`, `throughput`, `seconds`, `latency` (the mean),
    percentiles such as `p99.9`, and `errors`, which fails the run unless it is 0. Any other name is
    kept as an extra figure. A bare string is short for `regex`, or for `json` if it starts with
    `json:`.
    """

    regex: str | None = None
    """A regular expression with one group, which holds the number. The last match counts."""
    key: str | None = Field(None, alias="json")
    """A dotted key, such as `summary.rps`, in JSON on standard output."""
    unit: Literal["ns", "us", "ms", "s"] = "s"
    """The unit of the number, if it is a time."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        return {"json": value[5:]} if value.startswith("json:") else {"regex": value}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.regex is None) == (self.key is None):
            raise ValueError("a metric has one source.\nGive either 'regex' or 'json'.")
        try:
            groups = 1 if self.regex is None else re.compile(self.regex).groups
        except re.error as error:
            raise ValueError(f"'{self.regex}' is not a regular expression: {error}.") from error
        if groups != 1:
            raise ValueError(
                f"'{self.regex}' has {groups} groups.\nPut just the number in parentheses."
            )
        return self

    def read(self, name: str, stdout: str, stderr: str) -> float:
        if self.regex is None:
            value = _json_value(self.key or "", stdout)
        else:
            pattern = re.compile(self.regex, re.MULTILINE)
            matches = pattern.findall(stdout) or pattern.findall(stderr)
            if not matches:
                raise JobFailed(
                    f"Nothing in the load's output matches '{self.regex}'.",
                    f"Correct the regular expression for '{name}'.",
                )
            value = matches[-1]
        text = str(value).strip()
        if not _NUMBER.fullmatch(text) or not math.isfinite(figure := float(text.replace(",", ""))):
            raise JobFailed(
                f"The load gave '{text:.60}' for '{name}', which is not a number.",
                "Select only the number, written like 1234.5 or 1,234.5.",
            )
        return figure * parse_duration(f"1{self.unit}")


def with_custom(
    base: LoadMetrics, metrics: Mapping[str, Metric], stdout: str, stderr: str
) -> LoadMetrics:
    """`base` with the figures that the job asks for put over it."""
    figures = {name: metric.read(name, stdout, stderr) for name, metric in metrics.items()}
    if errors := figures.pop("errors", 0):
        raise JobFailed(f"The load reports {errors:,.0f} errors.", "Check the server's log.")
    percentiles = {
        percentile_name(name[1:]): figures.pop(name)
        for name in list(figures)
        if _PERCENTILE.fullmatch(name)
    }
    latency = Latency(
        mean=figures.pop("latency", base.latency.mean),
        percentiles=base.latency.percentiles | percentiles,
    )
    operations = figures.pop("operations", base.operations)
    known = {
        "operations": None if operations is None else round(operations),
        "throughput": figures.pop("throughput", base.throughput),
        "seconds": figures.pop("seconds", base.seconds),
    }
    return base.model_copy(update={**known, "latency": latency, "extra": figures})


def _json_value(key: str, stdout: str) -> object:
    """The value at a dotted key, in the last JSON document that has it."""
    found = (leaf for document in _documents(stdout) for leaf in leaves(document))
    keys = {".".join(map(str, path)): value for path, value in found}
    if not keys:
        raise JobFailed("The load printed no JSON.", "Make it print JSON, or use a regex metric.")
    if key not in keys:
        raise JobFailed(f"The load's JSON has no value at '{key}'.", suggest(key, keys))
    return keys[key]


def _documents(text: str) -> Iterator[Any]:
    """The JSON objects and arrays that start a line, among any other output."""
    decoder, end = json.JSONDecoder(), 0
    for start in re.finditer(r"^[ \t]*(?=[{\[])", text, re.MULTILINE):
        if start.end() >= end:
            with suppress(ValueError, RecursionError):
                document, end = decoder.raw_decode(text, start.end())
                yield document
