"""One replay of a profile under one set of settings."""

import json
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from enclavelab import _native
from enclavelab.core.errors import BadInput, EnclavelabError
from enclavelab.core.figures import require_rate
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.bill import Bill, Retimed, SchedulingCosts, Team, Window
from enclavelab.profiles.opening import profile_errors
from enclavelab.profiles.sizing import with_default_responders
from enclavelab.profiles.summary import read_only_data
from enclavelab.profiles.workers import working

Share = Callable[[float], None]
"""Told what share of a replay is done. An exception from it stops the replay."""

# From this many events, the replays inside `working` share one decoding with its loops summed up.
_FOLDED_EVENTS = 500_000
# With fewer requests than this for each operation, the extra ones are taken for the load's own.
_SEVERAL_REQUESTS = 1.5
# Operations a second. At lower rates nothing changes but the time that simulating takes. Only
# exitless responders go on sleeping longer, for the first 5 s of idleness.
_IDLE_RATE = 10.0
_IDLE_RATE_EXITLESS = 0.2


def _ignore(share: float) -> None:
    """The progress callback that shows nothing."""


class TooFewResponders(BadInput):
    """The program would hang."""


class Latency(BaseModel):
    """From when an operation's first request reaches the server to when its last reply leaves."""

    p50_seconds: float
    p90_seconds: float
    p99_seconds: float


class Replay(BaseModel):
    """A batch job's run, or a server's recorded requests served at its peak throughput."""

    elapsed_ns: float
    overhead: SchedulingCosts
    bill: Bill
    team: Team | None = None
    window: Window | None = None
    connections: int | None = None
    requests_per_poll: float | None = None
    retimed: Retimed = Retimed()
    latency: Latency | None = None
    """For a server whose clients are elsewhere, each waiting for its reply."""

    @property
    def seconds(self) -> float:
        return self.elapsed_ns / 1e9


def replay_batch(
    profile: Profile, settings: Settings, *, native: bool = False, progress: Share = _ignore
) -> Replay:
    """Replay every event on the machine of `settings`: in an enclave, or with `native` outside."""
    case = profile.path, model(profile, settings, native), progress
    with explained(profile):
        summed = folded(profile, settings, progress)
        return Replay.model_validate_json(_native.replay_batch(*case, summed))


def folded(profile: Profile, settings: Settings, progress: Share) -> _native.Folded | None:
    """A long profile with its loops summed up. Inside `working`, it is made once."""
    if profile.events < _FOLDED_EVENTS:
        return None
    with working() as workers:
        key = "folded", workers.identity(profile), frozenset(settings.mounts.items())
        return workers.once(
            key, lambda: _native.Folded(profile.path, model(profile, settings), progress)
        )


def team_ns(
    profile: Profile,
    team: Team,
    settings: Settings,
    threads: int,
    *,
    native: bool = False,
    progress: Share = _ignore,
) -> float:
    """How long a batch job's work takes if `threads` share it evenly and never wait for each other.

    `team` is from a replay with the same prices and calling mode. This reads no file.
    """
    machine, process_each = model(profile, settings, native), profile.sizing.peak_threads <= 1
    with explained(profile):
        text = team.model_dump_json()
        return _native.simulate_team(text, machine, threads, process_each, progress)


