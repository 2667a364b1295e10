"""The settings of the cost model, which holds the one list of them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal

from enclavelab import _native

Runtime = Literal["gramine", "scone", "sdk-port", "vm"]
Calling = Literal["exit", "exitless", "switchless", "mn", "sse-software"]
FileKind = Literal["allowed", "trusted", "encrypted", "tmpfs"]
Unit = Literal["ns", "ns/B", "B", "Hz", "count", "ratio", "flag", "choice"]

# For these, the top of a range belongs to the low end of a prediction.
CHEAPER_WHEN_LARGER = frozenset(
    {
        "clock_fast_path",
        "cores",
        "epc_bytes",
        "far_walk_bytes",
        "llc_bytes",
        "near_walk_bytes",
        "refill_work_ns",
        "scan_line_ns",
        "smt",
        "tlb_reach_bytes",
    }
)


@dataclass(frozen=True)
class Spec:
    """One setting. `default` applies unless the group is "platform"."""

    name: str
    group: Literal["platform", "runtime", "calling"]
    unit: Unit
    min: float
    max: float
    meaning: str
    default: float
    choices: list[str]


@cache
def specs() -> Mapping[str, Spec]:
    """Every setting, by name."""
    return {entry["name"]: Spec(**entry) for entry in json.loads(_native.setting_specs())}
