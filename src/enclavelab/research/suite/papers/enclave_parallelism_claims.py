"""The conclusions of the study of enclave-level parallelism, each judged by our plots."""

from collections.abc import Mapping
from functools import partial
from itertools import takewhile
from statistics import geometric_mean

from enclavelab.research.claims import CLOSE, Conclusion, NeedsHardware, Tested, is_close
from enclavelab.research.suite.papers.lines import APART, LEVEL, Lines, predicted, widest, within
from enclavelab.results.analysis import PaperComparison

CALLINGS = ("exit", "exitless")
OCALLS_A_REQUEST = {"memcached": 2.5, "apache": 60, "nginx": 40}
"""10 million for 4 million requests, and 600,000 and 400,000 for 10,000."""
_NEAR_PEAK = 0.95
_AHEAD = 1.02
_ENGINE = "It rests on skylake's engine_transfer_ns, which was fitted to Port or Shim."
_CLIENTS = (
    "Each client has a thread, as the paper describes. ab has one in all, which would limit every "
    "curve, and then this does not hold."
)


def _slowdowns(plot: Lines) -> list[dict[float, float]]:
    return [plot.ratio("native", calling) for calling in CALLINGS]


def _peak(curve: Mapping[float, float]) -> float:
    """Where scaling ends: the fewest threads that come within 5% of the best."""
    return min(x for x, y in curve.items() if y >= _NEAR_PEAK * max(curve.values()))


def _beyond_cache(paper: PaperComparison) -> Tested:
    both = _slowdowns(Lines(paper, "sizes"))
    least = min(ratio for each in both for ratio in within(each, 8, 32))
    small = widest(ratio for each in both for ratio in within(each, 0, 2))
    return predicted(least, least >= APART and small <= LEVEL)


def _beyond_epc(paper: PaperComparison) -> Tested:
    least = min(each[256] / each[16] for each in _slowdowns(Lines(paper, "sizes")))
    return predicted(least, least >= CLOSE)


def _free(paper: PaperComparison) -> Tested:
    gap = widest(r for each in _slowdowns(Lines(paper, "compute-light")) for r in each.values())
    return predicted(gap, gap <= LEVEL)


def _scales_to_cores(paper: PaperComparison) -> Tested:
    curves = [Lines(paper, "compute-light")[side] for side in ("native", *CALLINGS)]
    least = min(each[4] / each[1] for each in curves)
    further = max(max(each.values()) / each[4] for each in curves)
    return predicted(least, least >= 3 and further <= 4 / 3)


def _exits_widen(paper: PaperComparison) -> Tested:
    slowdown = Lines(paper, "compute-heavy").ratio("native", "exit")
    passed = min(slowdown.values()) > LEVEL and slowdown[1] < slowdown[4] < slowdown[8]
    return predicted(slowdown[8], passed, f"With one thread it is {slowdown[1]:.2f}x.")


def _exitless_matches(paper: PaperComparison) -> Tested:
    slowdown = Lines(paper, "compute-heavy").ratio("native", "exitless")
    last = max(takewhile(lambda threads: slowdown[threads] <= LEVEL, slowdown), default=0)
    return predicted(last, is_close(last, 3))


def _memory_bound(paper: PaperComparison) -> Tested:
    plot = Lines(paper, "memory-light")
    least = min(ratio for each in _slowdowns(plot) for ratio in each.values())
    return predicted(least, least >= APART and widest(plot.ratio(*CALLINGS).values()) <= LEVEL)


def _peaks(
    plot: str, sides: tuple[str, ...], fewest: int, most: int, paper: PaperComparison
) -> Tested:
    peaks = {side: _peak(Lines(paper, plot)[side]) for side in sides}
    furthest = max(peaks.values(), key=lambda peak: abs(peak - (fewest + most) / 2))
    each = ", ".join(f"{side} at {peak:g}" for side, peak in peaks.items())
    note = f"Scaling ends for {each}." if len(set(peaks.values())) > 1 else ""
    return predicted(furthest, fewest <= furthest <= most, note)


