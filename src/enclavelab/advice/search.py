"""The search over calling mode, threads, responders and EDMM."""

from collections.abc import Mapping
from dataclasses import replace

from enclavelab.advice import modes
from enclavelab.advice.modes import Configuration
from enclavelab.advice.study import Study
from enclavelab.advice.workers import Workers
from enclavelab.platforms import Calling, End, Settings, specs
from enclavelab.predict.replay import Replay, TooFewResponders
from enclavelab.predict.replays import at_end
from enclavelab.results.advice import Curve, EdmmSide, Point, Scaling

WORTHWHILE = 1.02
"""A smaller gain than this does not justify a change."""

# Responders are searched at this many of a server's best thread counts.
_MOST_TUNED = 3
_LADDER = (*range(1, 9), 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)


class Search:
    """`studies` has the recordings by their threads. Other counts come from `threads`' own."""

    def __init__(
        self, studies: Mapping[int, Study], threads: int, settings: Settings, workers: Workers
    ) -> None:
        self.studies, self.threads, self.settings = studies, threads, settings
        self.workers = workers
        self.scaling: Scaling = "recorded" if len(studies) > 1 else studies[threads].scaling

    def study(self, threads: int) -> Study:
        return self.studies.get(threads, self.studies[self.threads])

    def replay(
        self, configuration: Configuration, end: End = "estimate", native: bool = False
    ) -> Replay:
        settings = configuration.applied(self.settings)
        if end != "estimate":
            settings = at_end(settings, end)
        threads = configuration.threads
        other = None if threads in self.studies else threads
        return self.study(threads).replay(settings, other, native)

    def throughput(
        self, configuration: Configuration, end: End = "estimate", native: bool = False
    ) -> float:
        """0 if the program would hang."""
        try:
            replay = self.replay(configuration, end, native)
        except TooFewResponders:
            return 0.0
        return self.study(configuration.threads).throughput(replay)

    def configuration(self, calling: Calling, threads: int, edmm: bool) -> Configuration:
        """With the responders that the user set, or else with enough for every thread to block."""
        name = modes.RESPONDERS.get(calling)
        if name is None:
            return Configuration(calling, threads, edmm)
        count = self.settings.values[name] or self.enough_responders(calling, threads)
        return Configuration(calling, threads, edmm, int(min(count, specs()[name].max)))

    def enough_responders(self, calling: Calling, threads: int) -> int:
        """One for each of a process's threads, and one for Gramine's own."""
        study = self.study(threads)
        own = study.process_threads(study.threads if threads in self.studies else threads)
        return own + (calling == "exitless" and self.settings.runtime == "gramine")

    def edmm_sides(self) -> list[EdmmSide]:
        settings, values = self.settings, self.settings.values
        fixed = "edmm" in settings.overridden or values["preheat"]
        if fixed or not values["sgx2"] or settings.runtime == "vm":
            return []

        def side(edmm: bool) -> EdmmSide:
            configuration = Configuration("exit", self.threads, edmm)
            return EdmmSide(
                edmm=edmm,
                throughput=self.throughput(configuration),
                startup_seconds=self.replay(configuration).bill.startup_ns / 1e9,
            )

        return self.workers.map("Trying EDMM", side, [False, True])

    def wants_edmm(self, sides: list[EdmmSide]) -> bool:
        """A batch job pays for its start-up every time. For a server that only breaks a tie."""
        if not sides:
            return bool(self.settings.values["edmm"])
        off, on = sides
        if self.study(self.threads).profile.window is None:
            without, with_it = (1 / side.throughput + side.startup_seconds for side in sides)
            return without > WORTHWHILE * with_it
        if on.throughput > WORTHWHILE * off.throughput:
            return True
        as_fast = WORTHWHILE * on.throughput > off.throughput
        return as_fast and off.startup_seconds > WORTHWHILE * on.startup_seconds

    def curves(self, edmm: bool) -> list[Curve]:
        """Native first. A thread count at which the program would hang has no point."""
        counts = self._thread_counts()
        callings: list[Calling | None] = [None, *modes.searched(self.settings)]

        def point(case: tuple[int, Calling | None]) -> Point:
            threads, calling = case
            configuration = self.configuration(calling or "exit", threads, edmm)
            return Point(
                threads=threads,
                throughput=self.throughput(configuration, native=calling is None),
                extrapolated=threads not in self.studies,
            )

        cases = [(threads, calling) for threads in counts for calling in reversed(callings)]
        points = dict(zip(cases, self.workers.map("Trying threads", point, cases), strict=True))
        return [
            Curve(
                calling=calling,
                available=calling is None or calling in modes.AVAILABLE[self.settings.runtime],
                points=[points[n, calling] for n in counts if points[n, calling].throughput],
            )
            for calling in callings
        ]

    def best_of(self, curve: Curve, edmm: bool) -> Configuration | None:
        """A mode's best threads, and then its best responders. Near ties go to the least change."""
        may_change = self.scaling != "hypothetical"
        points = [point for point in curve.points if may_change or not point.extrapolated]
        if not (points and curve.calling and curve.available):
            return None
        top = max(point.throughput for point in points)
        near = [point.threads for point in points if point.throughput * WORTHWHILE >= top]
        threads = self.threads if self.threads in near else min(near)
        best = self.configuration(curve.calling, threads, edmm)
        tried = [best]
        if self.study(self.threads).profile.window:  # a server's simulation costs next to nothing
            leading = sorted(points, key=lambda point: -point.throughput)[:_MOST_TUNED]
            tried += [self.configuration(curve.calling, point.threads, edmm) for point in leading]
        fewer = [
            replace(configuration, responders=count)
            for configuration in dict.fromkeys(tried)
            for count in self._fewer_responders(configuration)
        ]
        rates = self.workers.map("Trying responders", self.throughput, fewer)
        for configuration, rate in zip(fewer, rates, strict=True):
            if rate > WORTHWHILE * self.throughput(best):
                best = configuration
        return best

    def _fewer_responders(self, configuration: Configuration) -> list[int]:
        enough = configuration.responders
        if not enough or self.settings.values[modes.RESPONDERS[configuration.calling]]:
            return []
        fewest = 2 if configuration.calling == "exitless" else 1
        counts = {enough // 2, enough // 4}
        if self.study(self.threads).profile.window:
            counts |= {enough - 1, enough - 2, enough - 3, enough * 3 // 4}
        elif configuration.threads not in self.studies and configuration.calling in modes.CAN_HANG:
            return []  # only a replay of the events shows whether so few would hang
        return sorted({max(count, fewest) for count in counts} - {enough}, reverse=True)

    def _thread_counts(self) -> list[int]:
        if self.scaling in ("recorded", "fixed"):
            return sorted(self.studies)
        hardware = int(self.settings.values["cores"] * self.settings.values["smt"])
        most = min(max(hardware, self.threads), self.study(self.threads).most_threads or hardware)
        most = min(most, 8) if self.scaling == "hypothetical" else most
        counts = {count for count in (*_LADDER, hardware) if count <= most}
        return sorted(counts | {most, self.threads})
