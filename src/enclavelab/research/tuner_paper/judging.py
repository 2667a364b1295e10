"""A job's own studies as evidence, if the job is one of the paper's programs."""

from collections.abc import Sequence
from statistics import fmean

from enclavelab.research.claims import Scorecard, score
from enclavelab.research.tuner_paper.conclusions import CONCLUSIONS
from enclavelab.research.tuner_paper.published import ANNEALERS, program_of
from enclavelab.results.contest import Entrant, Found, Tuned
from enclavelab.results.study import Study

_OTHERS = "`tune --paper` with no job tests every claim."


def judged(entrants: Sequence[Entrant]) -> tuple[list[Tuned], Scorecard]:
    programs = _tuned(entrants)
    claims, untested = score(CONCLUSIONS, {each.program: each for each in programs})
    if not programs:
        untested = [
            "The paper's claims are about the throughput of memcached, Apache and redis, tuned "
            f"from its expert's start. {_OTHERS}"
        ]
    return programs, Scorecard(claims, untested)


def _tuned(entrants: Sequence[Entrant]) -> list[Tuned]:
    first = entrants[0].study
    program = program_of(first.command[0])
    if not program or first.start != program.expert or first.objective.metric != "throughput":
        return []
    experts, randoms = (
        [e.study for e in entrants if e.origin == origin and _has_ended(e.study)]
        for origin in ("expert", "random")
    )
    weighed = [each.weights.parameters for each in experts if each.weights]
    shares = [{weight.name: weight.nca for weight in each} for each in weighed if each]
    searches = [
        Found(
            strategy=each.strategy,
            winner=each.winner or each.start,
            gain=_gain(each),
            trials=len(each.trials),
            paper_winner=program.optima[each.strategy],
        )
        for each in experts
    ]
    return [
        Tuned(
            program=program.name,
            basis=first.basis,
            start=first.start,
            searches=searches,
            random_gain=max(map(_gain, randoms), default=None),
            weights={n: fmean(each.get(n, 0) for each in shares) for n in first.start if shares},
            paper_heaviest=program.heaviest,
        )
    ]


def _has_ended(study: Study) -> bool:
    return study.strategy in ANNEALERS and study.confirmation is not None


def _gain(study: Study) -> float:
    """1 unless it was confirmed."""
    checked = study.confirmation
    return checked.gain.estimate if checked and checked.gain and checked.verdict == "gain" else 1
