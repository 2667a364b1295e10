"""The replays that one prediction needs, side by side."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from enclavelab.platforms import End, Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.replay import PricedServer, Replay, Share, replay_batch
from enclavelab.profiles.workers import working

# All that a replay with no enclave depends on.
_MACHINE = (
    *("cpu_speed", "cores", "smt", "smt_slowdown", "futex_wake_ns"),
    *("wake_latency_ns", "context_switch_ns", "time_slice_ns", "timer_slack_ns"),
)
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
    replays = run_all(profile, list(wanted.values()), progress)
    return Replays(**dict(zip(wanted, replays, strict=True)))


def run_all(
    profile: Profile, cases: list[tuple[Settings, bool]], progress: Callable[[float], None]
) -> list[Replay]:
    shares = [0.0] * len(cases)
    with working() as workers:

        def run(index: int) -> Replay:
            def tell(share: float) -> None:
                workers.check(share)
                shares[index] = max(shares[index], share)

            replay = run_replay(profile, *cases[index], tell)
            shares[index] = 1.0
            return replay

        return workers.map(run, range(len(cases)), lambda _: progress(sum(shares) / len(shares)))


def run_replay(profile: Profile, settings: Settings, native: bool, progress: Share) -> Replay:
    """A batch job's whole run, or a server at its peak. Inside `working`, it is made once."""

    def make() -> Replay:
        if profile.window is None:
            return replay_batch(profile, settings, native=native, progress=progress)
        return priced_server(profile, settings, native, progress).peak(settings, progress=progress)

    with working() as workers:
        return workers.once(("replay", replay_key(profile, settings, native)), make)


def priced_server(
    profile: Profile, settings: Settings, native: bool, progress: Share
) -> PricedServer:
    """Inside `working`, it is priced once."""
    with working() as workers:
        return workers.once(
            ("priced", replay_key(profile, settings, native)),
            lambda: PricedServer(profile, settings, native=native, progress=progress),
        )


def replay_key(profile: Profile, settings: Settings, native: bool) -> Hashable:
    """Equal for replays that must come out the same."""
    with working() as workers:
        which = workers.identity(profile)
    if native:
        return which, tuple(settings.values[name] for name in _MACHINE)
    return which, frozenset(settings.table().items()), frozenset(settings.mounts.items())


def with_values(settings: Settings, **values: float) -> Settings:
    return settings.model_copy(update={"values": settings.values | values})


def at_end(settings: Settings, end: End) -> Settings:
    table = settings.table(end)
    moved = {name: table[name] for name in settings.ends if name not in _ON_BOTH_SIDES}
    return with_values(settings, **moved)
