"""What the paper gives: its starts, loads, optima and gains."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from enclavelab.research.suite.papers import published
from enclavelab.results.study import Values

_DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))

ANNEALERS = ("seqsa", "spisa", "prsa", "mir")
NODES = 3
PATIENCE = 300
"""Steps with no improvement that end a search: 3% of 10,000."""
RUNS = 10
"""Averaged in each of the paper's trials."""
ROUND_NS: float = _DATA["espin_ns"]
SPACE: str = _DATA["space"]
PLATFORM: str = _DATA["platform"]
PARAMETERS: list[str] = _DATA["parameters"]
FIGURES = published(Path(__file__).parents[1] / "contest.toml").model_copy(
    update={"name": "sgxtuner"}
)


@dataclass(frozen=True)
class Program:
    name: str
    commands: list[str]
    expert: Values
    optima: dict[str, Values]
    """By annealer."""
    connections: int
    levels: list[int]
    heaviest: str
    """Figure 7's weights have no numbers in the text, which only names the largest."""


def _values(row: list[int]) -> Values:
    return dict(zip(PARAMETERS, row, strict=True))


PROGRAMS = {
    name: Program(
        name=name,
        expert=_values(table.pop("expert")),
        optima={strategy: _values(row) for strategy, row in table.pop("optima").items()},
        **table,
    )
    for name, table in _DATA["programs"].items()
}


def program_of(command: str) -> Program | None:
    return next((each for each in PROGRAMS.values() if Path(command).name in each.commands), None)


def paper_gain(origin: str, program: str) -> float:
    return next(each.published for each in FIGURES.figures if each.id == f"{origin}.{program}")
