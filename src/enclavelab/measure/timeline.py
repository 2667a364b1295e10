"""Paging over the course of one run, read whenever the runner looks at the target anyway.

No thread is added, and the target is neither signalled nor stopped. Readings thin out as the run
goes on, so a long one costs and stores no more than a short one.
"""

import time
from collections.abc import Mapping
from dataclasses import replace

from enclavelab.core.units import PAGE_BYTES
from enclavelab.jobs import Launch
from enclavelab.processes.process import Process
from enclavelab.results.measurement import Timeline
from enclavelab.runtimes.backend import Session

MOST_READINGS = 64
ALLOCATIONS = "allocations"

_FIRST_PAUSE_SECONDS = 0.02


class Readings:
    """Totals by name, at times that stay evenly spread however long the run is."""

    def __init__(self) -> None:
        self._taken: list[tuple[float, Mapping[str, int]]] = []
        self._pause = _FIRST_PAUSE_SECONDS

    def due(self, seconds: float) -> bool:
        return not self._taken or seconds >= self._taken[-1][0] + self._pause

    def add(self, seconds: float, counts: Mapping[str, int]) -> None:
        if len(self._taken) == MOST_READINGS:
            self._taken = self._taken[::2]
            self._pause = (self._taken[-1][0] - self._taken[0][0]) / (len(self._taken) - 1)
        self._taken.append((seconds, counts))

    def timeline(self) -> Timeline | None:
        names = self._taken[-1][1] if self._taken else {}
        if not names:
            return None
        return Timeline(
            seconds=[round(seconds, 6) for seconds, _ in self._taken],
            totals={name: [counts.get(name, 0) for _, counts in self._taken] for name in names},
        )


class PagingWatch:
    """Run the target with `launch`, and call `finish` at the end of what is measured."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._process: Process | None = None
        self._readings = Readings()
        self.launch: Launch = session.launch
        if session.paging:
            self.launch = replace(session.launch, abort=self._look, watch_process=self._meet)

    def finish(self) -> Timeline | None:
        self._read(last=True)
        return self._readings.timeline()

    def _meet(self, process: Process) -> None:
        self._process = process
        if self._session.launch.watch_process:
            self._session.launch.watch_process(process)

    def _look(self) -> Exception | None:
        self._read()
        abort = self._session.launch.abort
        return abort() if abort else None

    def _read(self, last: bool = False) -> None:
        process, session = self._process, self._session
        if not (process and process.started_ns and session.paging):
            return
        seconds = (time.monotonic_ns() - process.started_ns) / 1e9
        if not (last or self._readings.due(seconds)):
            return
        counts = dict(session.paging())
        if session.pages_are_resident:
            process.sample()
            counts[ALLOCATIONS] = process.peaks.resident_bytes // PAGE_BYTES
        self._readings.add(seconds, counts)
