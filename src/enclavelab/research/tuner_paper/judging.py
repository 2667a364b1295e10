"""Judging the claims over several seeds, or by a job's own studies of one of the programs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median
from typing import Any, cast

from enclavelab.research.claims import Conclusion, Scorecard, Tested, score
from enclavelab.research.tuner_paper.conclusions import CONCLUSIONS, Evidence
from enclavelab.research.tuner_paper.published import ANNEALERS, program_of
from enclavelab.results.contest import Entrant, Found, Tuned
from enclavelab.results.study import Study

_OTHERS = "`tune --paper` with no job tests every claim."
_SHARE_OF_SEEDS = 0.75
"""With a bare majority, a claim that is true by chance would hold every other time."""


def over_seeds(conclusion: Conclusion[Evidence], seeds: int) -> Conclusion[Sequence[Evidence]]:
    """Its own test, which most seeds must pass. Our figure is their median."""
    needed = math.ceil(_SHARE_OF_SEEDS * seeds)

    def judge(repeats: Sequence[Evidence]) -> Tested:
        tests = [conclusion.judge(each) for each in repeats]
        passed = sum(each.passed for each in tests)
        ours, note = median(each.ours for each in tests), f"{passed} of {seeds} seeds pass."
        return Tested(ours, passed >= needed, tests[0].basis, note)

    test = f"{conclusion.test} {needed} of {seeds} seeds must pass."
    return replace(cast("Conclusion[Any]", conclusion), judge=judge, test=test)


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
