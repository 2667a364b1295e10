"""What a port costs: the sensitive part's share of the profile, priced as an SDK enclave.

The whole profile is replayed as an SDK enclave, and the sensitive part pays its share of each
cause. The rest runs natively. Memory and paging go by its share of the working set, or of the time
if that is larger. Interrupts and store bypass go by its share of the user time, and everything else
by its share of the syscalls. Each ECALL adds its own cost, and a refill that grows with its work.

Left out are switchless ECALLs, start-up, copying an ECALL's arguments, and the outside work pushing
the sensitive data out of the cache.
"""

from collections.abc import Collection
from dataclasses import dataclass

from enclavelab import _native
from enclavelab.platforms import End, Settings
from enclavelab.platforms.catalog import runtime_models, specs
from enclavelab.predict.advice.porting.partition import working_set_bytes
from enclavelab.predict.places import Places
from enclavelab.predict.slowdown import slowdown
from enclavelab.profiles import Profile
from enclavelab.profiles.replay import Replay, model
from enclavelab.profiles.replays import Replays, at_end, run_all, with_values
from enclavelab.profiles.stacks import stack_table
from enclavelab.results import Prediction
from enclavelab.results.porting import Partition
from enclavelab.results.prediction import Slowdown
from enclavelab.results.stacks import Place

_CAPACITIES = (
    *("epc_bytes", "other_epc_bytes", "shim_resident_bytes", "engine_cache_bytes"),
    *("llc_bytes", "tlb_reach_bytes", "near_walk_bytes", "far_walk_bytes"),
)
_MOST_ECALLS = 1e15
_HALVINGS = 75


@dataclass(frozen=True)
class _Priced:
    """The whole program as an SDK enclave, with the constants at one end of their ranges."""

    settings: Settings
    model: _native.Model
    replay: Replay


class Port:
    """A port, priced once. Any number of ECALLs can then be tried without reading the profile."""

    def __init__(
        self, profile: Profile, settings: Settings, prediction: Prediction, part: Partition
    ) -> None:
        self._profile, self._prediction = profile, prediction
        memory_share = min(max(part.bytes, 1) / working_set_bytes(profile), 1)
        self._settings = settings = _as_sdk_enclave(profile, settings)
        ends = [
            _shrunk(end, memory_share)
            for end in (settings, at_end(settings, "low"), at_end(settings, "high"))
        ]
        replays = run_all(profile, [(end, False) for end in ends], lambda share: None)
        self._ends = [
            _Priced(end, model(profile, end), replay)
            for end, replay in zip(ends, replays, strict=True)
        ]

        totals = profile.totals
        user_ns = part.share * (totals.user_ns + totals.kernel_ns)
        user_ns -= part.syscall_share * totals.kernel_ns
        user_share = min(max(user_ns / max(totals.user_ns, 1), 0), 1)
        self._inside_ns = user_share * totals.user_ns / settings.values["cpu_speed"]
        self._syscall_share = part.syscall_share
        # Only the enclave can touch the sensitive pages, however little of the time it runs.
        access_share = max(user_share, memory_share)
        self._shares = {
            "memory": access_share,
            "paging": access_share,
            "allocation": memory_share,
            "interrupts": user_share,
            "store_bypass": user_share,
        }

    @property
    def native_ns(self) -> float:
        """The time that slowdowns are ratios to: on the target's cores, a server at its peak."""
        return max(self._prediction.replayed.native_seconds * 1e9, 1)

    def added_seconds(self, ecalls: float) -> dict[str, float]:
        return {cause: ns / 1e9 for cause, ns in self._added(self._ends[0], ecalls).items()}

    def ocall_places(self, symbols: Collection[str]) -> list[Place]:
        """Below these functions, or without any, in the whole program."""
        if not (table := stack_table(self._profile)):
            return []
        inside = {index for index, frame in enumerate(table.frames) if frame.name in symbols}
        return Places(self._profile, self._settings).of(
            lambda use: not (symbols and inside.isdisjoint(table.stacks[use.stack])), by="ocalls"
        )

    def slowdown(self, ecalls: float) -> Slowdown:
        """With a range that is widened just as a prediction's is."""
        estimate, low, high = (
            end.replay.model_copy(
                update={
                    "elapsed_ns": self._elapsed_ns(end, ecalls),
                    "bill": end.replay.bill.model_copy(update={"added": self._added(end, ecalls)}),
                }
            )
            for end in self._ends
        )
        native = estimate.model_copy(update={"elapsed_ns": self.native_ns})
        return slowdown(self._profile, self._settings, Replays(native, estimate, low, high))

    def ecalls_at(self, ratio: float, end: End = "estimate") -> float:
        """The ECALLs that take that end of the slowdown to `ratio`; 0 if it is there already."""

        def below(ecalls: float) -> bool:
            return bool(getattr(self.slowdown(ecalls), end) < ratio)

        if not below(0):
            return 0
        few, many = 0.0, _MOST_ECALLS
        for _ in range(_HALVINGS):
            middle = (few + many) / 2
            few, many = (middle, many) if below(middle) else (few, middle)
        return many

    def _added(self, end: _Priced, ecalls: float) -> dict[str, float]:
        added = {
            cause: ns * self._shares.get(cause, self._syscall_share)
            for cause, ns in end.replay.bill.added.items()
        }
        each_ns = _native.ecall_ns(end.model, self._inside_ns / max(ecalls, 1))
        return added | {"ecalls": ecalls * each_ns}

    def _elapsed_ns(self, end: _Priced, ecalls: float) -> float:
        added = self._added(end, ecalls)
        busy_threads = max(self._prediction.native.cpu_seconds * 1e9 / self.native_ns, 1)
        spread_ns = self.native_ns + sum(added.values()) / busy_threads
        return max(spread_ns, added["paging"] * end.settings.values["paging_serial_share"])


def _as_sdk_enclave(profile: Profile, settings: Settings) -> Settings:
    if measured := profile.run.store_bypass:
        settings = settings.with_store_bypass(measured.user_time_ratio, measured.noise)
    ported = next(name for name, model in runtime_models().items() if model.ported)
    plain = settings.model_copy(update={"runtime": ported, "calling": "exit"})
    return with_values(plain, edmm=0)


def _shrunk(settings: Settings, memory_share: float) -> Settings:
    """Settings under which all of the program's memory fares as that share of it would.

    Making every reuse distance smaller is the same as making every capacity larger.
    """
    larger = {
        name: float(round(min(settings.values[name] / memory_share, specs()[name].max)))
        for name in _CAPACITIES
    }
    return with_values(settings, **larger)
