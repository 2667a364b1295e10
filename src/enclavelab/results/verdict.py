"""The answer to "will it run?"."""

from collections.abc import Iterable
from typing import Literal, get_args

Verdict = Literal["runs", "unsure", "needs-changes", "cannot-run"]
"""From best to worst. It is `unsure` where only a trial could tell."""


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=get_args(Verdict).index, default="runs")


def fails(verdict: Verdict | None) -> bool:
    """Whether the program would not run as it is."""
    return verdict in ("needs-changes", "cannot-run")
