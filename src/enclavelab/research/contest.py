"""SGXTuner's experiment (its section 7) on one job: each strategy, from each of two starts.

The job's defaults stand for the paper's expert settings. The other start is a random configuration
that the seed chooses; if that fails to run, another is drawn, up to ten. The screen gives each
search's gain and time (sections 7.3 and 7.4), its course (Figures 5 and 6), its winner (Table 2),
its weights (Figure 7) and the rising load (Figure 4).

The paper measured one winner against both starts, whereas here each start has its own searches.
Only a winner and its start are measured in turns, so a small difference between two strategies may
be the machine's drift or the seed's luck. A resumed command measures the winners again.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from enclavelab.core.errors import BadInput
from enclavelab.core.units import counted, format_ratio, format_times
from enclavelab.jobs import Job, Progress
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.spaces import ready_space
from enclavelab.measure.entries import weakest_basis
from enclavelab.platforms import SettingOptions
from enclavelab.research.tuner_paper.judging import judged
from enclavelab.research.tuner_paper.published import ANNEALERS, FIGURES, SPACE, program_of
from enclavelab.results.analysis import PaperComparison, PaperFigure
from enclavelab.results.contest import Contest, Entrant, Origin
from enclavelab.results.study import Study
from enclavelab.tuning.job.plan import TuningPlan, job_space, plan_and_rest
from enclavelab.tuning.job.searchable import without_insecure_values
from enclavelab.tuning.search.loop import StartFailed
from enclavelab.tuning.search.space import Config
from enclavelab.tuning.strategies.registry import strategy_class
from enclavelab.tuning.tuning import tune

_MOST_DRAWS = 10


def compare_strategies(
    job: Job,
    settings: SettingOptions | None = None,
    *,
    strategy: str | None = None,
    rivals: Sequence[str] = ANNEALERS,
    prior: str | None = None,
    output: Path | str | None = None,
    progress: Progress = no_progress,
    **arguments: Any,
) -> Contest:
    """Tune the job with `strategy` and its `rivals`, from its defaults and from a random start.

    The other arguments are `tune`'s, and hold for each search, but `options` and `prior` are for
    `strategy` alone. Each search is a study of its own, so the same call resumes after Ctrl-C.
    """
    if fixed := sorted(arguments.keys() & {"start", "name"}):
        raise BadInput(f"A comparison chooses each search's {fixed[0]}.", "Leave it out.")
    plan, _ = plan_and_rest(job, arguments | {"strategy": strategy})
    own, options = plan.strategy, arguments.pop("options", None)
    if expert := _papers_start(job, plan):
        job = job.with_spaces(plan.space).with_parameters(expert)
    names = list(dict.fromkeys([own, *rivals]))
    for name in names:
        strategy_class(name)
    entrants: list[Entrant] = []
    notes = ["The expert's start is that of the paper's section 7.2."] if expert else []

    def enter(name: str, origin: Origin, /, **where: Any) -> None:
        heading = f"{len(entrants) + 1}/{2 * len(names)} {name}, {origin} start"
        study = tune(
            job,
            settings,
            strategy=name,
            options=options if name == own else None,
            prior=prior if name == own else None,
            output=None if output is None else Path(output) / f"{name}-{origin}",
            progress=lambda text, *done: progress(text and f"{heading}: {text}", *done),
            **where,
            **arguments,
        )
        entrants.append(Entrant(origin=origin, study=study))
        if study.interrupted:
            raise KeyboardInterrupt

    interrupted = False
    try:
        for name in names:
            enter(name, "expert")
        experts = [entrant.study for entrant in entrants]
        starts = _random_starts(job, plan, experts[0])
        for draw, start in enumerate(starts, 1):
            try:
                enter(own, "random", start=start, name=f"{experts[0].name}-random{draw}")
            except StartFailed as error:
                notes.append(f"Random start {draw} was given up. {error.cause}")
                continue
            for each in experts[1:]:
                enter(each.strategy, "random", start=start, name=f"{each.name}-random{draw}")
            break
        else:
            notes.append("No random start could be run.")
    except KeyboardInterrupt:
        if not entrants:
            raise
        interrupted = True
    first = entrants[0].study
    programs, (claims, untested) = judged(entrants)
    return Contest(
        machine=first.machine,
        settings=first.settings,
        basis=weakest_basis(entrant.study.basis for entrant in entrants),
        entrants=entrants,
        interrupted=interrupted,
        programs=programs,
        paper=beside_the_paper(entrants).model_copy(update={"untested": untested}),
        claims=claims,
        notes=notes,
    )


def _papers_start(job: Job, plan: TuningPlan) -> Config:
    """For one of the paper's programs over its space, unless the job has a start of its own."""
    program, job = program_of((job.target.command or [job.name])[0]), job.with_spaces(plan.space)
    if program is None or ready_space(SPACE) not in map(ready_space, plan.space):
        return {}
    return dict(program.expert) if all(map(job.is_ready_made, program.expert)) else {}


