"""SGXGauge's conclusions, each tested on the figures of `sgxgauge_plots`."""

from collections.abc import Callable, Sequence
from functools import partial
from math import log

from enclavelab.research.claims import (
    Conclusion,
    NeedsHardware,
    NoFigure,
    Tested,
    curve_of,
    is_close,
)
from enclavelab.results.analysis import PaperComparison

_Judge = Callable[[PaperComparison], Tested]
_WITHIN = "within a factor of 1.5"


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


def _mean_jumps(name: str, paper: PaperComparison) -> Tested:
    low, medium, high = values = _values(paper, "table-4", name)
    ratio = (medium / low) / (high / medium)
    return _predicted(ratio, ratio > 1, f"Ours are {_listed(values)}.")


def _largest_jumps(plot: str, paper: PaperComparison) -> Tested:
    sizes = _workloads(paper, plot).values()
    first, second = (max(each[at + 1] / max(each[at], 1) for each in sizes) for at in (0, 1))
    return _predicted(first, first > second, f"The largest from medium to high is {second:.1f}x.")


def _all_close(plot: str, name: str, theirs: Sequence[float], paper: PaperComparison) -> Tested:
    """Our figure is the last, but all must be close."""
    ours = _values(paper, plot, name)
    passed = all(map(is_close, ours, theirs))
    return _predicted(ours[-1], passed, f"Ours are {_listed(ours)}, against {_listed(theirs)}.")


def _close(plot: str, name: str, place: str, theirs: float, paper: PaperComparison) -> Tested:
    ours = _at(paper, plot, name, place)
    return _predicted(ours, is_close(ours, theirs))


def _libos_near_ported(paper: PaperComparison) -> Tested:
    ratios = _values(paper, "table-4", "LibOS over ported")
    worst = max(ratios, key=lambda ratio: abs(log(ratio)))
    return _predicted(worst, 0.85 <= worst <= 1.15, f"Ours are {_listed(ratios)}.")


def _libos_shrinks(paper: PaperComparison) -> Tested:
    low, _, high = _values(paper, "table-4", "LibOS over ported")
    return _predicted(high / low, high < low)


def _libos_either_way(paper: PaperComparison) -> Tested:
    ratios = [ratio for each in _workloads(paper, "fig-4").values() for ratio in each]
    least, most = min(ratios), max(ratios)
    return _predicted(least, least < 0.95 and most > 1.05, f"The highest is {most:.2f}x.")


def _bfs_is_flat(paper: PaperComparison) -> Tested:
    values = _values(paper, "fig-5a", "bfs")
    return _predicted(max(values) / min(values), max(values) / min(values) < 1.25)


def _leads(plot: str, name: str, size: int, paper: PaperComparison) -> Tested:
    ours = _values(paper, plot, name)[size]
    others = max(each[size] for key, each in _workloads(paper, plot).items() if key != name)
    return _predicted(ours / others, ours > others)


def _pagerank_hides(paper: PaperComparison) -> Tested:
    low, _, high = _values(paper, "fig-8-ratio", "pagerank")
    return _predicted(high / low, high < low)


def _concurrency(paper: PaperComparison) -> list[float]:
    sides = (_values(paper, "fig-3", name) for name in ("enclave", "vanilla"))
    return [enclave / vanilla for enclave, vanilla in zip(*sides, strict=True)]


def _grows_with_connections(paper: PaperComparison) -> Tested:
    ratios = _concurrency(paper)
    return _predicted(ratios[-1] / ratios[0], ratios[-1] >= 1.5 * ratios[0])


def _most_latency(paper: PaperComparison) -> Tested:
    most = max(_concurrency(paper))
    return _predicted(most, is_close(most, 7))


def _switchless(paper: PaperComparison) -> Tested:
    exits, exitless = _values(paper, "fig-6d", "lighttpd")
    gain = 100 * (1 - exitless / exits)
    return _predicted(gain, is_close(gain, 30))


def _encrypted_calls(paper: PaperComparison) -> Tested:
    plain, encrypted = _values(paper, "fig-10d", "OCALLs")
    return _predicted(encrypted / plain, encrypted > 2 * plain)


def _instances(paper: PaperComparison) -> Tested:
    alone, *_, most = _values(paper, "instances", "btree")
    return _predicted(most, most > 100 * max(alone, 1), f"One alone has {alone:,.0f}.")


def _converges(paper: PaperComparison) -> Tested:
    libos, ported = (_at(paper, "fig-9", name, "run: evictions") for name in ("LibOS", "ported"))
    return _predicted(libos / ported, is_close(libos, ported))


