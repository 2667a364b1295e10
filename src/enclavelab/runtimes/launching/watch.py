"""What is seen of one run of a real runtime."""

import re
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from enclavelab.jobs import Launch
from enclavelab.processes.call_timer import Calls
from enclavelab.processes.kprobes import EpcProbes
from enclavelab.processes.process import Process
from enclavelab.runtimes.backend import Totals
from enclavelab.runtimes.launching import evidence

_LINES_KEPT = 2000
_CALM_SECONDS, _IDLE_SHARE, _MOST_SETTLING = 0.1, 0.05, 120


class Watch:
    def __init__(self, banners: Sequence[str]) -> None:
        self.process: Process | None = None
        self.saw_enclave = False
        self._banners = [re.compile(pattern) for pattern in banners]
        self._device = evidence.enclave_device()
        self._first: list[str] = []
        self._last: deque[str] = deque(maxlen=_LINES_KEPT)

    def attached_to(self, launch: Launch) -> Launch:
        def look() -> Exception | None:
            if self._device and not self.saw_enclave:
                self.saw_enclave = evidence.maps_enclave(self.pids(), self._device)
            return launch.abort() if launch.abort else None

        return replace(launch, abort=look, sift_errors=self._hear, watch_process=self._meet)

    def log(self) -> str:
        """The first and the last lines of standard error so far."""
        return "".join([*self._first, *self._last.copy()])

    def pids(self) -> list[int]:
        return self.process.pids() if self.process else []

    def age(self) -> float:
        """Seconds since the launch."""
        return (time.monotonic_ns() - self.process.started_ns) / 1e9 if self.process else 0

    def wait_until_settled(self, allowance: float = 0) -> float:
        """The age at which a server that listens had finished starting.

        It often forks its workers afterwards, and each takes about as long as it took itself. So
        wait until it is idle; or, since a runtime may poll, until no process has come for as long.
        """
        listening = changed = self.age()
        pids, latest = self.pids(), listening + _MOST_SETTLING + allowance
        while self.process and self.age() < min(changed + listening, latest):
            began, cpu_seconds = self.age(), self.process.cpu_seconds()
            time.sleep(_CALM_SECONDS)
            if (now := self.pids()) != pids:
                pids, changed = now, self.age()
            elif self.process.cpu_seconds() - cpu_seconds < _CALM_SECONDS * _IDLE_SHARE:
                return began
        return changed

    def _meet(self, process: Process) -> None:
        self.process = process

    def _hear(self, line: str) -> bool:
        (self._first if len(self._first) < _LINES_KEPT else self._last).append(line)
        return not any(banner.search(line) for banner in self._banners)


class Paging:
    """The SGX driver's paging, as part of a run's totals."""

    def __init__(self, probes: EpcProbes) -> None:
        self._probes = probes
        self._last: dict[str, Calls] = {}
        self._seconds: dict[str, float] = {}

    def added_to(self, totals: Totals) -> Totals:
        """Not every call is timed, so those since the last reading are taken at their mean."""
        now = self._probes.totals()
        for name, calls in now.items():
            fresh = calls.since(self._last.get(name, Calls()))
            if mean := fresh.mean_seconds or calls.mean_seconds:
                self._seconds[name] = self._seconds.get(name, 0) + mean * fresh.made
        self._last = now
        counts = {name: calls.made for name, calls in now.items()}
        return replace(totals, counts={**totals.counts, **counts}, event_seconds={**self._seconds})

    def counts(self) -> dict[str, int]:
        return {name: calls.made for name, calls in self._probes.totals().items()}

    def notes(self) -> list[str]:
        notes = ["paging, from every enclave on the machine"] if self._probes.timer else []
        if reason := self._probes.reason:
            notes.append(f"no paging where it cannot be probed ({reason.removesuffix('.')})")
        return notes
