"""The settings of the cost model, which holds the one list of them."""

import json
import re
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

    @property
    def modes(self) -> list[str]:
        """The calling modes that it belongs to, as its meaning begins. Empty for all of them."""
        named = self.group == "calling" and re.match(r"((?:`[\w-]+`,? ?)+):", self.meaning)
        return re.findall(r"[\w-]+", named[1]) if named else []


@cache
def specs() -> Mapping[str, Spec]:
    """Every setting, by name."""
    return {entry["name"]: Spec(**entry) for entry in json.loads(_native.setting_specs())}
