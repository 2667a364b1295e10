"""The tests of SGXGauge's conclusions, on the figures of `sgxgauge_plots`."""

from collections.abc import Callable, Sequence
from math import log

from enclavelab.research.claims import (
    NeedsHardware,
    NoFigure,
    Tested,
    curve_of,
    is_close,
)
from enclavelab.results.analysis import PaperComparison

_Judge = Callable[[PaperComparison], Tested]

BANDWIDTH_LOST = {"plain": (33, 36), "encrypted": (98, 95)}
"""Appendix E's percentages, for reads and for writes."""


def slowdown_of(percent_lost: float) -> float:
    return 100 / (100 - percent_lost)


def _values(paper: PaperComparison, plot: str, name: str) -> list[float]:
    return [value for _, value in curve_of(paper.plots, plot, name).points]


def _at(paper: PaperComparison, plot: str, name: str, place: str) -> float:
    return dict(curve_of(paper.plots, plot, name).points)[place]


def _workloads(paper: PaperComparison, plot: str) -> dict[str, list[float]]:
    curves = [curve for each in paper.plots if each.id == plot for curve in each.curves]
    found = {c.name: [value for _, value in c.points] for c in curves if not c.published}
    if len(found) < 2:
        raise NoFigure("It compares workloads, and they were not run.")
    return found


def _listed(values: Sequence[float]) -> str:
    return ", ".join(f"{value:,.0f}" if value >= 100 else f"{value:.2f}" for value in values)


def _predicted(ours: float, passed: bool, note: str = "") -> Tested:
    return Tested(ours, passed, "predicted", note)


def mean_jumps(name: str, paper: PaperComparison) -> Tested:
    low, medium, high = values = _values(paper, "table-4", name)
    ratio = (medium / low) / (high / medium)
    return _predicted(ratio, ratio > 1, f"Ours are {_listed(values)}.")


def largest_jumps(plot: str, paper: PaperComparison) -> Tested:
    sizes = _workloads(paper, plot).values()
    first, second = (max(each[at + 1] / max(each[at], 1) for each in sizes) for at in (0, 1))
    return _predicted(first, first > second, f"The largest from medium to high is {second:.1f}x.")


def all_close(plot: str, name: str, theirs: Sequence[float], paper: PaperComparison) -> Tested:
    return _all_close(_values(paper, plot, name), theirs)


def _all_close(ours: Sequence[float], theirs: Sequence[float]) -> Tested:
    """Our figure is the last, but all must be close."""
    passed = all(map(is_close, ours, theirs))
    return _predicted(ours[-1], passed, f"Ours are {_listed(ours)}, against {_listed(theirs)}.")


def close(plot: str, name: str, place: str, theirs: float, paper: PaperComparison) -> Tested:
    ours = _at(paper, plot, name, place)
    return _predicted(ours, is_close(ours, theirs))


def libos_near_ported(paper: PaperComparison) -> Tested:
    ratios = _values(paper, "table-4", "LibOS over ported")
    worst = max(ratios, key=lambda ratio: abs(log(ratio)))
    return _predicted(worst, 0.85 <= worst <= 1.15, f"Ours are {_listed(ratios)}.")


def libos_shrinks(paper: PaperComparison) -> Tested:
    low, _, high = _values(paper, "table-4", "LibOS over ported")
    return _predicted(high / low, high < low)


def libos_either_way(paper: PaperComparison) -> Tested:
    ratios = [ratio for each in _workloads(paper, "fig-4").values() for ratio in each]
    least, most = min(ratios), max(ratios)
    return _predicted(least, least < 0.95 and most > 1.05, f"The highest is {most:.2f}x.")


def bfs_is_flat(paper: PaperComparison) -> Tested:
    values = _values(paper, "fig-5a", "bfs")
    return _predicted(max(values) / min(values), max(values) / min(values) < 1.25)


def leads(plot: str, name: str, size: int, paper: PaperComparison) -> Tested:
    ours = _values(paper, plot, name)[size]
    others = max(each[size] for key, each in _workloads(paper, plot).items() if key != name)
    return _predicted(ours / others, ours > others)


def pagerank_hides(paper: PaperComparison) -> Tested:
    low, _, high = _values(paper, "fig-8-ratio", "pagerank")
    return _predicted(high / low, high < low)


def _concurrency(paper: PaperComparison) -> list[float]:
    sides = (_values(paper, "fig-3", name) for name in ("enclave", "vanilla"))
    return [enclave / vanilla for enclave, vanilla in zip(*sides, strict=True)]


def grows_with_connections(paper: PaperComparison) -> Tested:
    ratios = _concurrency(paper)
    return _predicted(ratios[-1] / ratios[0], ratios[-1] >= 1.5 * ratios[0])


def most_latency(paper: PaperComparison) -> Tested:
    most = max(_concurrency(paper))
    return _predicted(most, is_close(most, 7))


def switchless(paper: PaperComparison) -> Tested:
    exits, exitless = _values(paper, "fig-6d", "lighttpd")
    gain = 100 * (1 - exitless / exits)
    return _predicted(gain, is_close(gain, 30))


def plain_files(paper: PaperComparison) -> Tested:
    """So near 1, the share lost is a stricter test than the slowdown."""
    ours = [100 - 100 / slowdown for slowdown in _values(paper, "fig-10", "plain")]
    return _all_close(ours, BANDWIDTH_LOST["plain"])


def encrypted_files(paper: PaperComparison) -> Tested:
    """So near 100%, the share lost would pass any slowdown above 3."""
    theirs = [slowdown_of(lost) for lost in BANDWIDTH_LOST["encrypted"]]
    return all_close("fig-10", "encrypted", theirs, paper)


def encrypted_calls(paper: PaperComparison) -> Tested:
    plain, encrypted = _values(paper, "fig-10d", "OCALLs")
    return _predicted(encrypted / plain, encrypted > 2 * plain)


def instances(paper: PaperComparison) -> Tested:
    alone, *_, most = _values(paper, "instances", "btree")
    return _predicted(most, most > 100 * max(alone, 1), f"One alone has {alone:,.0f}.")


def converges(paper: PaperComparison) -> Tested:
    libos, ported = (_at(paper, "fig-9", name, "run: evictions") for name in ("LibOS", "ported"))
    return _predicted(libos / ported, is_close(libos, ported))


def smaller_enclave(paper: PaperComparison) -> Tested:
    smallest, *_, largest = _values(paper, "enclave-size", "blockchain")
    return _predicted(smallest / largest, smallest > 1.1 * largest)


def hardware(reason: str) -> _Judge:
    def judge(paper: PaperComparison) -> Tested:
        raise NeedsHardware(reason)

    return judge
