"""Scoring a paper's conclusions, each by a test that can fail."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from enclavelab.core.grouping import grouped
from enclavelab.results.claims import Claim, ClaimVerdict, Curve, Plot
from enclavelab.results.document import Basis

Evidence = TypeVar("Evidence")

CLOSE = 1.5
"""Our machine and programs are not the paper's, so a size counts as met within this factor."""


class NoFigure(Exception):
    """A figure cannot be made from these runs. The text says why."""


class NeedsHardware(NoFigure):
    """No model can test the claim, since the result would only repeat the model's constants."""


class Tested(NamedTuple):
    ours: float
    passed: bool
    basis: Basis
    note: str = ""
    case: str = ""
    """Of several workloads, the one that `ours` is for. If the test fails, so does this one."""
    paper: float | None = None
    """The paper's figure for that case, in place of the conclusion's."""


@dataclass(frozen=True)
class Conclusion(Generic[Evidence]):
    id: str
    claim: str
    where: str
    test: str
    """In words, what `judge` asks of our figure."""
    judge: Callable[[Evidence], Tested]
    """Raises NoFigure if its experiment was not run."""
    paper: float | None = None
    unit: str = ""
    fitted: str = ""
    """The constant that was chosen to make it come out, if any was."""
    learnt: str = ""
    """What is known of why it fails. It is shown only if it does."""


class Scorecard(NamedTuple):
    claims: list[Claim]
    untested: list[str]
    """A sentence for each reason that some claims have no verdict."""


def is_close(ours: float, paper: float) -> bool:
    return paper / CLOSE <= ours <= paper * CLOSE


def beyond_percent(value: float, unit: str) -> str:
    """Words for a saving so far below nothing that a percentage would mislead; else empty."""
    if unit != "%" or value >= -100:
        return ""
    return f"Ours goes the other way, by a factor of {1 - value / 100:,.1f}."


def curve_of(plots: Iterable[Plot], plot: str, name: str) -> Curve:
    """Ours, never the paper's."""
    for each in plots:
        for curve in each.curves if each.id == plot else ():
            if curve.name == name and not curve.published:
                return curve
    raise NoFigure("Its experiment was not run.")


def score(conclusions: Iterable[Conclusion[Evidence]], evidence: Evidence) -> Scorecard:
    claims, untested = [], []
    for each in conclusions:
        try:
            claims.append(_claim(each, each.judge(evidence)))
        except NeedsHardware as reason:
            claims.append(_stated(each, "needs-hardware", str(reason)))
        except NoFigure as reason:
            untested.append((f"{each.claim.rstrip('.')} ({each.id})", str(reason)))
    by_reason = grouped(untested, lambda pair: pair[1])
    return Scorecard(
        claims,
        [f"{'; '.join(name for name, _ in of)}. {reason}" for reason, of in by_reason.items()],
    )


def _claim(conclusion: Conclusion[Evidence], tested: Tested) -> Claim:
    if not tested.passed:
        claim = _stated(conclusion, "fails", tested.note, conclusion.learnt)
    else:
        verdict: ClaimVerdict = "fitted" if conclusion.fitted else "holds"
        claim = _stated(conclusion, verdict, tested.note, conclusion.fitted)
    paper = conclusion.paper if tested.paper is None else tested.paper
    claim = claim.model_copy(update={"case": tested.case, "paper": paper})
    if words := beyond_percent(tested.ours, conclusion.unit):
        note = f"{words} {claim.note}".strip()
        return claim.model_copy(update={"basis": tested.basis, "note": note})
    return claim.model_copy(update={"ours": float(tested.ours), "basis": tested.basis})


def _stated(conclusion: Conclusion[Evidence], verdict: ClaimVerdict, *notes: str) -> Claim:
    return Claim(
        id=conclusion.id,
        claim=conclusion.claim,
        where=conclusion.where,
        test=conclusion.test,
        unit=conclusion.unit,
        paper=conclusion.paper,
        verdict=verdict,
        note=" ".join(filter(None, notes)),
    )
