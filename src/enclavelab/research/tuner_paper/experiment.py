"""`tune --paper` with no job: the paper's own programs, recorded and searched over replays.

memcached, Apache and redis are recorded three times each, and replayed on `skylake`, which has the
paper's 4 cores and 8 hardware threads. Every figure is predicted. Where the paper runs a trial ten
times for 20 s, ours is interpolated between replays, with the scatter of a mean of ten. Search time
is counted in rounds of up to three trials, and latency is the connections over the throughput. The
paper does not time an idle round of the scheduler, so ours (espin_ns=4) comes from sgx-musl's loop.
Nothing is stored to resume from.

The gains of Apache and redis depend on the recording, and a slow one can put redis's expert beyond
a cliff of the replay's own making. So record on a quiet machine, and read a claim that some seeds
pass as undecided. The claims about search time show little more than how many nodes each annealer
keeps busy, since few searches converge within 500 steps.

All of the paper's measurements compare one enclave with another, so none is a slowdown for the
table of accuracy. A program's own parameters change what it does, so no replay can tune them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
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
from enclavelab.research.tuner_paper.judging import over_seeds
from enclavelab.research.tuner_paper.plots import load_plot, search_plots
from enclavelab.research.tuner_paper.published import (
    FIGURES,
    PARAMETERS,
    PLATFORM,
    PROGRAMS,
    ROUND_NS,
    SPACE,
)
from enclavelab.research.tuner_paper.recording import recorded
from enclavelab.research.tuner_paper.searching import RANDOM_STARTS, Effort, Replayed
from enclavelab.results.contest import Contest, Tuned
from enclavelab.tuning.search.space import Point
from enclavelab.tuning.search.trials import read_budget

# The paper's longest search took 28 hours, which is 500 trials of 200 seconds.
QUICK = Effort(steps=500, seconds=2, shortened=8, replays=450, recordings=3, seeds=3)
FULL = Effort(steps=10_000, seconds=10, shortened=2, replays=1500, recordings=3, seeds=3)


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
    notes: list[str] = []
    with TemporaryDirectory(prefix="enclavelab-") as folder, working() as workers:
        servers: dict[str, Replayed] = {}
        by_seed: dict[int, dict[str, Tuned]] = {}
        for take, (name, program) in product(range(effort.recordings), PROGRAMS.items()):
            which = f"{name}, {take + 1} of {effort.recordings}"
            progress(f"Recording {which}")
            (place := Path(folder, str(take))).mkdir(exist_ok=True)
            try:
                profile, load = recorded(name, place, effort.seconds)
                server = Replayed(program, profile, resolved, effort, workers.check)
            except NoFigure as reason:
                notes.append(str(reason))
                continue
            notes.append(load)
            if not take:
                servers[name] = server
            seeds = range(seed + take * effort.seeds, seed + (take + 1) * effort.seeds)
            spread = partial(_spread, partial(progress, f"Replaying {which}"))
            tuned = server.tuned(server.surface(seeds[0], spread), seeds, spread)
            for number, each in zip(seeds, tuned, strict=True):
                by_seed.setdefault(number, {})[name] = each
        notes = list(dict.fromkeys(notes))
        if not servers:
            raise JobFailed(" ".join(notes), "It needs one of the three servers. Or give a job.")
        repeats, programs = list(by_seed.values()), list(by_seed[seed].values())
        loads = workers.map(
            lambda pair: load_plot(*pair),
            zip(servers.values(), programs, strict=True),
            lambda share: progress("Raising the load", share),
        )
    claims, untested = score((over_seeds(each, len(repeats)) for each in CONCLUSIONS), repeats)
    notes += [
        f"Each annealer had {effort.steps:,} steps. Its trials were interpolated between "
        f"{effort.replays:,} replays, and its winner was replayed in full. The paper allowed "
        "10,000 steps of ten 20-second runs.",
        f"The claims are judged over {effort.recordings} recordings, with {effort.seeds} seeds "
        "for each. The optima and charts are from the first seed.",
        f"A gain over random settings is over the median of {RANDOM_STARTS:,}. The paper took one.",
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


def _spread(
    tell: Callable[[float], None],
    replay: Callable[[Point], float | None],
    points: Sequence[Point],
) -> list[float | None]:
    with working() as workers:
        return workers.map(replay, points, tell)


def _settings(options: SettingOptions) -> Settings:
    fixed = {p.setting: p.value for p in ready_space(SPACE).parameters.values() if not p.varies}
    if clash := sorted(options.chosen() & {*fixed, *PARAMETERS}, key=str):
        raise BadInput(
            f"The paper's experiment chooses {clash[0]} itself.", "Leave it out, or give a job."
        )
    options = replace(options, platform=options.platform or PLATFORM)
    if "espin_ns" not in options.chosen():
        fixed["espin_ns"] = ROUND_NS
    return options.resolve({name: value for name, value in fixed.items() if name})
