"""Whether the files that a user's own jobs read are still as the journal's runs found them."""

import hashlib
import json

from enclavelab.jobs import read_job
from enclavelab.research.suite.planning import Plan
from enclavelab.results.document import Part
from enclavelab.tuning.job.files import NamedFiles, Stamp


class State(Part):
    written: tuple[str, ...] = ()
    """What changed during the runs, and so is no input."""
    digest: str = ""
    """Of the sizes and times of the other files."""


class Inputs:
    def __init__(self, plan: Plan) -> None:
        workloads = [stage.workload for stage in plan.stages]
        workloads += [each.workload for each in plan.deferred.choices] if plan.deferred else []
        names = {workload.name for workload in workloads if workload.own}
        self._reads = [NamedFiles(read_job(name)) for name in sorted(names)]
        self._stamps = self._scan()
        self._written: set[str] = set()

    def go_on_from(self, state: State) -> bool:
        """Whether they are as they were in that state."""
        same = self._digest(set(state.written)) == state.digest
        self._written = set(state.written if same else ())
        return same

    def after_a_run(self) -> State:
        before, self._stamps = self._stamps, self._scan()
        self._written |= {name for name, _ in before.items() ^ self._stamps.items()}
        return State(written=tuple(sorted(self._written)), digest=self._digest(self._written))

    def _scan(self) -> dict[str, Stamp]:
        return {
            f"{reads.home}/{name}": stamp
            for reads in self._reads
            for name, stamp in reads.scan().items()
        }

    def _digest(self, written: set[str]) -> str:
        kept = sorted(item for item in self._stamps.items() if item[0] not in written)
        return hashlib.sha256(json.dumps(kept).encode()).hexdigest() if kept else ""
