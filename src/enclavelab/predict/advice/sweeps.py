"""The job as recorded, with other EPC sizes and on other platforms."""

from enclavelab.core.units import MIB
from enclavelab.platforms import Settings, load_platform, platform_names, resolve_settings, specs
from enclavelab.predict.advice.replayer import Replayer
from enclavelab.predict.caveats import of_sampling
from enclavelab.profiles.replay import Replay, TooFewResponders
from enclavelab.profiles.replays import with_values
from enclavelab.results.advice import EpcPoint, PlatformPoint
from enclavelab.runtimes.judging import judge
from enclavelab.runtimes.registry import runtime_for

_EPC_SIZES = 4
_SMALLEST_EPC_BYTES = 16 * MIB


def epc_sizes(replayer: Replayer, settings: Settings) -> list[EpcPoint]:
    """The target's size, and powers of two down from the first that holds the working set."""
    if not settings.technology.has_epc:
        return []
    profile = replayer.profile
    used = profile.sizing.used_bytes
    roomy = 1 << (max(used, _SMALLEST_EPC_BYTES) - 1).bit_length()
    sizes = {
        size
        for size in (roomy >> step for step in range(_EPC_SIZES))
        if size >= _SMALLEST_EPC_BYTES
        # Paging that the recording cannot show would read as free.
        and not any(of_sampling(profile, with_values(settings, epc_bytes=size)))
    }

    def point(size: int) -> EpcPoint:
        ratio, replay = _slowdown(replayer, with_values(settings, epc_bytes=size))
        return EpcPoint(bytes=size, slowdown=ratio, epc_faults=round(replay.bill.epc_faults))

    sizes.add(int(settings.values["epc_bytes"]))
    return [point(size) for size in sorted(sizes)]


def platforms(replayer: Replayer, settings: Settings) -> list[PlatformPoint]:
    """Fastest first. Each has its own costs and EPC, and the target's cores.

    One whose runtime cannot run the program is left out, unless that is the target's.
    """
    runs = {settings.runtime: True}

    def point(name: str) -> PlatformPoint | None:
        there = settings if name == settings.platform else _moved(replayer, settings, name)
        if there.runtime not in runs:
            verdict = judge([replayer.profile], there, runtime_for(there)).verdict
            runs[there.runtime] = verdict != "cannot-run"
        if not runs[there.runtime]:
            return None
        try:
            ratio, replay = _slowdown(replayer, there)
        except TooFewResponders:
            return None
        return PlatformPoint(
            platform=name,
            runtime=there.runtime,
            calling=there.calling,
            slowdown=ratio,
            startup_seconds=replay.bill.startup_ns / 1e9,
        )

    names = dict.fromkeys([settings.platform, *platform_names()])
    points = map(point, names)
    return sorted(filter(None, points), key=lambda point: point.slowdown)


def _slowdown(replayer: Replayer, settings: Settings) -> tuple[float, Replay]:
    replay, native = replayer.as_recorded(settings), replayer.as_recorded(settings, native=True)
    return replay.elapsed_ns / native.elapsed_ns if native.elapsed_ns else 1, replay


def _moved(replayer: Replayer, settings: Settings, name: str) -> Settings:
    there = resolve_settings(platform=load_platform(name), host=settings.host)
    same_kind = there.technology.has_enclave and settings.technology.has_enclave
    kept = {
        setting: settings.values[setting]
        for setting in settings.overridden
        if same_kind and setting in settings.values and specs()[setting].group != "platform"
    }
    kept |= {setting: settings.values[setting] for setting in ("cores", "smt", "cpu_speed")}
    if not there.values["sgx2"]:
        kept.pop("edmm", None)
    changes = {"runtime": settings.runtime, "calling": settings.calling} if same_kind else {}
    changes_too = {"mounts": settings.mounts, "overridden": tuple(kept)}
    there = with_values(there, **kept).model_copy(update=changes | changes_too)
    measured = replayer.profile.run.store_bypass
    if measured and there.technology.disables_store_bypass:
        return there.with_store_bypass(measured.user_time_ratio, measured.noise)
    return there
