"""The whole evaluation of the SSE paper, beside its published figures."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from enclavelab.core.units import KIB, counted
from enclavelab.jobs.launch import Progress, no_progress
from enclavelab.platforms.quantities import Value
from enclavelab.research.chip.cases import ChipCase, ChipSetup, ChipWorkload
from enclavelab.research.chip.caveats import untimed_queues
from enclavelab.research.chip.running import run_cases
from enclavelab.research.suite.papers import published
from enclavelab.results.simulation import Agreement, Result, Simulation, Sweep

_WORKLOADS = {
    "Server SGX": ChipWorkload("server", "sgx"),
    "Server SEV": ChipWorkload("server", "sev"),
    "Database": ChipWorkload("database", "sgx"),
}
_FITTED = (*(f"ex-b.{name}" for name in _WORKLOADS), "offcpu-gain.Server SGX")
_NOTES = {
    **dict.fromkeys(_FITTED, "Fitted: the workloads' instruction counts were chosen to meet it."),
    "area": "The paper's own sizes for a core and a cache, times our number of engines.",
}
_IN_VIEW = (
    "Several assumptions were chosen with the published figures in view, so the agreement is no "
    "independent check of the model. docs/chip-workloads.md lists them."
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
    workloads: Sequence[str] = ("Server SGX",)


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
        list(_WORKLOADS),
    ),
    "free-switches": _Experiment(
        "Free context switches", "ex-l", ["enclave.context_switch_ns"], [0], list(_WORKLOADS)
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
    """Figures 10 and 12 are the `results`, and the others the `sweeps`. See `simulate`."""
    setup = ChipSetup.read(chip, cores, overrides, None, seed)
    scaling = [case for each in _WORKLOADS.values() for case in setup.cases(each, (), (), {})]
    swept = {name: _swept(setup, each) for name, each in _SWEEPS.items()}
    everything = [*scaling, *(case for cases in swept.values() for case in cases)]
    outcomes = run_cases(everything, progress)
    ran = iter(outcomes)
    results = [next(ran) for _ in scaling]
    sweeps = {name: [next(ran) for _ in cases] for name, cases in swept.items()}
    simulation = setup.document(results, notes=list(untimed_queues(outcomes)))
    return simulation.model_copy(
        update={
            "sweeps": [Sweep(title=_SWEEPS[name].title, results=sweeps[name]) for name in sweeps],
            "paper": _beside_published(results, sweeps, changed=bool(simulation.changed)),
        }
    )


def _swept(setup: ChipSetup, sweep: _Experiment) -> list[ChipCase]:
    cores = int(setup.values["cores"])
    return [
        setup.case(_WORKLOADS[name], sweep.design, cores, dict.fromkeys(sweep.settings, value))
        for name, value in product(sweep.workloads, sweep.values)
    ]


def _beside_published(
    results: Sequence[Result], sweeps: Mapping[str, Sequence[Result]], changed: bool
) -> Agreement:
    paper = published(Path(__file__).with_name("paper.toml"))
    ours = {figure.id: _ours(figure.id, results, sweeps) for figure in paper.figures}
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
    workers = counted(max(each.workers for each in results), "worker")
    other = f"Settings were changed, so this is not the paper's experiment. Ours are at {workers}."
    notes = [other, _IN_VIEW] if changed else [_IN_VIEW]
    return Agreement(
        name="sse",
        source=paper.source,
        machine=paper.machine,
        figures=figures,
        notes=[*notes, *paper.notes],
        errors=errors,
        fitted=list(_FITTED),
        judged=judged,
        mean_error=fmean(abs(errors[name]) for name in judged),
    )


def _ours(figure: str, results: Sequence[Result], sweeps: Mapping[str, Sequence[Result]]) -> float:
    name, _, workload = figure.partition(".")
    if name == "area":
        return max(result.area.logic_elements for result in results if result.area)
    if not workload:
        rates = [result.throughput for result in sweeps[name]]
        return 100 * (max(rates) / min(rates) - 1)

    def throughput(design: str) -> float:
        found = sweeps.get(design) or [result for result in results if result.design == design]
        wanted = _WORKLOADS[workload]
        same = (each for each in found if ChipWorkload(each.workload, each.boundary) == wanted)
        return max(same, key=lambda result: result.workers).throughput

    over, under = _RATIOS[name]
    return throughput(over) / throughput(under)
