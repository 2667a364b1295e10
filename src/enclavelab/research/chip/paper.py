"""The whole evaluation of the SSE paper, beside its published figures.

The paper's syscalls are wrappers that reuse some of Linux's code, and its figures imply that they
do far less than Linux. So the full chip is run a second time, with the fitted settings of
thin.toml. A claim that comes out only then is `fitted`.

The paper leaves the following open. We kept the choices that agreed with its figures, so the
agreement shows that one plausible reading reproduces the study, and is no independent check.

- A call pays 9,000 cycles each way, since Section VI-A charges each ECALL and each OCALL. The
  alternative is enclave.transitions_per_call=1.
- A worker's own data stays in its tile's slice, since an engine shares its core's slice and gains
  from being near it. The alternative is l2.private_local=false.
- A load or store of a copy moves a whole line, since a clock that is four times slower makes the
  paper's syscalls only 54% longer. The alternative is word_bytes=8.
- The responder copies once, between the untrusted buffer and the kernel (Section IV-B).
- Each request arrives in memory that no cache holds. Nothing in the paper supports that.
- A `set` is answered with 2 KB too (Section V-B).
- Caches start warm and workers out of step, as in a steady state (Section V).
- Throughput goes by the workers' mean time (Section VI-B).

With all three alternatives, SSE-ONCPU is 25 to 67% slower than the baseline and no longer clearly
beats EX-L, and polling is under half of EX-L's loss on Server SEV. SSE-OFFCPU's syscalls then take
about as much longer as the paper says.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from enclavelab.core.units import KIB, counted
from enclavelab.jobs.launch import Progress, no_progress
from enclavelab.platforms.quantities import Value
from enclavelab.research.chip.cases import ChipCase, ChipSetup
from enclavelab.research.chip.caveats import ahead_of_baseline, untimed_queues
from enclavelab.research.chip.conclusions import CONCLUSIONS
from enclavelab.research.chip.plots import plots
from enclavelab.research.chip.running import run_cases
from enclavelab.research.chip.settings import THIN, read_chip
from enclavelab.research.chip.study import SGX, WORKLOADS, Study
from enclavelab.research.claims import Scorecard, score
from enclavelab.research.suite.papers import published
from enclavelab.results.claims import Claim
from enclavelab.results.simulation import Agreement, Simulation, Sweep

_SAMPLE = 0.4
"""The share of the paper's requests that a full chip serves. A steady state needs no more."""
_NOTES = {"area": "The paper's own sizes for a core and a cache, times our number of engines."}
_IN_VIEW = (
    "Several assumptions were chosen with the published figures in view, so the agreement is no "
    "independent check of the model. docs/research.md names them."
)
_ONLY_THIN = (
    "It passes only in a rerun with thin syscalls, which copy their data and do no other work, and "
    "instruction counts that are fitted to the paper"
)

_RATIOS = {
    "ex-b": ("bl", "ex-b"),
    "ex-l": ("bl", "ex-l"),
    "free-switches": ("bl", "free-switches"),
    "oncpu-gain": ("sse-oncpu", "ex-l"),
    "oncpu": ("bl", "sse-oncpu"),
    "offcpu-gain": ("sse-offcpu", "ex-l"),
    "offcpu": ("bl", "sse-offcpu"),
}
"""Each of these figures is one throughput over another."""


class _Experiment(NamedTuple):
    title: str
    design: str
    settings: Sequence[str]
    values: Sequence[int]
    workloads: Sequence[str] = (SGX,)


_SWEEPS = {
    "l1": _Experiment(
        "Figure 9: the engine's L1 caches",
        "sse-oncpu",
        ["engine.l1i_bytes", "engine.l1d_bytes"],
        [KIB << doublings for doublings in range(6)],
    ),
    "reorder-buffer": _Experiment(
        "The engine's reorder buffer", "sse-oncpu", ["engine.reorder_buffer"], [1, 8, 32, 192]
    ),
    "store-queue": _Experiment(
        "The engine's store queue", "sse-oncpu", ["engine.store_queue"], [1, 4, 8, 16, 32]
    ),
    "transitions": _Experiment(
        "Figure 11: the cycles of a transition",
        "ex-b",
        ["enclave.transition_cycles"],
        [1000, 5000, 9000, 13000],
        list(WORKLOADS),
    ),
    "free-switches": _Experiment(
        "Free context switches", "ex-l", ["enclave.context_switch_ns"], [0], list(WORKLOADS)
    ),
}