def _smaller_enclave(paper: PaperComparison) -> Tested:
    smallest, *_, largest = _values(paper, "enclave-size", "blockchain")
    return _predicted(smallest / largest, smallest > 1.1 * largest)


def _hardware(reason: str) -> _Judge:
    def judge(paper: PaperComparison) -> Tested:
        raise NeedsHardware(reason)

    return judge


_JUMP = "the step from low to medium over that from medium to high is above 1"
_LARGEST = "the largest rise from low to medium exceeds the largest from medium to high"

CONCLUSIONS: list[Conclusion[PaperComparison]] = [
    Conclusion(
        "ported-jump",
        "A port slows down abruptly as its data reaches the EPC's size, and less beyond it",
        "Table 4",
        _JUMP,
        partial(_mean_jumps, "ported over vanilla"),
        1.32,
        "x",
    ),
    Conclusion(
        "libos-jump",
        "So does a program under a library OS",
        "Table 4",
        _JUMP,
        partial(_mean_jumps, "LibOS over vanilla"),
        1.30,
        "x",
    ),
    Conclusion(
        "ported-slowdown",
        "Ports take 2.0, 3.0 and 3.4 times as long",
        "Table 4",
        f"each is {_WITHIN}",
        partial(_all_close, "table-4", "ported over vanilla", (2.0, 3.0, 3.4)),
        3.4,
        "x",
    ),
    Conclusion(
        "libos-slowdown",
        "Programs under a library OS take 2.0, 3.1 and 3.7 times as long",
        "Table 4",
        f"each is {_WITHIN}",
        partial(_all_close, "table-4", "LibOS over vanilla", (2.03, 3.13, 3.7)),
        3.7,
        "x",
    ),
    Conclusion(
        "libos-near-ported",
        "A library OS takes within about 10% of a port's time",
        "Abstract",
        "the mean ratio is 0.85 to 1.15 at every size",
        _libos_near_ported,
        0.9,
        "x",
    ),
    Conclusion(
        "libos-shrinks",
        "What a library OS adds to a port shrinks as the input grows",
        "Section 5.5",
        "the mean ratio at high over that at low is below 1",
        _libos_shrinks,
        0.87,
        "x",
    ),
    Conclusion(
        "libos-either-way",
        "A library OS helps some workloads and harms others",
        "Fig. 4",
        "one ratio to the port is below 0.95, and one above 1.05",
        _libos_either_way,
        unit="x",
    ),
    Conclusion(
        "epc-edge",
        "Crossing the EPC's size multiplies evictions by a hundred",
        "Fig. 2",
        f"the hash join's at high over those at low are {_WITHIN}",
        partial(_close, "fig-2", "evictions", "high", 100),
        100,
        "x",
    ),
    Conclusion(
        "evictions-jump",
        "A port's evictions rise most between low and medium",
        "Fig. 5b",
        _LARGEST,
        partial(_largest_jumps, "fig-5b"),
        75,
        "x",
    ),
    Conclusion(
        "load-backs-jump",
        "So do load-backs under a library OS",
        "Fig. 6c",
        _LARGEST,
        partial(_largest_jumps, "fig-6c"),
        341,
        "x",
    ),
    Conclusion(
        "tlb-jump",
        "So do a port's TLB misses, since each fault flushes the TLB",
        "Section 5.3",
        f"in modelled misses, {_LARGEST}",
        partial(_largest_jumps, "fig-8"),
        79,
        "x",
    ),
    Conclusion(
        "instances",
        "Enclaves that each fit in the EPC page when several run at once",
        "Section 3.2.1",
        "four small B-trees fault over 100 times as often as one",
        _instances,
    ),
    Conclusion(
        "connections",
        "What SGX adds to lighttpd's latency grows with the connections",
        "Fig. 3",
        "the slowdown at 256 is at least 1.5 times that at 1",
        _grows_with_connections,
        unit="x",
    ),
    Conclusion(
        "latency", "It reaches seven times vanilla's", "Fig. 3", _WITHIN, _most_latency, 7, "x"
    ),
    Conclusion(
        "switchless",
        "Calls without exits cut lighttpd's latency by 30%",
        "Fig. 6d",
        _WITHIN,
        _switchless,
        30,
        "%",
    ),
    Conclusion(
        "empty-evictions",
        "An empty program in a 4 GB enclave evicts a million pages",
        "Fig. 6a",
        _WITHIN,
        partial(_close, "fig-6a", "empty program", "evictions", 1e6),
        1e6,
    ),
    Conclusion(
        "empty-load-backs",
        "Only about 700 of them are loaded back",
        "Fig. 6a",
        _WITHIN,
        partial(_close, "fig-6a", "empty program", "load-backs", 700),
        700,
    ),
    Conclusion(
        "empty-ocalls",
        "It makes about a thousand OCALLs",
        "Fig. 6a",
        _WITHIN,
        partial(_close, "fig-6a", "empty program", "OCALLs", 1000),
        1000,
    ),
    Conclusion(
        "smaller-enclave",
        "A smaller enclave makes even a small program up to four times slower",
        "Section 5.4.1",
        "the blockchain is over 10% slower in 256 MiB than in 4 GiB",
        _smaller_enclave,
        4,
        "x",
    ),
    Conclusion(
        "blockchain-tlb",
        "The blockchain's ECALLs multiply TLB misses more than any other port's paging",
        "Appendix B.1",
        "its modelled misses over vanilla's, at high, exceed every other port's",
        partial(_leads, "fig-8-ratio", "blockchain", 2),
        16.4,
        "x",
    ),
    Conclusion(
        "openssl-evictions",
        "The OpenSSL port evicts 389, 433 and 721 thousand pages",
        "Appendix B.2",
        f"each is {_WITHIN}",
        partial(_all_close, "fig-5b", "openssl", (389e3, 433e3, 721e3)),
        721e3,
    ),
    Conclusion(
        "btree-evictions",
        "The B-tree port evicts 79, 116 and 305 thousand pages",
        "Appendix B.3",
        f"each is {_WITHIN}",
        partial(_all_close, "fig-5b", "btree", (79e3, 116e3, 305e3)),
        305e3,
    ),
    Conclusion(
        "hashjoin-faults",
        "The hash join multiplies page faults most",
        "Appendix B.4",
        "its faults for each page used, at high, exceed every other port's",
        partial(_leads, "fig-8-faults", "hashjoin", 2),
        32.9,
        "x",
    ),
    Conclusion(
        "bfs-flat",
        "BFS is hardly affected by the size of its input",
        "Appendix B.5",
        "its three slowdowns are within 25% of each other",
        _bfs_is_flat,
        unit="x",
    ),
    Conclusion(
        "pagerank-tlb",
        "PageRank's own TLB misses hide SGX's as its input grows",
        "Appendix B.6",
        "its modelled misses over vanilla's are fewer at high than at low",
        _pagerank_hides,
        0.35,
        "x",
    ),
    Conclusion(
        "after-start-up",
        "Once it has started, a library OS pages as the port does",
        "Fig. 9",
        f"the B-tree's evictions at high are {_WITHIN} of the port's",
        _converges,
        unit="x",
    ),
    Conclusion(
        "plain-files",
        "A library OS costs file reads 33% and writes 36%",
        "Fig. 10",
        f"each share of bandwidth lost is {_WITHIN}",
        partial(_all_close, "fig-10", "plain", (33, 36)),
        36,
        "%",
    ),
    Conclusion(
        "encrypted-files",
        "Encrypting the file makes that 98% and 95%",
        "Fig. 10",
        f"each share of bandwidth lost is {_WITHIN}",
        partial(_all_close, "fig-10", "encrypted", (98, 95)),
        95,
        "%",
    ),
    Conclusion(
        "encrypted-ocalls",
        "An encrypted file takes far more OCALLs",
        "Fig. 10d",
        "over twice as many as a plain one",
        _encrypted_calls,
        unit="x",
    ),
    Conclusion(
        "eviction-time",
        "An eviction takes 12,000 cycles, 16% more than a load-back, in batches of 16",
        "Appendix A",
        "timed by probes in the driver",
        _hardware("The price of a fault and the size of a batch are inputs of the model."),
        12_000,
        "cycles",
    ),
    Conclusion(
        "counters",
        "Page-walk cycles, stalls and cache misses rise with the TLB misses",
        "Table 4",
        "counted by hardware",
        _hardware("The model has no cycles of page walks or stalls."),
    ),
    Conclusion(
        "switchless-tlb",
        "Calls without exits avoid 60% of lighttpd's TLB misses",
        "Section 5.6",
        "counted by hardware",
        _hardware("The recorder cannot see the misses that so small a program has natively."),
        60,
        "%",
    ),
    Conclusion(
        "what-explains",
        "Paging and TLB counters explain run time best",
        "Table 5",
        "a regression on hardware counters",
        _hardware("A regression on modelled counts would only give back the model's prices."),
    ),
]
