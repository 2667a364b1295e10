"""What the SSE paper concludes from real programs. `simulate --paper` has the rest."""

from collections.abc import Iterator
from statistics import fmean

from enclavelab.research.claims import (
    CLOSE,
    Conclusion,
    NeedsHardware,
    NoFigure,
    Tested,
    curve_of,
)
from enclavelab.results.analysis import PaperComparison

CORES = 8
"""Of the paper's SGX machine. Its client takes one."""
OVERLOADED = 6
"""The servers at which the paper shows exitless calls overloading it."""
_FITTING = (CORES - 1) // 2
_STANDS_FOR = {
    "sse-server": ("lighttpd", "nginx", "apache"),
    "sse-database": ("memcached", "redis"),
}


def _by_server(paper: PaperComparison, plot: str) -> dict[str, float]:
    return {str(name): value for name, value in curve_of(paper.plots, plot, "servers").points}


def _pairs(paper: PaperComparison, plot: str) -> Iterator[tuple[float, list[float]]]:
    """Each benchmark's figure, and those of the real servers that it stands for."""
    found = _by_server(paper, plot)
    for benchmark, names in _STANDS_FOR.items():
        real = [found[name] for name in names if name in found]
        if not real or benchmark not in found:
            raise NoFigure(f"It needs runs of {benchmark} and of {' or '.join(names)}.")
        yield found[benchmark], real


def _interactive(paper: PaperComparison) -> Tested:
    least = min(rate for _, real in _pairs(paper, "syscall-rates") for rate in real)
    return Tested(least, least >= 100_000 / CLOSE, "native")


def _same_rates(paper: PaperComparison) -> Tested:
    pairs = _pairs(paper, "syscall-rates")
    furthest = max(max(ours / max(real), min(real) / ours, 1) for ours, real in pairs)
    return Tested(furthest, furthest <= CLOSE, "native")


def _same_shares(paper: PaperComparison) -> Tested:
    furthest = max(abs(ours - fmean(real)) for ours, real in _pairs(paper, "syscall-shares"))
    return Tested(furthest, furthest <= 15, "native")


def _hypercalls(_: PaperComparison) -> Tested:
    raise NeedsHardware("Only the host of a virtual machine can count its exits.")


def _rates(paper: PaperComparison, design: str) -> dict[int, float]:
    return {int(x): rate for x, rate in curve_of(paper.plots, "lighttpd", design).points}


def _exitless_wins(paper: PaperComparison) -> Tested:
    exitless, exits = _rates(paper, "EX-L"), _rates(paper, "EX-B")
    least = min(exitless[servers] / exits[servers] for servers in range(1, _FITTING + 1))
    return Tested(least, least > 1.1, "predicted")


def _exitless_scales(paper: PaperComparison) -> Tested:
    rates = _rates(paper, "EX-L")
    gain = rates[_FITTING] / rates[1]
    return Tested(gain, gain >= CLOSE, "predicted")


def _exitless_falls(paper: PaperComparison) -> Tested:
    rates = _rates(paper, "EX-L")
    left = rates[OVERLOADED] / max(rates[servers] for servers in range(1, OVERLOADED))
    return Tested(left, left < 0.9, "predicted")


def _exitless_loses(paper: PaperComparison) -> Tested:
    exitless, exits = _rates(paper, "EX-L"), _rates(paper, "EX-B")
    least = min(exitless[servers] / exits[servers] for servers in exits if servers > _FITTING)
    return Tested(least, least < 1, "predicted")


CONCLUSIONS: list[Conclusion[PaperComparison]] = [
    Conclusion(
        "interactive",
        "Real servers make a hundred thousand syscalls or more a second on each core.",
        "Sections I, V",
        "The least rate of a real server is at most a factor of 1.5 below that.",
        _interactive,
        unit="a second",
    ),
    Conclusion(
        "hypercalls",
        "In a virtual machine they also make tens of thousands of hypercalls.",
        "Section I, Figure 7",
        "The rate on each core is within a factor of 1.5 of the paper's.",
        _hypercalls,
        56_024,
        "a second",
    ),
    Conclusion(
        "benchmark-rates",
        "The Server and Database benchmarks make syscalls about as often as real servers.",
        "Figure 7",
        "Each is within a factor of 1.5 of the range of those that it stands for.",
        _same_rates,
        unit="x",
    ),
    Conclusion(
        "benchmark-shares",
        "They also spend about the same share of their time in syscalls.",
        "Figure 8",
        "Each is within 15 points of the mean of those that it stands for.",
        _same_shares,
        unit="points",
    ),
    Conclusion(
        "exitless-wins",
        "While every thread has a core, exitless calls make lighttpd faster than exits do.",
        "Section II-C, Figure 3",
        f"With 1 to {_FITTING} servers, its throughput is over 1.1 times that with exits.",
        _exitless_wins,
        unit="x",
    ),
    Conclusion(
        "exitless-scales",
        "Until then, exitless lighttpd gains from more servers.",
        "Figure 3",
        f"{_FITTING} servers give at least 1.5 times the throughput of one.",
        _exitless_scales,
        unit="x",
    ),
    Conclusion(
        "exitless-falls",
        "Once servers, responders and the client outnumber the cores, its throughput falls.",
        "Figure 3",
        f"With {OVERLOADED} servers it is under 0.9 times the best with fewer.",
        _exitless_falls,
        unit="x",
    ),
    Conclusion(
        "exitless-loses",
        "On an overloaded machine, exitless calls can be slower than exits.",
        "Section III",
        f"At some number of servers from {_FITTING + 1} to {CORES}, they are.",
        _exitless_loses,
        unit="x",
    ),
]
