"""The search over calling mode, threads, responders and EDMM.

It tries each calling mode that the runtime ships, and threads up to the machine's hardware threads
or a server's connections. A server that served with one thread is shown with more but never given
them, since it may have no way to use them. No other count is tried for a mostly serial batch job,
or for a server with a thread or a process for each connection.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from math import log2

from enclavelab.jobs.launch import Progress
from enclavelab.platforms import Calling, End, Settings, specs
from enclavelab.predict.advice.candidates import CAN_HANG, RESPONDERS, Candidate, Needs, needs
from enclavelab.predict.advice.replayer import Replayer, replayer_for
from enclavelab.profiles import Profile
from enclavelab.profiles.replay import Replay, TooFewResponders
from enclavelab.profiles.replays import at_end
from enclavelab.profiles.sizing import hardware_threads
from enclavelab.profiles.workers import Item, Result, Workers
from enclavelab.results.advice import Curve, EdmmSide, Scaling, ThreadsPoint
from enclavelab.runtimes.registry import runtime_for

WORTHWHILE = 1.02
"""A smaller gain than this does not justify a change."""

# How wrong an extrapolation may be for each doubling of the threads, and two recordings at least.
_EXTRAPOLATION_DOUBT = 1.1
_RECORDING_DOUBT = 1.05
_LADDER = (*range(1, 9), 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)


class Search:
    """`profiles` are by their threads, the default first. Other counts are worked out from it."""

    def __init__(
        self,
        profiles: Mapping[int, Profile],
        settings: Settings,
        load_threads: int,
        workers: Workers,
        progress: Progress,
    ) -> None:
        self.settings, self.load_threads = settings, load_threads
        self.workers, self.progress = workers, progress
        price = partial(replayer_for, settings=settings, workers=workers, load_threads=load_threads)
        made = self.map("Pricing", price, profiles.values())
        self.base, several = made[0], len(made) > 1
        self.replayers = dict(zip(profiles if several else [self.base.threads], made, strict=True))
        self.threads = next(iter(self.replayers))
        self.scaling: Scaling = "recorded" if several else self.base.scaling

    def map(
        self, message: str, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Result]:
        return self.workers.map(work, items, partial(self.progress, message))

    @cached_property
    def zigzag(self) -> float:
        """The deepest dip in the recordings' native throughput, which threads cannot explain."""
        rates = [
            self.throughput(Candidate("exit", threads, False), native=True)
            for threads in sorted(self.replayers)
        ]
        return max(
            min(max(rates[: at + 1]), max(rates[at:])) / rates[at] for at in range(len(rates))
        )

    def threads_doubt(self, one: int, other: int) -> float:
        """The factor by which a comparison of two thread counts may be wrong."""
        if self.scaling == "recorded" and one != other:
            return _RECORDING_DOUBT * self.zigzag
        return float(_EXTRAPOLATION_DOUBT ** abs(log2(one / other)))

    def needs(self, candidate: Candidate) -> Needs:
        threads, settings = candidate.threads, candidate.applied(self.settings)
        added = 0 if threads in self.replayers else threads - self.threads
        make = partial(needs, self.replayer(threads), settings, added)
        return self.workers.once((self, candidate), make)

    def startup_seconds(self, candidate: Candidate) -> float:
        recorded = self.replay(candidate).bill.startup_ns / 1e9
        return recorded + self.needs(candidate).added_startup_seconds

    def cost(self, candidate: Candidate, end: End = "estimate", error: float = 1) -> float:
        """Seconds for an operation, at `error` times the throughput. A batch job's has start-up."""
        startup = 0 if self.base.profile.window else self.startup_seconds(candidate)
        return 1 / (self.throughput(candidate, end) * error) + startup

    def replayer(self, threads: int) -> Replayer:
        return self.replayers.get(threads, self.base)

    def replay(self, candidate: Candidate, end: End = "estimate", native: bool = False) -> Replay:
        settings = candidate.applied(self.settings)
        if end != "estimate":
            settings = at_end(settings, end)
        threads = candidate.threads
        other = None if threads in self.replayers else threads
        return self.replayer(threads).replay(settings, other, native)

    def throughput(
        self, candidate: Candidate, end: End = "estimate", native: bool = False
    ) -> float:
        """0 if the program would hang."""
        try:
            replay = self.replay(candidate, end, native)
        except TooFewResponders:
            return 0.0
        return self.replayer(candidate.threads).throughput(replay)

    def candidate(self, calling: Calling, threads: int, edmm: bool) -> Candidate:
        """With the responders that the user set, or else with enough for every thread to block."""
        name = RESPONDERS.get(calling)
        if name is None:
            return Candidate(calling, threads, edmm)
        count = self.settings.values[name] or self.enough_responders(calling, threads)
        return Candidate(calling, threads, edmm, int(min(count, specs()[name].max)))

    def enough_responders(self, calling: Calling, threads: int) -> int:
        """One for each of a process's threads, and for the runtime's own, as `configure` has it."""
        replayer = self.replayer(threads)
        own = replayer.process_threads(replayer.threads if threads in self.replayers else threads)
        ships = calling in self.settings.runtime_model.callings
        return runtime_for(self.settings).enough_responders(own) if ships else own

    def edmm_sides(self) -> list[EdmmSide]:
        settings, values = self.settings, self.settings.values
        fixed = "edmm" in settings.overridden or values["preheat"]
        if fixed or not values["sgx2"] or not settings.technology.has_enclave:
            return []

        def side(edmm: bool) -> EdmmSide:
            candidate = Candidate("exit", self.threads, edmm)
            return EdmmSide(
                edmm=edmm,
                throughput=self.throughput(candidate),
                startup_seconds=self.replay(candidate).bill.startup_ns / 1e9,
            )

        return self.map("Trying EDMM", side, [False, True])

    def wants_edmm(self, sides: list[EdmmSide]) -> bool:
        """A batch job pays for its start-up every time. For a server that only breaks a tie."""
        if not sides:
            return bool(self.settings.values["edmm"])
        off, on = sides
        if self.base.profile.window is None:
            without, with_it = (1 / side.throughput + side.startup_seconds for side in sides)
            return without > WORTHWHILE * with_it
        if on.throughput > WORTHWHILE * off.throughput:
            return True
        as_fast = WORTHWHILE * on.throughput > off.throughput
        return as_fast and off.startup_seconds > WORTHWHILE * on.startup_seconds

    def curves(self, edmm: bool) -> list[Curve]:
        """Native first. A thread count at which the program would hang has no point."""
        counts = self.thread_counts()
        shipped = self.settings.runtime_model.callings
        callings = list(dict.fromkeys([None, *shipped, self.settings.calling]))

        def point(case: tuple[int, Calling | None]) -> ThreadsPoint:
            threads, calling = case
            candidate = self.candidate(calling or "exit", threads, edmm)
            if calling not in CAN_HANG:
                candidate = self.tuned(candidate)
            return ThreadsPoint(
                threads=threads,
                responders=candidate.responders,
                throughput=self.throughput(candidate, native=calling is None),
                extrapolated=threads not in self.replayers,
            )

        cases = [(threads, calling) for threads in counts for calling in reversed(callings)]
        points = dict(zip(cases, self.map("Trying threads", point, cases), strict=True))
        return [
            Curve(
                calling=calling,
                available=calling is None or calling in shipped,
                points=[points[n, calling] for n in counts if points[n, calling].throughput],
            )
            for calling in callings
        ]

    def best_of(self, curve: Curve, edmm: bool) -> list[Candidate]:
        """A mode's best point, and that of the given threads. Doubt goes to the least change."""
        if not (curve.calling and curve.available):
            return []
        candidates = [
            Candidate(curve.calling, point.threads, edmm, point.responders)
            for point in curve.points
            if self.scaling != "hypothetical" or not point.extrapolated
        ]
        costs = {each: self.cost(each) for each in candidates}
        noise = _RECORDING_DOUBT * self.zigzag if self.scaling == "recorded" else WORTHWHILE
        near = [each for each, cost in costs.items() if cost <= noise * min(costs.values())]
        given = [each for each in candidates if each.threads == self.threads]
        return given if given and given[0] in near else [*near[:1], *given]

    def tuned(self, candidate: Candidate) -> Candidate:
        """With fewer responders, if that is faster."""
        best = candidate
        for count in self._fewer_responders(candidate):
            fewer = replace(candidate, responders=count)
            if self.throughput(fewer) > WORTHWHILE * self.throughput(best):
                best = fewer
        return best

    def _fewer_responders(self, candidate: Candidate) -> list[int]:
        enough = candidate.responders
        if not enough or self.settings.values[RESPONDERS[candidate.calling]]:
            return []
        fewest = 2 if candidate.calling == "exitless" else 1
        counts = {enough // 2, enough // 4}
        if self.base.profile.window:
            counts |= {enough - 1, enough - 2, enough - 3, enough * 3 // 4}
        elif candidate.threads not in self.replayers and candidate.calling in CAN_HANG:
            return []  # only a replay of the events shows whether so few would hang
        return sorted({max(count, fewest) for count in counts} - {enough}, reverse=True)

    def thread_counts(self) -> list[int]:
        if self.scaling in ("recorded", "fixed"):
            return sorted(self.replayers)
        hardware = hardware_threads(self.settings)
        most = min(max(hardware, self.threads), self.base.most_threads or hardware)
        most = min(most, 8) if self.scaling == "hypothetical" else most
        counts = {count for count in (*_LADDER, hardware) if count <= most}
        return sorted(counts | {most, self.threads})
