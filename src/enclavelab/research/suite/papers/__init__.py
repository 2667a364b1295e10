"""One paper's experiments, and our figures beside its own. NAME.py and NAME.toml add a paper."""

import tomllib
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput, suggest
from enclavelab.research.claims import NoFigure, beyond_percent, score
from enclavelab.research.suite.papers.lab import Lab
from enclavelab.research.suite.papers.paper import Paper
from enclavelab.research.suite.papers.runs import BackendRuns
from enclavelab.research.suite.planning import BenchPlan
from enclavelab.results import Measurement
from enclavelab.results.analysis import PaperComparison, PaperFigure

__all__ = ["Paper", "compare_with_paper", "find_paper", "paper_names", "published", "with_paper"]

_FOLDER = Path(__file__).parent


def paper_names() -> list[str]:
    return sorted(path.stem.replace("_", "-") for path in _FOLDER.glob("*.toml"))


def find_paper(name: str) -> Paper:
    if name not in paper_names():
        raise BadInput(f"There is no paper '{name}'.", suggest(name, paper_names()))
    paper: Paper = import_module(f"{__package__}.{name.replace('-', '_')}").PAPER
    return paper


def with_paper(name: str, lab: Lab) -> Measurement:
    """The lab's measurement, with our figures and plots beside the paper's, and its claims."""
    paper = find_paper(name)
    beside = compare_with_paper(name, lab.measurement, lab.plan.on, _narrowed(paper, lab.plan))
    plots, interrupted = [], lab.measurement.interrupted
    lacking: dict[str, list[str]] = {}
    try:
        for where, draw in paper.plots.items():
            try:
                plots.append(draw(lab))
            except NoFigure as reason:
                lacking.setdefault(str(reason), []).append(where)
    except KeyboardInterrupt:
        interrupted = True
    notes = [*beside.notes, *(f"Not drawn: {'; '.join(of)}. {why}" for why, of in lacking.items())]
    notes += [f"Replayed from {program}: {', '.join(of)}." for program, of in lab.programs.items()]
    beside = beside.model_copy(update={"plots": plots, "notes": notes})
    claims, untested = score(paper.conclusions, beside)
    beside = beside.model_copy(update={"untested": untested})
    return lab.measurement.model_copy(
        update={"paper": beside, "claims": claims, "interrupted": interrupted}
    )


def _narrowed(paper: Paper, plan: BenchPlan) -> frozenset[str]:
    asked = {each.workload.name: each for each in plan.choices}
    return frozenset(
        own.workload.name
        for own in paper.choices((), (), (), plan.quick)
        if not (given := asked.get(own.workload.name))
        or (set(given.sizes), set(given.forms)) != (set(own.sizes), set(own.forms))
    )


def compare_with_paper(
    name: str,
    measurement: Measurement,
    on: Sequence[str] = (),
    narrowed: frozenset[str] = frozenset(),
) -> PaperComparison:
    """Each published figure, with ours for each backend but native, or the reason for none."""
    paper = find_paper(name)
    theirs = published(_FOLDER / f"{name.replace('-', '_')}.toml")
    backends = dict.fromkeys(on or (entry.on for entry in measurement.results))
    views = [BackendRuns(measurement, each, narrowed) for each in backends if each != "native"]
    figures = []
    for figure in theirs.figures:
        figures += [_with_ours(figure, paper, view) for view in views] or [
            figure.model_copy(update={"note": "Only native was run. Add --on emulator."})
        ]
    return theirs.model_copy(update={"figures": figures})


def published(path: Path) -> PaperComparison:
    """A paper's own figures, from its TOML file."""
    data = tomllib.loads(path.read_text("utf-8"))
    return PaperComparison(
        name=path.stem.replace("_", "-"),
        source=data["source"],
        machine=data["machine"],
        figures=list(_figures(data)),
        notes=data["notes"],
    )


def _figures(data: dict[str, Any]) -> Iterator[PaperFigure]:
    """A row has one value, or a table of them, whose keys end their ids and labels."""
    for row in data["figures"]:
        values = row["value"] if isinstance(row["value"], dict) else {"": row["value"]}
        for key, value in values.items():
            yield PaperFigure(
                id=".".join(filter(None, [row["id"], key])),
                label=", ".join(filter(None, [row["label"], key])),
                where=row["where"],
                unit=row["unit"],
                published=value,
                published_basis=row.get("basis", "hardware"),
            )


def _with_ours(figure: PaperFigure, paper: Paper, view: BackendRuns) -> PaperFigure:
    try:
        value, basis, note = paper.figures[figure.id](view)
    except NoFigure as reason:
        return figure.model_copy(update={"on": view.on, "note": str(reason)})
    if words := beyond_percent(value, figure.unit):
        return figure.model_copy(update={"on": view.on, "note": f"{words} {note}".strip()})
    ours = {"on": view.on, "ours": float(value), "basis": basis, "note": note}
    return figure.model_copy(update=ours)
