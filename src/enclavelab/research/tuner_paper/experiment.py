"""`tune --paper` with no job: the paper's own programs, recorded once and searched over replays."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.machine import this_machine
from enclavelab.jobs import Progress
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.spaces import ready_space
from enclavelab.platforms import SettingOptions, Settings
from enclavelab.profiles.workers import working
from enclavelab.research.claims import NoFigure, score
from enclavelab.research.tuner_paper.conclusions import CONCLUSIONS
from enclavelab.research.tuner_paper.plots import load_plot, search_plots
from enclavelab.research.tuner_paper.published import (
    ANNEALERS,
    FIGURES,
    NODES,
    PARAMETERS,
    PLATFORM,
    PROGRAMS,
    SPACE,
)
from enclavelab.research.tuner_paper.recording import recorded
from enclavelab.research.tuner_paper.searching import RANDOM_STARTS, Effort, Replayed
from enclavelab.results.contest import Contest
from enclavelab.tuning.search.trials import read_budget

QUICK = Effort(steps=260, seconds=2, shortened=8)
FULL = Effort(steps=1300, seconds=10, shortened=2)


def replay_paper(
    settings: SettingOptions | None = None,
    *,
    quick: bool = False,
    budget: int | str | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Contest:
    """Section 7 of the SGXTuner paper. `budget` is the steps of each annealer."""
    effort, resolved = QUICK if quick else FULL, _settings(settings or SettingOptions())
    if budget is not None:
        if (steps := read_budget(budget).trials) is None:
            raise BadInput("The paper's searches are counted in steps.", "Give --budget a number.")
        effort = replace(effort, steps=steps)
    servers, notes = [], []
    with TemporaryDirectory(prefix="enclavelab-") as folder, working() as workers:
        for name, program in PROGRAMS.items():
            progress(f"Recording {name}")
            try:
                profile, load = recorded(name, Path(folder), effort.seconds)
                servers.append(Replayed(program, profile, resolved, effort, workers.check))
                notes.append(load)
            except NoFigure as reason:
                notes.append(str(reason))
        if not servers:
            raise JobFailed(" ".join(notes), "It needs one of the three servers. Or give a job.")

        pairs = [(server, name) for name in reversed(ANNEALERS) for server in servers]
        most, steps_taken = len(servers) * effort.steps * (len(ANNEALERS) + NODES - 1), [0]
        counter = count(1)

        def stepped() -> None:
            workers.check(0)
            steps_taken[0] = next(counter)

        searches = workers.map(
            lambda pair: pair[0].search(pair[1], seed, stepped),
            pairs,
            lambda _: progress("Searching over replays", steps_taken[0] / most),
        )
        found = dict(zip(pairs, searches, strict=True))
        progress("Weighing the parameters")
        programs = [each.tuned([found[each, name] for name in ANNEALERS], seed) for each in servers]
        loads = workers.map(
            lambda pair: load_plot(*pair),
            zip(servers, programs, strict=True),
            lambda share: progress("Raising the load", share),
        )
    claims, untested = score(CONCLUSIONS, {each.program: each for each in programs})
    notes += [
        f"Each annealer had {effort.steps:,} steps, and each trial was a replay. The paper allowed "
        "10,000 steps of ten 20-second runs.",
        f"A gain over random settings is over the median of {RANDOM_STARTS}. The paper took one.",
        "The paper lists parameters of nginx, MySQL, SGX-LKL and Eleos, but tunes none. To tune "
        "them, give a job and its --space.",
    ]
    ours = {"figures": [], "notes": [], "plots": [*loads, *search_plots(programs)]}
    return Contest(
        machine=this_machine(),
        settings=resolved,
        basis="predicted",
        entrants=[],
        programs=programs,
        paper=FIGURES.model_copy(update=ours | {"untested": untested}),
        claims=claims,
        notes=notes,
    )


def _settings(options: SettingOptions) -> Settings:
    fixed = {p.setting: p.value for p in ready_space(SPACE).parameters.values() if not p.varies}
    if clash := sorted(options.chosen() & {*fixed, *PARAMETERS}, key=str):
        raise BadInput(
            f"The paper's experiment chooses {clash[0]} itself.", "Leave it out, or give a job."
        )
    options = replace(options, platform=options.platform or PLATFORM)
    return options.resolve({name: value for name, value in fixed.items() if name})
