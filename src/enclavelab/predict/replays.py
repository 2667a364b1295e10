"""The replays that one prediction needs, side by side."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass

from enclavelab.platforms import End, Settings
from enclavelab.predict.replay import PricedServer, Replay, Share, replay_batch
from enclavelab.profiles import Profile

# Each replay holds up to 50 MB of events.
_MOST_AT_ONCE = 3
_PROGRESS_SECONDS = 0.1
# These act on the native side as well, so their ends are not the ends of a ratio.
_ON_BOTH_SIDES = ("cores", "smt", "smt_slowdown", "wake_latency_ns", "context_switch_ns")


@dataclass(frozen=True)
class Replays:
    native: Replay
    estimate: Replay
    low: Replay
    high: Replay
    as_recorded: Replay | None = None
    """For a batch job: native, on the recording machine's cores."""
    as_recorded_at_speed: Replay | None = None
    """The same at the target's CPU speed."""


def run_replays(profile: Profile, settings: Settings, progress: Callable[[float], None]) -> Replays:
    wanted = {
        "estimate": (settings, False),
        "low": (at_end(settings, "low"), False),
        "high": (at_end(settings, "high"), False),
        "native": (settings, True),
    }
    if profile.window is None:
        recorded_on = settings
        if profile.threads > 1:
            machine = profile.run.machine
            recorded_on = with_values(
                settings, cores=machine.cores, smt=machine.threads_per_core or 1
            )
        wanted["as_recorded_at_speed"] = (recorded_on, True)
        wanted["as_recorded"] = (with_values(recorded_on, cpu_speed=1), True)
    cases = list(wanted.values())
    distinct = [case for index, case in enumerate(cases) if case not in cases[:index]]
    replays = run_all(profile, distinct, progress)
    return Replays(**{name: replays[distinct.index(case)] for name, case in wanted.items()})


def run_replay(profile: Profile, settings: Settings, native: bool, progress: Share) -> Replay:
    """A batch job's whole run, or a server at its peak."""
    if profile.window is None:
        return replay_batch(profile, settings, native=native, progress=progress)
    return PricedServer(profile, settings, native=native, progress=progress).peak(progress=progress)


def with_values(settings: Settings, **values: float) -> Settings:
    return settings.model_copy(update={"values": settings.values | values})


def at_end(settings: Settings, end: End) -> Settings:
    table = settings.table(end)
    moved = {name: table[name] for name in settings.ends if name not in _ON_BOTH_SIDES}
    return with_values(settings, **moved)


def run_all(
    profile: Profile, cases: list[tuple[Settings, bool]], progress: Callable[[float], None]
) -> list[Replay]:
    shares = [0.0] * len(cases)
    stop = threading.Event()

    def run(index: int) -> Replay:
        def tell(share: float) -> None:
            if stop.is_set():
                raise CancelledError
            shares[index] = max(shares[index], share)

        settings, native = cases[index]
        return run_replay(profile, settings, native, tell)

    with ThreadPoolExecutor(min(_MOST_AT_ONCE, len(os.sched_getaffinity(0)))) as pool:
        try:
            futures = [pool.submit(run, index) for index in range(len(cases))]
            for index, future in enumerate(futures):
                while not wait([future], _PROGRESS_SECONDS).done:
                    progress(sum(shares) / len(shares))
                future.result()
                shares[index] = 1.0
            return [future.result() for future in futures]
        finally:
            stop.set()
