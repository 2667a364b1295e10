"""One replica of a server: what it serves with so many workers and cores, and what it takes."""

from dataclasses import dataclass
from math import inf

from enclavelab.platforms import Calling, End, Settings
from enclavelab.predict.advice.candidates import Candidate
from enclavelab.predict.advice.replayer import ServerReplayer
from enclavelab.predict.advice.search import Search
from enclavelab.predict.latency_range import disturbed
from enclavelab.profiles.replay import TooFewResponders
from enclavelab.profiles.replays import at_end, with_values


@dataclass(frozen=True)
class Replica:
    """Its clients are on other machines."""

    search: Search
    calling: Calling
    edmm: bool
    native: bool = False
    end: End = "estimate"
    widening: float = 1
    """What the latency's range adds to that end. Every time is taken to be so much longer."""

    def peak(self, workers: int, cores: int) -> float:
        """In operations a second. 0 if it would hang."""

        def simulate() -> float:
            replayer, settings, threads = self._case(workers, cores)
            server = replayer.priced(self._settings(workers), self.native)
            clients, check = replayer.connections(threads), self.search.workers.check
            try:
                replay = server.peak(settings, threads=threads, connections=clients, progress=check)
            except TooFewResponders:
                return 0.0
            return replayer.throughput(replay) / self._slower(workers)

        return self.search.workers.once((self, workers, cores), simulate)

    def p99(self, rate: float, workers: int, cores: int) -> float:
        """In seconds. Infinite past the peak."""

        def simulate() -> float:
            replayer, settings, threads = self._case(workers, cores)
            server = replayer.priced(self._settings(workers), self.native)
            slower, check = self._slower(workers), self.search.workers.check
            latency = server.at_rate(
                rate * slower,
                settings,
                threads=threads,
                connections=replayer.connections(threads),
                progress=check,
            )
            seconds = latency.p99_seconds * slower if latency else inf
            if latency and self.end == "high":
                return disturbed(seconds, rate / self.peak(workers, cores))
            return seconds

        return self.search.workers.once((self, workers, cores, rate), simulate)

    def is_extrapolated(self, workers: int) -> bool:
        return workers not in self.search.replayers

    def enclaves(self, workers: int) -> int:
        return 0 if self.native else self.search.needs(self.candidate(workers)).enclaves

    def used_bytes(self, workers: int) -> int:
        """Threads share a working set, and each process has its own."""
        replayer = self.search.replayer(workers)
        used = replayer.used_bytes
        if not (replayer.in_processes and self.is_extrapolated(workers)):
            return used
        # To err on the safe side, an added one is like the largest, and one less like the least.
        sizes = [each.working_set_bytes for each in replayer.profile.processes]
        forks = workers - self.search.threads
        return used + forks * (max(sizes) if forks > 0 else min(*sizes, used // replayer.processes))

    def memory_bytes(self, workers: int) -> int:
        held = 0 if self.native else self.search.needs(self.candidate(workers)).memory_bytes
        return max(held, self.epc_bytes(workers) or self.used_bytes(workers))

    def epc_bytes(self, workers: int) -> int | None:
        settings, enclaves = self.search.settings, self.enclaves(workers)
        if not (enclaves and settings.technology.has_epc):
            return None
        used, size = self.used_bytes(workers), self.search.needs(self.candidate(workers))
        taken = settings.epc_taken_bytes(size.enclave_bytes or used / enclaves)
        return round(used + enclaves * taken)

    def fit_in_epc(self, workers: int) -> float:
        """How many such replicas a machine holds without paging."""
        values, needed = self.search.settings.values, self.epc_bytes(workers)
        return (values["epc_bytes"] - values["other_epc_bytes"]) // needed if needed else inf

    def _slower(self, workers: int) -> float:
        added = self.is_extrapolated(workers) and workers > self.search.threads
        if added and self.end == "high":
            return self.widening * self.search.threads_doubt(workers, self.search.threads)
        return self.widening

    def candidate(self, workers: int) -> Candidate:
        return self.search.candidate("exit" if self.native else self.calling, workers, self.edmm)

    def _settings(self, workers: int) -> Settings:
        settings = self.candidate(workers).applied(self.search.settings)
        return settings if self.end == "estimate" else at_end(settings, self.end)

    def _case(self, workers: int, cores: int) -> tuple[ServerReplayer, Settings, int | None]:
        replayer = self.search.replayer(workers)
        assert isinstance(replayer, ServerReplayer)
        threads = workers if self.is_extrapolated(workers) else None
        return replayer, with_values(self._settings(workers), cores=cores), threads
