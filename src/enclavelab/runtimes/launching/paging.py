"""The SGX driver's paging, as part of a run's totals."""

from dataclasses import replace

from enclavelab.processes.call_timer import Calls
from enclavelab.processes.kprobes import EpcProbes
from enclavelab.runtimes.backend import Totals


class Paging:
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
