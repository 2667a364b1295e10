"""The published cases of cases.csv, with every metric turned into a time."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from enclavelab.platforms import load_platform, platform_names


@dataclass(frozen=True)
class Case:
    id: str
    slowdown: float | None
    native_seconds: float | None
    enclave_seconds: float | None
    """For one operation: what the metric counts, or else the whole run."""


def read_cases() -> dict[str, Case]:
    with open(Path(__file__).with_name("cases.csv"), newline="", encoding="utf-8") as file:
        return {row["id"]: _case(row) for row in csv.DictReader(file)}


def fitted_cases() -> set[str]:
    """The cases that a constant of any built-in platform was chosen to match."""
    return {
        case
        for name in platform_names()
        for constant in load_platform(name).constants.values()
        for case in constant.fitted_to
    }


def _case(row: dict[str, str]) -> Case:
    native, enclave = (
        _seconds(float(value), row["metric"], row["cpu"]) if value else None
        for value in (row["native_value"], row["enclave_value"])
    )
    return Case(row["id"], float(row["ratio"]) if row["ratio"] else None, native, enclave)


def _seconds(value: float, metric: str, cpu: str) -> float:
    if metric.endswith("/s"):
        return 1 / (value * (1e6 if metric.startswith("M ") else 1))
    if metric.startswith("seconds"):
        return value
    if metric.startswith("ms ") or metric.endswith(", ms"):
        return value / 1e3
    if metric.startswith("cycles") and (clock := re.search(r"([\d.]+) GHz", cpu)):
        return value / (float(clock[1]) * 1e9)
    raise ValueError(f"cases.csv has a metric that is no time: {metric}")
