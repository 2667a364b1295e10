"""The settings, technologies and runtimes of the cost model, which holds the one list of each."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Literal

from enclavelab import _native

if TYPE_CHECKING:
    Runtime = str
    Calling = str
    FileKind = str
    TechnologyName = str
else:
    Runtime = Literal[*_native.RUNTIMES]
    Calling = Literal[*_native.CALLINGS]
    FileKind = Literal[*_native.FILE_KINDS]
    TechnologyName = Literal[*_native.TECHNOLOGIES]
Unit = Literal["ns", "ns/B", "B", "Hz", "count", "ratio", "flag", "choice"]

# For these, the top of a range belongs to the low end of a prediction.
CHEAPER_WHEN_LARGER = frozenset(
    {"clock_fast_path", "cores", "smt", "refill_work_ns", "scan_line_ns"}
    | {"epc_bytes", "llc_bytes", "tlb_reach_bytes", "near_walk_bytes", "far_walk_bytes"}
    | {"engine_cache_bytes", "vm_batch_ns", "no_vhost_exit_bytes"}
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
    def has_option(self) -> bool:
        """It has an option and a field of its own, and is not among the `values`."""
        return self.name in ("runtime", "calling")

    @property
    def modes(self) -> list[str]:
        """The calling modes that it belongs to, as its meaning begins. Empty for all of them."""
        named = self.group == "calling" and re.match(r"((?:`[\w-]+`,? ?)+):", self.meaning)
        return re.findall(r"[\w-]+", named[1]) if named else []


@cache
def specs() -> Mapping[str, Spec]:
    """Every setting, by name."""
    return {entry["name"]: Spec(**entry) for entry in json.loads(_native.setting_specs())}


@dataclass(frozen=True)
class Technology:
    """What protects a program. `crates/costs/src/technologies` documents the fields."""

    name: str
    title: str
    """Such as SGX."""
    place: str
    """What the program runs in: enclave, or VM."""
    a_place: str
    """The same in full: an enclave, or a confidential VM."""
    has_enclave: bool
    has_epc: bool
    disables_store_bypass: bool
    cause_labels: Mapping[str, str] = field(compare=False)


@cache
def technologies() -> Mapping[str, Technology]:
    return {
        entry["name"]: Technology(**entry | {"cause_labels": dict(entry["cause_labels"])})
        for entry in json.loads(_native.technologies())
    }


@dataclass(frozen=True)
class RuntimeModel:
    """What is true of a runtime. `crates/costs/src/runtimes/model.rs` documents the fields."""

    name: str
    title: str
    technology: Technology
    callings: tuple[str, ...]
    own_settings: tuple[str, ...]
    helper_threads: int
    library_os: bool
    ported: bool
    forks: bool
    shares_enclave: bool
    thread_slots: bool
    encrypted_pipes: bool
    hashes_trusted_files: bool
    recovers_files: bool
    tuned_crypto: bool
    power_of_two_size: bool
    zeroes_mappings: bool
    zeroes_heap_at_start: bool
    process_bytes: int = 0

    @property
    def enclave_per_process(self) -> bool:
        return self.technology.has_enclave and not self.shares_enclave

    @property
    def calling_without_exits(self) -> str | None:
        """The mode that it ships in which other threads make the calls."""
        return next((calling for calling in self.callings if calling != "exit"), None)

    def reads(self, setting: str) -> bool:
        """False for a setting that belongs to other runtimes only."""
        others = (model.own_settings for model in runtime_models().values())
        return setting in self.own_settings or not any(setting in own for own in others)

    def support(self, syscall_number: int) -> str:
        """One of "implemented", "fallback" and "missing"."""
        return _native.syscall_support(self.name, syscall_number)


@cache
def runtime_models() -> Mapping[str, RuntimeModel]:
    """By name. The first that runs on a technology is its default."""
    models = {}
    for entry in json.loads(_native.runtime_models()):
        entry |= {key: tuple(entry[key]) for key in ("callings", "own_settings")}
        entry["technology"] = technologies()[entry["technology"]]
        models[entry["name"]] = RuntimeModel(**entry)
    return models


def default_runtime(has_enclave: bool = True) -> RuntimeModel:
    """For a machine with enclaves, or with none."""
    models = runtime_models().values()
    return next(model for model in models if model.technology.has_enclave == has_enclave)
