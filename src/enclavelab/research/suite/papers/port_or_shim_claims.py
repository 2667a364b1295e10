"""The conclusions of Port or Shim, each judged by our plots."""

from functools import partial
from itertools import takewhile

from enclavelab.research.claims import (
    CLOSE,
    Conclusion,
    NeedsHardware,
    Tested,
    is_close,
)
from enclavelab.research.suite.papers.lines import APART, LEVEL, Lines, predicted, widest, within
from enclavelab.results.analysis import PaperComparison

BANDWIDTHS = ("read", "write", "read-write", "bzero", "copy", "bcopy")
_RATE, _FIRST_TIE, _SECOND_TIE, _EDGE_MIB = 110_000, 2_100_000, 4_000_000, 6
_FITTED = "skylake's engine_transfer_ns was chosen to give this paper's first tie."
_NO_EXIT = (
    "Graphene's source of 2020 answers /dev/zero, /dev/null, stat and fstat without an exit, "
    "although the paper says that they left. It walked its list of mappings to check each "
    "pointer, which getppid alone does not have; we price that check as it is today."
)


def _same_bandwidth(paper: PaperComparison) -> Tested:
    plots = [Lines(paper, name) for name in BANDWIDTHS]
    gap = widest(ratio for plot in plots for ratio in plot.ratio("port", "shim").values())
    return predicted(gap, gap <= LEVEL)


def _rand(paper: PaperComparison) -> dict[str, dict[str, float]]:
    return {side: Lines(paper, "rand").bars(side) for side in ("native", "port", "shim")}


def _slow_rand(paper: PaperComparison) -> Tested:
    times = _rand(paper)
    native = times.pop("native")
    least = min(side[name] / native[name] for side in times.values() for name in native)
    return predicted(least, least >= APART)


def _slow_drand(paper: PaperComparison) -> Tested:
    gaps = {side: each["drand48"] / each["lrand48"] for side, each in _rand(paper).items()}
    return predicted(gaps["port"], gaps["port"] > LEVEL and widest([gaps["shim"]]) <= LEVEL)


def _shim_over_port(paper: PaperComparison) -> dict[str, float]:
    port, shim = (Lines(paper, "syscalls").bars(side) for side in ("port", "shim of 2020"))
    return {name: shim[name] / port[name] for name in port}


def _same_syscalls(paper: PaperComparison) -> Tested:
    ratios = _shim_over_port(paper)
    gap = widest(ratios[name] for name in ("read", "write", "fstat", "open-close"))
    return predicted(gap, gap <= CLOSE)


def _getppid(paper: PaperComparison) -> Tested:
    ratio = _shim_over_port(paper)["getppid"]
    return predicted(1 / ratio, ratio <= 1 / APART)


def _stat(paper: PaperComparison) -> Tested:
    ratio = _shim_over_port(paper)["stat"]
    return predicted(ratio, ratio > LEVEL)


def _same_scans(paper: PaperComparison) -> Tested:
    plot = Lines(paper, "buffers")
    ratios = (plot.ratio(f"port, {each}", f"shim, {each}") for each in ("read", "read-write"))
    gap = widest(ratio for each in ratios for ratio in each.values())
    return predicted(gap, gap <= LEVEL)


def _dear_writes(paper: PaperComparison) -> Tested:
    plot = Lines(paper, "buffers")
    reads, writes = (
        sum(within(plot[f"port, {each}"], 20, 80)) - sum(within(plot[f"native, {each}"], 20, 80))
        for each in ("read", "read-write")
    )
    return predicted(writes / reads, writes >= CLOSE * reads)


def _edge(paper: PaperComparison) -> Tested:
    slowdown = Lines(paper, "buffers").ratio("port, read", "native, read")
    last = max(takewhile(lambda size: slowdown[size] <= LEVEL, slowdown), default=0)
    return predicted(last, is_close(last, _EDGE_MIB))


def _scans_pay(paper: PaperComparison) -> Tested:
    least = min(within(Lines(paper, "buffers").ratio("port, read", "native, read"), 20, 80))
    return predicted(least, least >= APART)


def _split(paper: PaperComparison) -> Tested:
    plot = Lines(paper, "split")
    *small, large = (
        plot[f"port, {size}"][100] / plot[f"port, {size}"][0]
        for size in ("512 KiB", "1 MiB", "75 MiB")
    )
    return predicted(large, widest(small) <= LEVEL and large >= APART)


def _ecalls_dominate(paper: PaperComparison) -> Tested:
    times = Lines(paper, "ecalls")["port"].values()
    memory = max(Lines(paper, "read").ratio("native", "port").values())
    return predicted(max(times) / min(times), max(times) / min(times) >= 10 * memory)


def _ecall(_: PaperComparison) -> Tested:
    raise NeedsHardware("skylake's ecall_ns is this figure, so the model can only repeat it.")


def _port_can_win(paper: PaperComparison) -> Tested:
    lead = Lines(paper, "combined-1000").ratio("shim", "port")
    few, many = lead[min(lead)], lead[max(lead)]
    return predicted(few, few >= APART and many < 1)


def _tie(loops: int, published: int, paper: PaperComparison) -> Tested:
    ecalls = Lines(paper, "ties")["tie"][loops]
    return predicted(ecalls, is_close(ecalls, published))


