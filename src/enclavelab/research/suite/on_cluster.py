"""The suite on several nodes. A workload runs whole on one, so its ratios are of one machine.

The node plans the workload and makes its files, so only a user's own job files need their folder
there. A resumed command keeps whole workloads, and starts an unfinished one over. One that is lost
three times is listed as skipped.
"""

from dataclasses import replace
from functools import partial

from enclavelab.core.errors import BadInput
from enclavelab.core.machine import Machine, this_machine
from enclavelab.jobs import Progress
from enclavelab.measure import Variant, measure_variants
from enclavelab.research.suite.journal import BenchJournal, NodeResult
from enclavelab.research.suite.planning import BenchPlan, add_stages, nothing_to_run
from enclavelab.research.suite.scratch import scratch_folder
from enclavelab.results.measurement import Entry, Measurement, Skipped
from enclavelab.tuning.cluster.interface import Nodes, Site, TaskLost


class ClusterBench:
    def __init__(self, plan: BenchPlan, journal: BenchJournal) -> None:
        self._plan, self._journal = plan, journal
        self._finished = dict(journal.workloads)
        self._lost: list[Skipped] = []

    def run(self, nodes: Nodes[NodeResult], progress: Progress) -> None:
        choices, running = self._plan.choices, set[int]()
        waiting = [number for number in range(len(choices)) if number not in self._finished]
        while waiting or running:
            for node in nodes.idle()[: len(waiting)]:
                running.add(number := waiting.pop(0))
                nodes.submit(number, partial(_measure, self._plan, number), node)
            names = ", ".join(choices[number].workload.name for number in sorted(running))
            count = f"[{len(self._finished)}/{len(choices)}]"
            progress(f"{count} Running {names}" if names else f"{count} Waiting for a node")
            try:
                for done in nodes.wait():
                    running.remove(done.key)
                    self._keep(done.value, done.node)
            except TaskLost as lost:
                running.remove(lost.key)
                name = choices[lost.key].workload.name
                self._lost.append(Skipped(workload=name, reason=lost.cause))
        if not any(each.entries for each in self._finished.values()):
            raise nothing_to_run(self._skipped())

    def gathered(self, result: Measurement) -> Measurement:
        """`result` with what the nodes have finished, in the plan's order."""
        entries: list[Entry] = []
        machines: dict[str | None, Machine] = {}
        for _, part in sorted(self._finished.items()):
            first = self._plan.rounds * len(entries)
            entries += [_renumbered(entry, first) for entry in part.entries]
            machines |= {entry.node: part.machine for entry in part.entries}
        earlier = [entry for part in self._journal.workloads.values() for entry in part.entries]
        return result.model_copy(
            update={
                "machine": next(iter(machines.values()), result.machine),
                "nodes": machines,
                "command": [*result.command, *dict.fromkeys(each.workload for each in entries)],
                "results": entries,
                "skipped": self._skipped(),
                "resumed": sum(len([*e.warmup, *e.samples, *e.failures]) for e in earlier),
            }
        )

    def _keep(self, part: NodeResult, node: str) -> None:
        entries = [entry.model_copy(update={"node": node}) for entry in part.entries]
        self._finished[part.number] = part.model_copy(update={"entries": entries})
        self._journal.add(self._finished[part.number])

    def _skipped(self) -> list[Skipped]:
        parts = [part for _, part in sorted(self._finished.items())]
        return [*(each for part in parts for each in part.skipped), *self._lost]


def _measure(plan: BenchPlan, number: int, site: Site) -> NodeResult:
    """On a node."""
    entries: list[Entry] = []
    with scratch_folder() as scratch:
        plan = replace(plan, choices=[plan.choices[number]], scratch=scratch, stages=[], skipped=[])
        add_stages(plan)
        for stage in plan.stages:
            try:
                placed = [_placed(step.variant, site, stage.workload.own) for step in stage.steps]
            except BadInput as error:
                plan.skipped.append(Skipped(workload=stage.workload.name, reason=str(error)))
                continue
            part = measure_variants(
                placed, runs=plan.runs, warmup=plan.warmup, seed=plan.seed, keep_going=True
            )
            if part.interrupted:
                raise KeyboardInterrupt
            entries += part.results
    return NodeResult(number=number, entries=entries, skipped=plan.skipped, machine=this_machine())


def _placed(variant: Variant, site: Site, own: bool) -> Variant:
    # The suite's web servers listen on loopback, and their load compares the page with its file.
    if not own and "{host}" not in variant.job.target.command:
        return variant
    job, variant.backend.launch = site.adapt(variant.job, variant.backend.launch)
    return replace(variant, job=job)


def _renumbered(entry: Entry, first: int) -> Entry:
    runs = {
        name: [run.model_copy(update={"order": first + run.order}) for run in getattr(entry, name)]
        for name in ("warmup", "samples", "failures")
    }
    return entry.model_copy(update=runs)