def simulate_paper(
    *,
    chip: Path | str | None = None,
    cores: int | None = None,
    overrides: Iterable[str] | Mapping[str, Value] = (),
    seed: int = 0,
    progress: Progress = no_progress,
) -> Simulation:
    """Figures 10 and 12 are the `results`, and the others the `sweeps`. See `simulate`.

    The sweeps are of the engine's L1 sizes (Figure 9), the cost of a transition (Figure 11), the
    engine's reorder buffer and store queue, and free context switches. To be quick, a full chip
    serves two fifths of the paper's requests, unless you set `server.requests` or
    `database.requests`.
    """
    setup = ChipSetup.read(chip, cores, overrides, None, seed)
    cores = int(setup.values["cores"])
    thin_setup = replace(setup, given=setup.given | read_chip(THIN)[0])
    thin_sweeps = [name for name in _SWEEPS if name != "transitions"]
    study, thin = _studies(
        [_cases(setup, (), _SWEEPS), _cases(thin_setup, [cores], thin_sweeps)], progress
    )
    outcomes = [*study.results, *(each for sweep in study.sweeps.values() for each in sweep)]
    notes = [*ahead_of_baseline(study.results), *untimed_queues(outcomes)]
    simulation = setup.document(list(study.results), notes=notes)
    claims, untested = _scored(study, thin)
    paper = _beside_published(study, thin, changed=bool(simulation.changed))
    sweeps = [
        Sweep(title=_SWEEPS[name].title, results=list(each)) for name, each in study.sweeps.items()
    ]
    return simulation.model_copy(
        update={
            "sweeps": sweeps,
            "paper": paper.model_copy(update={"untested": untested}),
            "claims": claims,
        }
    )


def _cases(
    setup: ChipSetup, workers: Sequence[int], sweeps: Iterable[str]
) -> dict[str, list[ChipCase]]:
    """By sweep. The designs' own cases have no name."""
    cores = int(setup.values["cores"])

    def swept(sweep: _Experiment) -> list[ChipCase]:
        return [
            setup.case(WORKLOADS[name], sweep.design, cores, dict.fromkeys(sweep.settings, value))
            for name, value in product(sweep.workloads, sweep.values)
        ]

    def shortened(case: ChipCase) -> ChipCase:
        """Each worker has as many requests as on a full chip."""
        name = f"{case.workload.name}.requests"
        share = case.workers / cores * (1 if name in setup.given else _SAMPLE)
        return replace(case, values=case.values | {name: ceil(case.values[name] * share)})

    designs = [case for each in WORKLOADS.values() for case in setup.cases(each, (), workers, {})]
    cases = {"": designs} | {name: swept(_SWEEPS[name]) for name in sweeps}
    return {name: list(map(shortened, each)) for name, each in cases.items()}


def _studies(plans: Sequence[Mapping[str, list[ChipCase]]], progress: Progress) -> list[Study]:
    everything = [case for plan in plans for cases in plan.values() for case in cases]
    ran = iter(run_cases(everything, progress))
    found = [{name: [next(ran) for _ in cases] for name, cases in plan.items()} for plan in plans]
    return [Study(each.pop(""), each) for each in found]


def _scored(study: Study, thin: Study) -> Scorecard:
    """A claim that fails is `fitted` if it holds with thin syscalls, but keeps its own figure."""
    learnt = {each.id: each.learnt for each in CONCLUSIONS}
    bare = [replace(each, learnt="") for each in CONCLUSIONS]
    claims, untested = score(bare, study)
    second = {each.id: each for each in score(bare, thin).claims}

    def figures(claim: Claim) -> str:
        return claim.note or f"{claim.ours:.3g}{claim.unit}."

    def final(claim: Claim) -> Claim:
        other = second.get(claim.id)
        if claim.verdict != "fails":
            return claim
        if other is None:
            said = claim.note
        elif other.verdict == "fails":
            said = f"{claim.note} It fails with thin syscalls too: {figures(other)}"
        else:
            said = f"It fails with the default settings: {figures(claim)}"
            said += f" {_ONLY_THIN}: {figures(other)}"
            claim = claim.model_copy(update={"verdict": "fitted"})
        return claim.model_copy(update={"note": f"{said} {learnt[claim.id]}".strip()})

    return Scorecard(list(map(final, claims)), untested)


def _beside_published(study: Study, thin: Study, changed: bool) -> Agreement:
    paper = published(Path(__file__).with_name("paper.toml"))
    theirs = {each.id: each.published for each in paper.figures}
    ours = {name: _ours(name, study) for name in theirs}
    errors = {
        each.id: ours[each.id] / each.published - 1 for each in paper.figures if each.unit != "%"
    }
    judged = [
        name for name in errors if name.partition(".")[0] in _RATIOS and not name.startswith("ex-b")
    ]
    simulated = {"on": "the chip model", "basis": "simulated"}
    figures = [
        each.model_copy(update=simulated | {"ours": ours[each.id], "note": _NOTES.get(each.id, "")})
        for each in paper.figures
    ]
    workers = counted(max(each.workers for each in study.results), "worker")
    other = f"Settings were changed, so this is not the paper's experiment. Ours are at {workers}."
    thin_error = fmean(abs(_ours(name, thin) / theirs[name] - 1) for name in judged)
    thinner = (
        "By default our syscalls do what Linux's do, and the paper's figures imply far less. With "
        f"thin syscalls that are fitted to them, the mean error is {thin_error:.1%}."
    )
    return Agreement(
        name="sse",
        source=paper.source,
        machine=paper.machine,
        figures=figures,
        plots=list(plots(study, thin, theirs)),
        notes=[*([other] if changed else []), _IN_VIEW, thinner, *paper.notes],
        errors=errors,
        fitted=[],
        judged=judged,
        mean_error=fmean(abs(errors[name]) for name in judged),
        thin_mean_error=thin_error,
    )


def _ours(figure: str, study: Study) -> float:
    name, _, workload = figure.partition(".")
    if name == "area":
        return max(result.area.logic_elements for result in study.results if result.area)
    return study.ratio(*_RATIOS[name], workload) if workload else study.spread(name)
