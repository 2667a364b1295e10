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


_UNITS_A_SECOND = {"M ": 1e6, "Mop": 1e6, "Gbit": 1e9}


def is_of_a_vm(case: str) -> bool:
    """Whether the case ran in a confidential VM. Its native side is then a plain VM."""
    return case.startswith(("tdx-", "snp-"))


def read_cases() -> dict[str, Case]:
    """A row `vm-X` is no case of its own: it is the plain VM that `tdx-X` is compared with."""
    with open(Path(__file__).with_name("cases.csv"), newline="", encoding="utf-8") as file:
        rows = {row["id"]: row for row in csv.DictReader(file)}
    cases = {name: _case(row) for name, row in rows.items()}
    for name, row in rows.items():
        if row["mode"] == "cvm-vs-bare-metal":
            plain = cases.pop(name.replace("tdx-", "vm-", 1)).enclave_seconds
            guest = cases[name].enclave_seconds
            if plain is None or guest is None:
                raise ValueError(f"cases.csv lacks a figure of {name}, or of its plain VM.")
            cases[name] = Case(name, guest / plain, plain, guest)
    return cases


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
    if metric.endswith(("/s", "/s received", "IOPS")):
        units = (size for unit, size in _UNITS_A_SECOND.items() if metric.startswith(unit))
        return 1 / (value * next(units, 1))
    if metric.startswith("seconds"):
        return value
    if metric == "ms" or metric.startswith("ms ") or metric.endswith(", ms"):
        return value / 1e3
    if metric.endswith(", us"):
        return value / 1e6
    if metric.startswith("cycles") and (clock := re.search(r"([\d.]+) GHz", cpu)):
        return value / (float(clock[1]) * 1e9)
    raise ValueError(f"cases.csv has a metric that is no time: {metric}")
