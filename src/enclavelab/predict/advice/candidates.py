"""A configuration that the search tries, and the enclaves that `configure` would give it."""

from dataclasses import dataclass, field

from enclavelab.jobs.fields import Value
from enclavelab.platforms import Calling, Settings
from enclavelab.platforms.resolve import read_overrides
from enclavelab.predict.advice.replayer import Replayer
from enclavelab.profiles import Profile
from enclavelab.profiles.replays import with_values
from enclavelab.profiles.sizing import enclave_for, is_lazy, memory_need, others_bytes, priced_bytes
from enclavelab.runtimes.interface import INSECURE_CALLINGS
from enclavelab.runtimes.registry import runtime_for

RESPONDERS: dict[Calling, str] = {
    "exitless": "responders",
    "switchless": "responders",
    "rpc": "responders",
    "mn": "sthreads",
}
"""The setting that counts a mode's responders."""
CAN_HANG = ("exitless", "mn")


@dataclass(frozen=True)
class Candidate:
    calling: Calling
    threads: int
    edmm: bool
    responders: int | None = None

    @property
    def secure(self) -> bool:
        return self.calling not in INSECURE_CALLINGS

    def applied(self, settings: Settings) -> Settings:
        values = {"edmm": float(self.edmm)}
        if self.responders is not None:
            values[RESPONDERS[self.calling]] = self.responders
        changed = {"calling": self.calling, "values": settings.values | values}
        return settings.model_copy(update=changed)

    def options(self) -> list[str]:
        words = ["--calling", self.calling]
        if self.responders is not None:
            words += ["--set", f"{RESPONDERS[self.calling]}={self.responders}"]
        return words + (["--set", "edmm=true"] if self.edmm else [])


@dataclass(frozen=True)
class Needs:
    enclaves: int
    keys: dict[str, Value] = field(default_factory=dict)
    memory_bytes: int = 0
    """Of EPC, RAM and swap, for all of them."""
    added_startup_seconds: float = 0
    enclave_bytes: int | None = None
    """Of each. None where it costs nothing: with EDMM, or in a VM."""
    thread_slots: int | None = None
    grown: bool = False
    """The enclave is larger than the one that the replay priced."""


def needs(replayer: Replayer, settings: Settings, added: int) -> Needs:
    """With `added` more workers than were recorded, which may be negative."""
    profile, runtime, sizing = replayer.profile, runtime_for(settings), replayer.profile.sizing
    if not (settings.technology.has_enclave and profile.processes):
        return Needs(enclaves=0)
    forks = added if replayer.in_processes else 0
    threads = replayer.process_threads(replayer.threads + added) if added > 0 else 0
    enclaves = max(replayer.processes + forks, 1)
    # The search has decided on EDMM, so the runtime must not.
    settings = settings.model_copy(update={"overridden": (*settings.overridden, "edmm")})
    if settings.runtime_model.shares_enclave:
        return _shared(replayer, settings, max(forks, 0), threads)
    priced = enclave_for(sizing.peak_mapped_bytes, settings)
    if settings.values["edmm"]:
        keys = runtime.keys(settings, [profile], threads)
        used = _added_bytes(profile, settings, keys, sizing.working_set_bytes)
        return Needs(enclaves, keys, enclaves * used, max(forks, 0) * priced.build_seconds)
    keys = runtime.keys(with_values(settings, enclave_bytes=0), [profile], threads)
    written = runtime.settings_of(keys).get("enclave_bytes", priced.bytes)
    size = int(read_overrides({"enclave_bytes": written})["enclave_bytes"])
    if settings.values["enclave_bytes"] >= size:  # the user's own size stays if it is enough
        size, keys = priced.bytes, runtime.keys(settings, [profile], threads)
    each = enclave_for(sizing.peak_mapped_bytes, with_values(settings, enclave_bytes=size))
    longer = max(each.build_seconds - priced.build_seconds, 0) * replayer.processes
    longer += max(forks, 0) * each.build_seconds
    # Some runtimes' size is only that of the heap.
    held = max(size, memory_need(profile, settings, single_arena=True).least.needed_bytes)
    slots = int(keys.get(runtime.key("thread_slots") or "", 0)) or None
    return Needs(enclaves, keys, enclaves * held, longer, size, slots, size > priced.bytes)


def _added_bytes(profile: Profile, settings: Settings, keys: dict[str, Value], used: int) -> int:
    """What EDMM adds to an enclave: every mapping whole, but of a lazy one only what is used."""
    if written := runtime_for(settings).settings_of(keys).get("stack_bytes"):
        settings = with_values(settings, **read_overrides({"stack_bytes": written}))
    need = memory_need(profile, settings)
    lazy = sum(each.bytes * each.count for each in need.threads.process.mappings if is_lazy(each))
    lazy += need.arenas.target_bytes - need.arenas.mapped_bytes
    # The first thread's stack is no mapping of the recording's.
    whole = max(need.mapped_bytes - lazy, 0) + int(settings.values["stack_bytes"])
    whole += others_bytes(profile, settings)
    return enclave_for(max(whole + min(used, lazy), used), settings).needed_bytes


def _shared(replayer: Replayer, settings: Settings, forks: int, threads: int) -> Needs:
    """One enclave for all processes, of which `forks` are added and like the largest."""
    profile, runtime = replayer.profile, runtime_for(settings)
    priced = enclave_for(priced_bytes(profile, settings), settings)
    if settings.values["edmm"]:
        used = replayer.used_bytes + forks * profile.sizing.working_set_bytes
        keys = runtime.keys(settings, [profile], threads + forks)
        return Needs(1, keys, _added_bytes(profile, settings, keys, used))
    written = runtime.settings_of(runtime.keys(with_values(settings, enclave_bytes=0), [profile]))
    size = int(read_overrides({"enclave_bytes": written["enclave_bytes"]})["enclave_bytes"])
    size += forks * (profile.sizing.peak_mapped_bytes + settings.runtime_model.process_bytes)
    sized = with_values(settings, enclave_bytes=max(size, settings.values["enclave_bytes"]))
    keys, one = runtime.keys(sized, [profile], threads + forks), enclave_for(0, sized)
    longer = max(one.build_seconds - priced.build_seconds, 0)
    slots = int(keys.get(runtime.key("thread_slots") or "", 0)) or None
    return Needs(1, keys, one.bytes, longer, one.bytes, slots, one.bytes > priced.bytes)