class PricedServer:
    """A server's demand, priced once. Simulating it takes milliseconds and reads no file.

    Make it from a profile and settings, and then call `peak` or `at_rate` as often as you like.
    The requests a second at a peak are `server.window.requests / peak.seconds`.
    """

    def __init__(
        self,
        profile: Profile,
        settings: Settings,
        *,
        native: bool = False,
        progress: Share = _ignore,
    ) -> None:
        self._profile, self._settings = profile, settings
        with explained(profile):
            self._server = _native.Server(profile.path, model(profile, settings, native), progress)
        description = json.loads(self._server.describe())
        self.window = Window.model_validate(description["window"])
        self.bill = Bill.model_validate(description["bill"])
        self._simulated: dict[Hashable, Replay] = {}

    @property
    def operations(self) -> int:
        """The load's count, or the requests if it gave none."""
        load = self._profile.run.load
        return (load.operations if load else None) or self.window.requests

    def peak(
        self,
        settings: Settings | None = None,
        *,
        threads: int | None = None,
        connections: int | None = None,
        client_threads: int = 0,
        shortened: int = 1,
        progress: Share = _ignore,
    ) -> Replay:
        """Serve the recorded requests as fast as closed-loop clients bring them.

        `settings` may change the calling mode, its knobs and the cores, but not the prices, and
        the bill stays that of the settings priced. `threads` extrapolates to another number of
        serving threads. With `client_threads` the clients share the machine. A simulation that is
        `shortened` so many times is as much quicker, and rougher.
        """
        if not self.window.requests:
            _require_clients(self._profile)
            # With no request to simulate, what is left to compare is the CPU time.
            cpu_ns = self.bill.native_ns + sum(self.bill.added.values())
            return Replay(
                elapsed_ns=cpu_ns, overhead=SchedulingCosts(), bill=self.bill, window=self.window
            )
        return self._simulate(settings, connections, threads, client_threads, shortened, progress)

    def at_rate(
        self,
        rate: float,
        settings: Settings | None = None,
        *,
        threads: int | None = None,
        connections: int | None = None,
        shortened: int = 1,
        progress: Share = _ignore,
    ) -> Latency | None:
        """The latency of `rate` operations a second that arrive at random, whatever the replies do.

        It is None if that is at or past the `peak` with the same arguments. An operation that finds
        every connection in use waits for one, and that wait is part of its latency.
        """
        require_rate(rate)
        if not self.window.requests:
            return None
        peak = self._simulate(settings, connections, threads, 0, shortened, progress)
        most = self.operations / peak.seconds
        if rate >= most:
            return None
        exitless = (settings or self._settings).calling == "exitless"
        rate = max(rate, min(_IDLE_RATE_EXITLESS if exitless else _IDLE_RATE, most / 100))
        return self._simulate(settings, connections, threads, 0, shortened, progress, rate).latency

    def _simulate(
        self,
        settings: Settings | None,
        connections: int | None,
        threads: int | None,
        client_threads: int,
        shortened: int,
        progress: Share,
        rate: float | None = None,
    ) -> Replay:
        run, settings = self._profile.run, settings or self._settings
        if threads is None:
            settings = with_default_responders(self._profile, settings)
        each = self.window.requests / self.operations
        if each < _SEVERAL_REQUESTS:
            each, rate = 1, rate and rate * each
        scenario = (
            connections or (run.load.connections if run.load else None) or None,
            threads,
            (run.load_cpu_seconds or 0) * 1e9 / self.window.requests,
            client_threads,
            shortened,
            each,
            rate,
        )
        key = scenario, frozenset(settings.table().items())
        if key not in self._simulated:
            with explained(self._profile):
                text = self._server.simulate(model(self._profile, settings), scenario, progress)
            self._simulated[key] = Replay(**json.loads(text), bill=self.bill, window=self.window)
        return self._simulated[key]


def _require_clients(profile: Profile) -> None:
    """A server that reads no request may still send to whoever connects."""
    accepts = (use for use in profile.totals.by_syscall if use.name in ("accept", "accept4"))
    # One may be the readiness probe, if the server took it late.
    if sum(use.calls - use.errors for use in accepts) <= 1:
        raise BadInput(
            "The load never reached the server in this recording: it read no request.",
            "Record it again, with a load that sends requests to its port.",
        )


def cache_misses_per_ns(profile: Profile) -> float | None:
    """Last-level cache misses for each nanosecond of user time, if hardware counted them."""
    misses = profile.run.counters.get("llc_misses")
    return None if misses is None else misses / max(profile.totals.user_ns, 1)


def model(profile: Profile, settings: Settings, native: bool = False) -> _native.Model:
    data = read_only_data(profile, settings.mounts)
    return settings.model(cache_misses_per_ns(profile), native, data)


@contextmanager
def explained(profile: Profile) -> Iterator[None]:
    try:
        with profile_errors(profile.path):
            yield
    except _native.HangError as error:
        reason, enough = error.args
        raise TooFewResponders(
            f"With so few responders the program would hang: {reason}.",
            f"Use --set responders={enough} (for mn, sthreads), "
            "or leave it out to get one for each thread.",
        ) from error
    except _native.TooFewCoresError as error:
        raise BadInput(f"{error}.", "Use --cores 2 or more.") from error
    except _native.ReplayError as error:
        raise EnclavelabError(f"The replay failed: {error}.") from error