def _random_starts(job: Job, plan: TuningPlan, expert: Study) -> Iterator[Config]:
    """Allowed, and other than the expert's. Parameters that its search held still stay so."""
    job = job.with_spaces(plan.space)
    if not plan.allow_insecure:
        job, _ = without_insecure_values(job)
    space, defaults = job_space(job, plan)
    dimensions = (
        each if each.name in expert.start else replace(each, values=(defaults[each.name],))
        for each in space.dimensions
    )
    space = replace(space, dimensions=tuple(dimensions)).including(defaults)
    # Not the strategies' stream, or their own first draw would be the start again.
    random = np.random.default_rng(expert.seed).spawn(1)[0]
    draws = dict.fromkeys(space.sample(random) for _ in range(10 * _MOST_DRAWS))
    for point in [point for point in draws if point != space.point(defaults)][:_MOST_DRAWS]:
        yield {name: value for name, value in space.config(point).items() if name in expert.start}


def beside_the_paper(entrants: Sequence[Entrant]) -> PaperComparison:
    """The paper's figures for the job's program. For another, its gains are only quoted."""
    paper, first = FIGURES, entrants[0].study
    known = program_of(first.command[0])
    program = known.name if known else None
    figures = []
    for figure in paper.figures:
        kind, _, theirs = figure.id.partition(".")
        if theirs in ("", program):
            figures.append(_with_ours(figure, kind, entrants))
    notes = list(paper.notes)
    if program is None:
        notes.append("This job is none of the paper's programs, so the gains do not compare.")
        for origin, start in ("expert", "the expert's"), ("random", "a random"):
            quoted = ", ".join(
                f"{each.published:g}% for {each.id.partition('.')[2]}"
                for each in paper.figures
                if each.id.startswith(f"{origin}.")
            )
            notes.append(f"Over {start} start, on SGX, the paper gained {quoted}.")
    if first.basis != "hardware":
        notes.append(f"Ours is {first.basis}, and was not measured on SGX.")
    return paper.model_copy(update={"figures": figures, "notes": notes})


def _with_ours(figure: PaperFigure, kind: str, entrants: Sequence[Entrant]) -> PaperFigure:
    first = entrants[0].study
    ours: float | None
    if kind == "size":
        ours, note = math.prod(axis.count for axis in first.space), ""
    elif kind == "hours":
        ours, note = _sequential_hours([each.study for each in entrants if each.origin == "expert"])
    else:
        ours, note = _best_gain([each.study for each in entrants if each.origin == kind])
    made = {} if ours is None else {"ours": float(ours), "basis": first.basis}
    return figure.model_copy(update={"on": first.on, "note": note, **made})


def _sequential_hours(studies: Sequence[Study]) -> tuple[float | None, str]:
    for study in studies:
        if study.strategy == "seqsa" and not study.interrupted:
            hours = round(study.seconds / 3600, 3)
            return hours, f"Ours is seqsa's {counted(len(study.trials), 'trial')}."
    return None, "seqsa was not run to its end."


def _best_gain(studies: Sequence[Study]) -> tuple[float | None, str]:
    """As in the paper, that of the strategy which did best."""
    checked = [(study, study.confirmation) for study in studies if study.confirmation]
    if not checked:
        return None, "No winner from that start was measured again."
    gains = {s.strategy: c.gain for s, c in checked if c.gain and c.verdict == "gain"}
    if not gains:
        return 0, "No strategy's gain was confirmed."
    best = max(gains, key=lambda name: gains[name].estimate)
    gain, metric = gains[best], studies[0].objective.metric
    note = f"Ours is {best}'s {format_times(gain.estimate)}"
    if gain.low is not None and gain.high is not None:
        note += f", 95% within {format_ratio(gain.low)}-{format_ratio(gain.high)}"
    if len(checked) > 1:
        note += f". It is the largest of {len(checked)}, so it and its interval lean high"
    if metric != "throughput":
        note += f". It is in {metric}, and the paper's in throughput"
    return 100 * (gain.estimate - 1), f"{note}."
