"""The job as recorded, with other EPC sizes and on other platforms."""

from collections.abc import Iterable

from enclavelab.core.units import MIB
from enclavelab.platforms import Settings
from enclavelab.predict.advice.alternatives import judged
from enclavelab.predict.advice.replayer import Replayer
from enclavelab.predict.advice.search import Search
from enclavelab.predict.caveats import of_sampling
from enclavelab.profiles.replay import Replay, TooFewResponders
from enclavelab.profiles.replays import with_values
from enclavelab.results.advice import EpcPoint, PlatformPoint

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


def platforms(search: Search, targets: Iterable[Settings]) -> list[PlatformPoint]:
    """Fastest first. One whose runtime cannot run the program is left out, but for the target's."""
    replayer = search.base

    def point(there: Settings) -> PlatformPoint | None:
        other = there.runtime != search.settings.runtime
        if other and judged(replayer.profile, there, search.workers).verdict == "cannot-run":
            return None
        try:
            ratio, replay = _slowdown(replayer, there)
        except TooFewResponders:
            return None
        return PlatformPoint(
            platform=there.platform,
            runtime=there.runtime,
            calling=there.calling,
            slowdown=ratio,
            startup_seconds=replay.bill.startup_ns / 1e9,
        )

    points = map(point, targets)
    return sorted(filter(None, points), key=lambda point: point.slowdown)


def _slowdown(replayer: Replayer, settings: Settings) -> tuple[float, Replay]:
    replay, native = replayer.as_recorded(settings), replayer.as_recorded(settings, native=True)
    return replay.elapsed_ns / native.elapsed_ns if native.elapsed_ns else 1, replay
