"""The answer to "will it run?"."""

from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import Field

from enclavelab.jobs.root import ImageUse
from enclavelab.results.document import Document

Verdict = Literal["runs", "unsure", "needs-changes", "cannot-run"]
"""From best to worst. It is `unsure` where only a trial could tell."""


class Judged(Document):
    """What a result has if it says whether the program will run."""

    image: ImageUse | None = None
    """The container image that the job ran in, if any."""
    verdict: Verdict | None = None
    """Whether the program will run. It is `unsure` where only a trial could tell, and null in a
    result that was stored without one."""
    verdict_for: str = ""
    """The runtime that the verdict is for, with its release."""
    check_command: list[str] = Field(default_factory=list)
    """The command that would settle a verdict that is `unsure`."""


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=get_args(Verdict).index, default="runs")


def fails(verdict: Verdict | None) -> bool:
    """Whether the program would not run as it is."""
    return verdict in ("needs-changes", "cannot-run")
