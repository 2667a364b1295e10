"""The resolved settings, as result documents hold them and the cost model takes them."""

from typing import TYPE_CHECKING, Literal, Protocol

from pydantic import BaseModel, Field

from enclavelab import _native
from enclavelab.core.errors import BadInput
from enclavelab.platforms.catalog import (
    Calling,
    FileKind,
    Runtime,
    RuntimeModel,
    Technology,
    TechnologyName,
    runtime_models,
    specs,
    technologies,
)

End = Literal["estimate", "low", "high"]
CalibratedOn = Literal["emulated", "no-enclave", "hardware"]
if TYPE_CHECKING:
    _StoredKind = FileKind
else:
    _StoredKind = Literal[FileKind, "unknown"]

# How much the user time of two equal runs may differ: if only one pair was run, and at least.
_RUN_TO_RUN, _LEAST_NOISE = 0.1, 0.03
# Another processor may lose this many times more, or less, when store bypass is disabled.
# The plain histogram and radix join lose about twice as much on Zen 3 as on Sapphire Rapids.
_BETWEEN_PROCESSORS = 2
_NOT_HARDWARE = {"emulated": "the emulator", "no-enclave": "a runtime without an enclave"}


class MemoryUse(Protocol):
    """The sizing of a profile or of a prediction."""

    @property
    def used_bytes(self) -> int: ...
    @property
    def peak_mapped_bytes(self) -> int: ...
    @property
    def peak_processes(self) -> int: ...


class Settings(BaseModel, frozen=True):
    """The settings that a job is priced or run under. In Python, `resolve_settings` makes them."""

    platform: str
    """The platform's name, or the path of its file."""
    runtime: Runtime
    """The runtime that is priced."""
    calling: Calling
    """How a system call leaves the enclave."""
    mounts: dict[str, _StoredKind]
    """How the files under each path are protected. It is `unknown` only where a stored result has
    `***` in its place."""
    values: dict[str, float]
    """Every other setting and constant by its name, in its own unit. A flag is 0 or 1."""
    ends: dict[str, tuple[float, float]]
    """For each uncertain setting, its value at the low and at the high end of a prediction."""
    overridden: tuple[str, ...]
    """The settings that the user gave. Of those outside `values`, only `calling` is listed."""
    platform_basis: CalibratedOn | None = None
    """What the platform was calibrated on, if it was."""
    platform_technology: TechnologyName | None = Field(
        default=None, exclude_if=lambda name: name is None
    )
    """The platform's technology. It is given only if it is not the runtime's usual one."""
    host: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """What the enclave's Linux runs on, if the user said."""

    @property
    def runtime_model(self) -> RuntimeModel:
        return runtime_models()[self.runtime]

    @property
    def technology(self) -> Technology:
        """The platform's if the runtime can run on it, and otherwise the runtime's own."""
        own = self.runtime_model.technology
        platforms = technologies()[self.platform_technology or own.name]
        return platforms if platforms.has_enclave == own.has_enclave else own

    def platform_doubt(self) -> str | None:
        """What to tell the reader of any figure, if the platform was not fitted to hardware."""
        where = _NOT_HARDWARE.get(self.platform_basis or "")
        return where and (
            f"The platform {self.platform} was calibrated on {where} ({self.platform_basis}), "
            f"so its costs are not those of {self.technology.title} hardware."
        )

    def epc_taken_bytes(self, enclave_bytes: float) -> float:
        """What an enclave that has this much added takes of the EPC beside its program's data."""
        runtime = "libos" if self.runtime_model.library_os else "shim"
        pinned = self.values["version_array_share"] * enclave_bytes
        return pinned + self.values[f"{runtime}_resident_bytes"]

    def epc_beside_bytes(self, sizing: MemoryUse) -> float:
        """What version arrays and runtimes take, in every copy of the job, and other enclaves."""
        values = self.values
        enclaves = max(sizing.peak_processes, 1) if self.runtime_model.enclave_per_process else 1
        _, built, _ = _native.plan_enclave(self.model(), sizing.peak_mapped_bytes)
        each = self.epc_taken_bytes(sizing.used_bytes / enclaves if values["edmm"] else built)
        return values["epc_replicas"] * enclaves * each + values["other_epc_bytes"]

    def epc_room_bytes(self, sizing: MemoryUse) -> float:
        """The most that is left for the data of one copy of the job."""
        left = self.values["epc_bytes"] - self.epc_beside_bytes(sizing)
        return max(left, 0) / self.values["epc_replicas"]

    def table(self, end: End = "estimate") -> dict[str, float]:
        """Every setting as a number, for `Settings::set` in the cost model."""
        table = dict(self.values)
        if end != "estimate":
            table |= {name: ends[end == "high"] for name, ends in self.ends.items()}
        for name, choice in (("runtime", self.runtime), ("calling", self.calling)):
            table[name] = float(specs()[name].choices.index(choice))
        return table

    def model(
        self,
        cache_misses_per_ns: float | None = None,
        native: bool = False,
        read_only_data: frozenset[str] = frozenset(),
    ) -> _native.Model:
        """The cost model under these settings, for the replay or the emulator."""
        if lost := [path for path, kind in self.mounts.items() if kind == "unknown"]:
            raise BadInput(
                f"These settings come from a result that does not say how {lost[0]} was mounted.",
                "Make them again with resolve_settings.",
            )
        mounts, technology = list(self.mounts.items()), self.platform_technology
        return _native.Model(
            self.table(), mounts, cache_misses_per_ns, native, technology, read_only_data
        )

    def with_measured(self, **measured: float) -> "Settings":
        """With what a recording measured in place of an allowance, unless the user set it."""
        fresh = {name: value for name, value in measured.items() if name not in self.overridden}
        ends = {name: ends for name, ends in self.ends.items() if name not in fresh}
        return self.model_copy(update={"values": self.values | fresh, "ends": ends})

    def with_store_bypass(self, user_time_ratio: float, noise: float | None = None) -> "Settings":
        """With the store-bypass cost that runs showed, and a range around it."""
        name = "store_bypass_share"
        if name in self.overridden:
            return self
        noise = _RUN_TO_RUN if noise is None else max(noise, _LEAST_NOISE)
        low, share, high = (max(user_time_ratio * (1 + off) - 1, 0) for off in (-noise, 0, noise))
        measured = self.with_measured(**{name: share})
        ends = (low / _BETWEEN_PROCESSORS, high * _BETWEEN_PROCESSORS)
        return measured.model_copy(update={"ends": measured.ends | {name: ends}})