def _responders_sleep(paper: PaperComparison) -> Tested:
    least = min(within(Lines(paper, "memory-heavy").ratio(*CALLINGS), 1, 3))
    return predicted(least, least > _AHEAD)


def _memory_levels(paper: PaperComparison) -> Tested:
    gap = widest([geometric_mean(within(Lines(paper, "memory-heavy").ratio(*CALLINGS), 4, 8))])
    return predicted(gap, gap <= APART)


def _one_thread(paper: PaperComparison) -> Tested:
    exits, exitless = (each[1] for each in _slowdowns(Lines(paper, "memcached")))
    return predicted(exitless, exits >= APART and exitless <= LEVEL, f"Exits take {exits:.2f}x.")


def _fallen(paper: PaperComparison) -> Tested:
    lead = Lines(paper, "memcached").ratio("exitless", "exit")
    first = 1 + max(takewhile(lambda threads: lead[threads] > LEVEL, lead), default=0)
    return predicted(first, 3 <= first <= 5 and max(within(lead, 6, 8)) <= 1 / LEVEL)


def _same_peaks(paper: PaperComparison) -> Tested:
    exits, exitless = (max(Lines(paper, "memcached")[each].values()) for each in CALLINGS)
    return predicted(exitless / exits, widest([exitless / exits]) <= APART)


def _transitions(paper: PaperComparison) -> Tested:
    ours = Lines(paper, "ocalls").bars("exit")
    gaps = [ours[name] / OCALLS_A_REQUEST[name] for name in ours]
    note = ", ".join(f"{name} makes {count:.3g}" for name, count in ours.items())
    return predicted(widest(gaps), widest(gaps) <= CLOSE, f"For a request, {note}.")


def _web_slower(paper: PaperComparison) -> Tested:
    both = [each for name in ("apache", "nginx") for each in _slowdowns(Lines(paper, name))]
    least = min(ratio for each in both for ratio in each.values())
    return predicted(least, least > LEVEL)


def _apache_level(paper: PaperComparison) -> Tested:
    gap = widest(Lines(paper, "apache").ratio(*CALLINGS).values())
    return predicted(gap, gap <= APART)


def _web_memory(paper: PaperComparison) -> Tested:
    least = min(Lines(paper, "causes").bars(name)["memory"] for name in ("apache", "nginx"))
    return predicted(least, least > 50)


def _nginx_order(paper: PaperComparison) -> Tested:
    lead = Lines(paper, "nginx").ratio("exitless", "exit")
    late = max(within(lead, 6, 8))
    return predicted(lead[3], lead[3] > LEVEL and late < 1, f"From 6 it is at most {late:.2f}x.")


def _few_and_many(paper: PaperComparison) -> Tested:
    names = ("compute-heavy", "memcached", "apache", "nginx")
    leads = [Lines(paper, name).ratio("exitless", "exit") for name in names]
    count = sum(lead[1] > 1 > lead[8] for lead in leads)
    return predicted(count, count >= 3)


def _misses(_: PaperComparison) -> Tested:
    raise NeedsHardware("It takes counters of instructions and cache misses in a real enclave.")


