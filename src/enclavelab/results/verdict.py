"""The answer to "will it run?"."""

from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import Field

from enclavelab.jobs.root import ImageUse
from enclavelab.results.document import Document

Verdict = Literal["runs", "unsure", "needs-changes", "cannot-run"]
"""From best to worst. It is `unsure` where only a trial could tell."""


class Judged(Document):
    image: ImageUse | None = None
    """The container image that the job ran in, if any."""
    verdict: Verdict | None = None
    """None in a result that was stored without one."""
    verdict_for: str = ""
    """The runtime and its release."""
    check_command: list[str] = Field(default_factory=list)
    """What would settle a verdict that is unsure."""


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=get_args(Verdict).index, default="runs")


def fails(verdict: Verdict | None) -> bool:
    """Whether the program would not run as it is."""
    return verdict in ("needs-changes", "cannot-run")