def _rate(paper: PaperComparison) -> Tested:
    rates = Lines(paper, "rates")["tie"].values()
    furthest = max(rates, key=lambda rate: widest([rate / _RATE]))
    return predicted(furthest, widest([furthest / _RATE]) <= APART)


CONCLUSIONS: list[Conclusion[PaperComparison]] = [
    Conclusion(
        "same-bandwidth",
        "With the whole program inside, a port and a shim have the same memory bandwidth.",
        "Figures 1 to 6",
        "They are within 1.1x in all six tests, at every size.",
        _same_bandwidth,
        unit="x",
    ),
    Conclusion(
        "slow-rand",
        "Drawing random numbers is much slower in an enclave, ported or shimmed.",
        "Figure 7",
        "Both generators take at least 1.25x their native time, in both.",
        _slow_rand,
        unit="x",
        learnt="The loop stays in the cache and makes no calls, so the encryption engine plays "
        "no part. That leaves disabled store bypass, whose cost depends on the processor, "
        "and we can measure it only on this one.",
    ),
    Conclusion(
        "slow-drand48",
        "drand48 is slower than lrand48 in the port, but not in the shim.",
        "Figure 7",
        "It takes over 1.1x as long in the port, and is within 1.1x in the shim.",
        _slow_drand,
        paper=1.3,
        unit="x",
        learnt="Our port and shim run the same code, so nothing in the model can set them apart. "
        "The paper does not say which code its port used for these.",
    ),
    Conclusion(
        "same-syscalls",
        "Most syscalls cost about the same in a port and a shim.",
        "Figure 8",
        "read, write, fstat, and open with close are each within 1.5x.",
        _same_syscalls,
        unit="x",
        learnt=_NO_EXIT,
    ),
    Conclusion(
        "getppid",
        "getppid is faster in the shim, whose library OS answers it.",
        "Figure 8",
        "The port takes at least 1.25x as long.",
        _getppid,
        unit="x",
    ),
    Conclusion(
        "stat",
        "stat is slower in the shim than in the port.",
        "Figure 8",
        "The shim takes over 1.1x as long.",
        _stat,
        unit="x",
        learnt=_NO_EXIT,
    ),
    Conclusion(
        "same-scans",
        "A port and a shim scan a buffer equally fast, whatever its size.",
        "Figure 9",
        "They are within 1.1x at every size, with writes and without.",
        _same_scans,
        unit="x",
    ),
    Conclusion(
        "dear-writes",
        "An enclave slows writes much more than reads.",
        "Figure 9",
        "From 20 to 80 MiB, it adds at least 1.5x as much time when the loop also writes.",
        _dear_writes,
        unit="x",
    ),
    Conclusion(
        "cache-edge",
        "An enclave costs almost nothing until its data outgrows the last-level cache.",
        "Figure 9",
        "The last size up to which it stays within 1.1x of native is 4 to 9 MiB.",
        _edge,
        paper=_EDGE_MIB,
        unit="MB",
    ),
    Conclusion(
        "scans-pay",
        "Between the cache and the EPC, even sequential reads are slower than native.",
        "Figure 9",
        "From 20 to 80 MiB they take at least 1.25x as long.",
        _scans_pay,
        unit="x",
        fitted=_FITTED,
    ),
    Conclusion(
        "split",
        "Keeping reads outside helps only if the buffer is larger than the cache.",
        "Figure 10",
        "All inside over all outside is within 1.1x up to 1 MiB, and at least 1.25x at 75 MiB.",
        _split,
        unit="x",
        fitted=_FITTED,
    ),
    Conclusion(
        "ecalls-dominate",
        "The number of ECALLs can matter far more than memory encryption.",
        "Figure 11",
        "The slowest point over the fastest is at least ten times Figure 1's worst slowdown.",
        _ecalls_dominate,
        paper=10_000,
        unit="x",
    ),
    Conclusion(
        "ecall",
        "Ten million ECALLs take almost a minute.",
        "Figure 11",
        "One takes within 1.5x of the paper's time.",
        _ecall,
        paper=5.4,
        unit="us",
    ),
    Conclusion(
        "port-can-win",
        "A port wins if its data fits the cache, most work stays outside, and ECALLs are few.",
        "Figure 12a",
        "The shim takes at least 1.25x as long with the fewest ECALLs, and wins with the most.",
        _port_can_win,
        unit="x",
        fitted=_FITTED,
    ),
    Conclusion(
        "first-tie",
        "With 1,000 loops outside, the two tie at about 2.1 million ECALLs.",
        "Figure 12a",
        "The tie is within 1.5x of that.",
        partial(_tie, 1000, _FIRST_TIE),
        paper=_FIRST_TIE,
        fitted=_FITTED,
    ),
    Conclusion(
        "second-tie",
        "Twice the work outside moves the tie to about 4 million ECALLs.",
        "Figure 12b",
        "The tie is within 1.5x of that.",
        partial(_tie, 2000, _SECOND_TIE),
        paper=_SECOND_TIE,
        fitted=_FITTED,
    ),
    Conclusion(
        "rate",
        "From 1,000 to 7,000 loops, the tie stays near 110,000 ECALLs a second.",
        "Section IV-C",
        "All seven rates are within 1.25x of that.",
        _rate,
        paper=_RATE,
        fitted=_FITTED,
    ),
]