CONCLUSIONS: list[Conclusion[PaperComparison]] = [
    Conclusion(
        "beyond-cache",
        "A copy is slower in an enclave only once it outgrows the last-level cache.",
        "Figure 1",
        "Both modes are within 1.1x of native up to 2 MiB, and take 1.25x from 8 to 32 MiB.",
        _beyond_cache,
        unit="x",
        fitted=_ENGINE,
    ),
    Conclusion(
        "beyond-epc",
        "Beyond the EPC it is slower still.",
        "Figure 1",
        "The slowdown at 256 MiB is at least 1.5x that at 16 MiB.",
        _beyond_epc,
        unit="x",
    ),
    Conclusion(
        "compute-free",
        "Compute-bound threads that make no syscalls run as fast as the baseline.",
        "Figure 2a",
        "Both modes are within 1.1x of native at every count.",
        _free,
        unit="x",
    ),
    Conclusion(
        "compute-scaling",
        "They scale up to the 4 cores, and gain little from hyper-threads.",
        "Figure 2a",
        "4 threads do at least 3x the work of one, and no count does a third more than 4.",
        _scales_to_cores,
        unit="x",
    ),
    Conclusion(
        "exits-widen",
        "With many syscalls, exits are slower at every count, and the gap grows with threads.",
        "Figure 2b",
        "The slowdown is always over 1.1x, and rises from 1 thread to 4 and to 8.",
        _exits_widen,
        unit="x",
    ),
    Conclusion(
        "exitless-matches",
        "Exitless calls match the baseline up to 3 threads, and then fall behind.",
        "Figure 2b",
        "The last count up to which they are within 1.1x of native is 2 to 4.",
        _exitless_matches,
        paper=3,
        unit="threads",
    ),
    Conclusion(
        "memory-bound",
        "Memory-bound threads are much slower in an enclave, and equally so in both modes.",
        "Figure 2c",
        "At every count both take at least 1.25x, and are within 1.1x of each other.",
        _memory_bound,
        unit="x",
        fitted=_ENGINE,
    ),
    Conclusion(
        "memory-scaling",
        "They scale up to 6 threads, inside an enclave and outside.",
        "Figure 2c",
        "All three curves first come within 5% of their best at 5 to 7 threads.",
        partial(_peaks, "memory-light", ("native", *CALLINGS), 5, 7),
        paper=6,
        unit="threads",
        learnt="Our copy is not the paper's. Ours misses the cache on every line, and one thread "
        "keeps our encryption engine busy. The paper counts at most 0.443 misses in 1,000 "
        "instructions, and even its baseline gains from hyper-threads, so most of its buffer "
        "seems to have stayed in the cache. Our cache holds all of a scan or none. The figure "
        "therefore neither confirms nor refutes the engine's bandwidth.",
    ),
    Conclusion(
        "responders-sleep",
        "For a few memory-bound threads, exitless calls are slower than exits.",
        "Figure 2d",
        "Exits are over 2% ahead at 1, 2 and 3 threads.",
        _responders_sleep,
        unit="x",
        learnt="With one thread the responder does fall asleep, and exits lead. From two, the "
        "encryption engine limits both modes, and hides the wait.",
    ),
    Conclusion(
        "memory-levels",
        "For more memory-bound threads, the two modes are about equal.",
        "Figure 2d",
        "From 4 to 8 threads, their geometric means are within 1.25x.",
        _memory_levels,
        unit="x",
    ),
    Conclusion(
        "memcached-one",
        "With one memcached thread, exits are much slower and exitless calls match the baseline.",
        "Figure 3",
        "Exits take at least 1.25x the native time, and exitless calls at most 1.1x.",
        _one_thread,
        unit="x",
        learnt="Exitless calls remove the transitions, but a hand-over and the library OS still "
        "cost something. The paper's baseline had the library OS too, and ours is native.",
    ),
    Conclusion(
        "memcached-exitless",
        "Without exits, memcached is fastest with 2 threads.",
        "Figure 3",
        "It first comes within 5% of its best at 2 or 3 threads.",
        partial(_peaks, "memcached", ("exitless",), 2, 3),
        paper=2,
        unit="threads",
    ),
    Conclusion(
        "memcached-exit",
        "With exits, memcached scales up to 5 threads.",
        "Figure 3",
        "It first comes within 5% of its best at 4 to 6 threads.",
        partial(_peaks, "memcached", ("exit",), 4, 6),
        paper=5,
        unit="threads",
    ),
    Conclusion(
        "memcached-fallen",
        "Exitless memcached loses its lead at 4 threads, and is well behind from 6.",
        "Figure 3",
        "Its lead is first under 1.1x at 3 to 5 threads, and from 6 exits lead by 1.1x.",
        _fallen,
        paper=4,
        unit="threads",
    ),
    Conclusion(
        "same-peaks",
        "Each at its best number of threads, the two modes serve memcached about equally fast.",
        "Figure 3",
        "The two peaks are within 1.25x.",
        _same_peaks,
        unit="x",
    ),
    Conclusion(
        "transitions",
        "A request takes about 2.5 transitions in memcached, 60 in Apache and 40 in nginx.",
        "Sections V-B and V-C",
        "Each is within 1.5x of the paper's count.",
        _transitions,
        unit="x",
        learnt="memcached agrees. For the web servers we count about a third, with clock reads "
        "as exits. By its source, the Graphene of April 2021 would add only about 5 to nginx's 13. "
        "But the paper's counts are peaks over its sweep, and ours are for 4 threads. Graphene's "
        "example had nginx's workers share one socket, so that a connection could wake every idle "
        "one; ours have a socket each. The paper does not give its configuration.",
    ),
    Conclusion(
        "web-slower",
        "Neither mode lets Apache or nginx match the baseline.",
        "Figure 4",
        "Both take over 1.1x the native time at every count.",
        _web_slower,
        unit="x",
        fitted=_CLIENTS,
    ),
    Conclusion(
        "web-memory",
        "Memory encryption is the web servers' main cost.",
        "Section V-C",
        "It is over half of the time that an enclave with exits adds to each.",
        _web_memory,
        unit="%",
        learnt="Each server's data is smaller than the page sampler can see, so we charge "
        "nothing for it. The paper infers this from cache misses and does not time it, "
        "and its own 40 to 60 transitions would take 200 to 300 µs a request.",
    ),
    Conclusion(
        "apache-scaling",
        "Apache scales only until it has a thread for each of its 2 clients.",
        "Figure 4a",
        "All three curves first come within 5% of their best at 2 threads.",
        partial(_peaks, "apache", ("native", *CALLINGS), 2, 2),
        paper=2,
        unit="threads",
        learnt="No curve gains beyond 2. But where a client takes as long over a request as the "
        "server does, one thread already keeps up with both, and that varies between recordings.",
    ),
    Conclusion(
        "apache-level",
        "For Apache neither mode is clearly better, even with many threads.",
        "Figure 4a",
        "They are within 1.25x at every count.",
        _apache_level,
        unit="x",
        learnt="Transitions are most of what we add to Apache, so exitless calls lead clearly "
        "while one thread serves both clients. The paper's 60 transitions would widen that lead, "
        "unless a request had a far larger cost in both modes. It names memory encryption, "
        "which we cannot see in so small a server.",
    ),
    Conclusion(
        "nginx-scaling",
        "In both modes nginx is fastest with 3 workers.",
        "Figure 4b",
        "Both first come within 5% of their best at 2 to 4 workers.",
        partial(_peaks, "nginx", CALLINGS, 2, 4),
        paper=3,
        unit="threads",
    ),
    Conclusion(
        "nginx-order",
        "Exitless nginx is well ahead with 3 workers, and behind from 6.",
        "Figure 4b",
        "It leads by over 1.1x at 3, and exits lead at 6, 7 and 8.",
        _nginx_order,
        unit="x",
        fitted=_CLIENTS,
        learnt="With 3 workers the two modes are close, since polling slows the clients on the "
        "same cores. The fall from 6 is steadier.",
    ),
    Conclusion(
        "few-and-many",
        "In general exitless calls win with few threads, and exits with many.",
        "Section VI",
        "That is so at 1 and 8 threads for at least 3 of Figures 2b, 3, 4a and 4b.",
        _few_and_many,
        unit="of 4",
    ),
    Conclusion(
        "misses",
        "The web servers miss the last-level cache about ten times as often as memcached.",
        "Sections V-B and V-C",
        "Misses for each instruction are within 1.5x of the paper's.",
        _misses,
    ),
]
