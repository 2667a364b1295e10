"""The tests of the SSE paper's conclusions. Unless one says otherwise, the chip is full."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from enclavelab.research.chip.study import DATABASE, SEV, SGX, WORKLOADS, Study, in_syscalls
from enclavelab.research.claims import NeedsHardware, NoFigure, Tested, is_close
from enclavelab.results.simulation import Result

Judge = Callable[[Study], Tested]

SMALL_PERCENT = 5
"""What the paper's conclusion counts as matching the baseline."""
_RANKING = ("bl", "sse-oncpu", "sse-offcpu", "ex-l")


def _tested(
    ours: Mapping[str, float],
    passes: Callable[[str], bool],
    paper: Mapping[str, float] | None = None,
) -> Tested:
    """Our figure is that of the first workload to fail, or else the first. The note has all."""
    case = min(ours, key=passes)
    listed = ", ".join(f"{name} {value:.3g}" for name, value in ours.items())
    theirs = paper[case] if paper else None
    return Tested(ours[case], passes(case), "simulated", f"{listed}.", case, theirs)


def _rising(ours: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(ours.items(), key=lambda pair: pair[1]))


def _excess_close(ours: float, paper: float) -> bool:
    """A ratio of 1 is within a factor of 1.5 of 1.4, so what is compared is the part above 1."""
    return is_close(ours - 1, paper - 1)


def sized(over: str, under: str, paper: Mapping[str, float]) -> Judge:
    def judge(study: Study) -> Tested:
        ours = {name: study.ratio(over, under, name) for name in paper}
        return _tested(ours, lambda name: _excess_close(ours[name], paper[name]), paper)

    return judge


def ahead(design: str, rivals: Sequence[str], expected: Mapping[str, bool]) -> Judge:
    """Ahead of all its rivals on the workloads where that is expected, and behind all elsewhere."""

    def judge(study: Study) -> Tested:
        ours = {
            name: (min if wins else max)(study.ratio(design, rival, name) for rival in rivals)
            for name, wins in expected.items()
        }
        return _tested(ours, lambda name: (ours[name] > 1) == expected[name])

    return judge


def ranking(study: Study) -> Tested:
    ours = {
        name: min(study.ratio(*pair, name) for pair in pairwise(_RANKING)) for name in WORKLOADS
    }
    return _tested(_rising(ours), lambda name: ours[name] > 1)


def _last_steps(study: Study, design: str, workload: str) -> tuple[Result, Result]:
    series = study.series(design, workload)
    if len(series) < 2:
        raise NoFigure("The chip has too few cores to show scaling.")
    return series[-2], series[-1]


def _scaling(study: Study, design: str, workload: str) -> float:
    """What the last doubling of the workers gains, as a share of what it gains the baseline."""
    (half, full), (plain_half, plain) = (_last_steps(study, d, workload) for d in (design, "bl"))
    return full.throughput / half.throughput * plain_half.throughput / plain.throughput


def exitless_saturates(study: Study) -> Tested:
    ours = {name: _scaling(study, "ex-l", name) for name in WORKLOADS}
    wins = {
        name: study.series("ex-l", name)[0].throughput > study.series("ex-b", name)[0].throughput
        for name in WORKLOADS
    }
    return _tested(ours, lambda name: wins[name] and ours[name] < 0.9)


def engines_scale(study: Study) -> Tested:
    ours = {
        name: min(_scaling(study, design, name) for design in ("sse-oncpu", "sse-offcpu"))
        for name in WORKLOADS
    }
    return _tested(_rising(ours), lambda name: ours[name] >= 0.9)


def polling_dominates(study: Study) -> Tested:
    def share(name: str) -> float:
        exitless = study.full("ex-l", name)
        lost = exitless.worker_seconds - study.full("bl", name).worker_seconds
        if lost <= 0:
            raise NoFigure("EX-L loses no time on this chip.")
        return 100 * exitless.breakdown["poll"] / lost

    ours = {name: share(name) for name in WORKLOADS}
    tested = _tested(_rising(ours), lambda name: ours[name] > 50)
    if max(ours.values()) <= 100:
        return tested
    offset = "Above 100%, EX-L wins part of its polling back: the rest takes less time than in bl."
    return tested._replace(note=f"{tested.note} {offset}")


def _misses(study: Study, design: str, cache: str) -> dict[str, float]:
    """On the servers, as a multiple of the baseline's."""
    return {
        name: getattr(study.full(design, name).misses, cache)
        / max(getattr(study.full("bl", name).misses, cache), 1)
        for name in (SGX, SEV)
    }


def thrashing(cache: str, paper: Mapping[str, float]) -> Judge:
    def judge(study: Study) -> Tested:
        ours = _misses(study, "ex-l", cache)
        return _tested(ours, lambda n: ours[n] > 1.1 and is_close(ours[n], paper[n]), paper)

    return judge


def smaller_l2(study: Study) -> Tested:
    ours, whole = (_misses(study, design, "l2") for design in ("sse-oncpu-nhp", "sse-oncpu"))
    paper = {SGX: 3.3, SEV: 1.9}
    return _tested(ours, lambda n: is_close(ours[n], paper[n]) and whole[n] < 1.1, paper)


def sharing(study: Study) -> Tested:
    def each_request(design: str, name: str) -> float:
        result = study.full(design, name)
        return result.misses.sharing / result.requests

    ours = {name: each_request("sse-oncpu", name) for name in (SGX, SEV)}
    return _tested(ours, lambda n: ours[n] > 5 * each_request("bl", n) and ours[SGX] > ours[SEV])


def near_baseline(study: Study) -> Tested:
    losses = {name: 100 * (study.ratio("bl", "sse-oncpu", name) - 1) for name in WORKLOADS}
    return _tested(_rising(losses), lambda _: min(losses.values()) <= 1.5 * SMALL_PERCENT)


def database_trails(study: Study) -> Tested:
    ours = {name: study.ratio("bl", "sse-oncpu", name) for name in (DATABASE, SGX, SEV)}
    worst = ours[DATABASE] == max(ours.values())
    return _tested(ours, lambda _: worst and _excess_close(ours[DATABASE], 1.313))


def slower_syscalls(study: Study) -> Tested:
    paper = {SGX: 1.536, SEV: 1.389}
    ours = {
        name: in_syscalls(study.full("sse-offcpu", name))
        / in_syscalls(study.full("sse-oncpu", name))
        for name in paper
    }
    return _tested(ours, lambda name: _excess_close(ours[name], paper[name]), paper)


def barely_matters(sweep: str) -> Judge:
    return lambda study: Tested(
        study.spread(sweep), study.spread(sweep) <= SMALL_PERCENT, "simulated"
    )


def store_queue(study: Study) -> Tested:
    rates = {e.point["engine.store_queue"]: e.throughput for e in study.series("store-queue")}
    spread = study.spread("store-queue")
    return Tested(spread, is_close(spread, 4) and rates[8] >= 0.99 * rates[32], "simulated")


def area(_: Study) -> Tested:
    raise NeedsHardware(
        "Our area is the paper's own size of an engine times their number. It takes a synthesis."
    )
