"""Running the suite."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.machine import this_machine
from enclavelab.jobs import Launch, Progress
from enclavelab.jobs.launch import no_progress
from enclavelab.measure import measure_variants
from enclavelab.measure.repeats import (
    DEFAULT_BACKENDS,
    DEFAULT_RUNS,
    DEFAULT_WARMUP,
    check_counts,
    titled,
)
from enclavelab.platforms import SettingOptions
from enclavelab.research.suite.analysis import analyze
from enclavelab.research.suite.journal import BenchJournal, open_journal
from enclavelab.research.suite.on_cluster import ClusterBench
from enclavelab.research.suite.originals import choose_program
from enclavelab.research.suite.papers import find_paper, with_paper
from enclavelab.research.suite.papers.lab import Lab
from enclavelab.research.suite.planning import (
    BenchChoice,
    BenchPlan,
    add_stages,
    nothing_to_run,
    suite_options,
)
from enclavelab.research.suite.scratch import scratch_folder
from enclavelab.research.suite.selection import choose_forms, select
from enclavelab.research.suite.steps import porting_runtime
from enclavelab.research.suite.workload import ALL_FORMS
from enclavelab.results.measurement import Entry, Measurement
from enclavelab.tuning.cluster.interface import LocalNode, Nodes


def bench(
    names: Sequence[str] = (),
    settings: SettingOptions | None = None,
    *,
    fresh: bool = False,
    progress: Progress = no_progress,
    nodes: Nodes[Any] | None = None,
    **options: Any,
) -> Measurement:
    """Run workloads, groups, globs, job files or folders of them on each backend.

    Raises BadInput for what cannot be run. A run that fails, and Ctrl-C, raise nothing: see the
    result's `raise_if_failed` and `interrupted`. The same call resumes an interrupted one, unless
    it is `fresh`. A `paper` chooses the workloads, which `names` then narrow down. With
    `nodes`, from `open_nodes`, each workload runs whole on one of them. The other `options`
    are those of `planned`, which are the flags of `enclavelab bench`.
    """
    with planned(names, settings, nodes is not None, **options) as plan:
        return run_plan(plan, fresh=fresh, progress=progress, nodes=nodes)


@contextmanager
def planned(
    names: Sequence[str] = (),
    settings: SettingOptions | None = None,
    deferred: bool = False,
    *,
    on: Sequence[str] = DEFAULT_BACKENDS,
    sizes: Sequence[str] = (),
    forms: Sequence[str] = (),
    ported: bool = False,
    runs: int | None = None,
    warmup: int | None = None,
    quick: bool = False,
    seed: int = 0,
    launch: Launch | None = None,
    ssbd: bool = False,
    paper: str | None = None,
    program: str | None = None,
) -> Iterator[BenchPlan]:
    """What `bench` would run. Its scratch files last as long as the block.

    A `deferred` plan has no stages: nodes work those out for themselves.
    """
    runs = (1 if quick else DEFAULT_RUNS) if runs is None else runs
    warmup = (0 if quick else DEFAULT_WARMUP) if warmup is None else warmup
    check_counts(runs, warmup, seed)
    published = None if paper is None else find_paper(paper)
    if published and not (settings and settings.platform):
        settings = replace(settings or SettingOptions(), platform=published.platform)
    options = suite_options(settings, quick)
    chosen = choose_forms(forms, ported, options.calling)
    if chosen and "whole" not in chosen and options.runtime not in (None, porting_runtime()):
        raise BadInput(
            f"A ported workload does not run under {options.runtime}.",
            "Leave out --runtime or --ported.",
        )
    if published:
        choices = published.choices(names, sizes, chosen, quick)
    else:
        chosen = chosen or (list(ALL_FORMS) if quick and not names else ["whole"])
        choices = [BenchChoice(workload, sizes, chosen) for workload in select(names)]
    launch = launch or Launch(output="capture")
    with scratch_folder() as scratch:
        plan = BenchPlan(
            choices, options, launch, ssbd, on, runs, warmup, seed, quick, scratch, paper, deferred
        )
        plan = replace(plan, program=choose_program(program))
        if not deferred:
            add_stages(plan)
            if not plan.stages:
                raise nothing_to_run(plan.skipped)
        yield plan


def run_plan(
    plan: BenchPlan,
    *,
    fresh: bool = False,
    progress: Progress = no_progress,
    save: Callable[[Measurement], None] = lambda _: None,
    nodes: Nodes[Any] | None = None,
) -> Measurement:
    """Carry out a plan, or what is left of it. Its journal is kept until `save` has returned."""
    entries: list[Entry] = []
    with open_journal(plan, fresh) as journal:
        cluster = ClusterBench(plan, journal) if plan.deferred else None
        try:
            if cluster:
                cluster.run(nodes or LocalNode(), progress)
            _measure(plan, journal, progress, entries)
            interrupted = False
        except KeyboardInterrupt:
            interrupted = True
        result = Measurement(
            machine=this_machine(),
            settings=plan.settings,
            command=["enclavelab", "bench", *(stage.workload.name for stage in plan.stages)],
            seed=plan.seed,
            interrupted=interrupted,
            results=entries,
            quick=plan.quick,
            skipped=plan.skipped,
            resumed=len(journal.earlier),
        )
        if cluster:
            result = cluster.gathered(result)
        result = result.model_copy(update={"analysis": analyze(result)})
        if plan.paper:
            result = with_paper(plan.paper, Lab(plan, result, progress))
        save(result)
        if not result.interrupted:
            journal.remove()
    return result


def _measure(
    plan: BenchPlan, journal: BenchJournal, progress: Progress, entries: list[Entry]
) -> None:
    """Adds to `entries` as it goes, so that Ctrl-C loses none."""
    for number, stage in enumerate(plan.stages, 1):
        part = measure_variants(
            [step.variant for step in stage.steps],
            runs=plan.runs,
            warmup=plan.warmup,
            seed=plan.seed,
            progress=titled(progress, f"[{number}/{len(plan.stages)}]"),
            on_run=lambda _, run: journal.add(run),
            first_order=plan.rounds * len(entries),
            finished=journal.earlier,
            keep_going=True,
        )
        entries += part.results
        if part.interrupted:
            raise KeyboardInterrupt
        shutil.rmtree(stage.scratch, ignore_errors=True)
