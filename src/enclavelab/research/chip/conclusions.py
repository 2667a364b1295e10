"""What the SSE paper concludes from its simulator. `bench --paper sse` has the rest."""

from enclavelab.research.chip import judges
from enclavelab.research.chip.judges import ahead, barely_matters, sized, thrashing
from enclavelab.research.chip.study import DATABASE, SEV, SGX, Study
from enclavelab.research.claims import Conclusion

_BOTH = "Sections VII-B, VII-C"
_RIVALS = ("ex-b", "ex-l")
_SIZED = "The part above 1 is within a factor of 1.5 of the paper's"
_SMALL = f"Throughput spreads by at most {judges.SMALL_PERCENT}%."
_SEV = (
    "With three calls a request, the timer alone cannot slow Server SEV as much as in the paper, "
    "whose EX-L also misses the L2 three times as often."
)
_SLOW_CLOCK = (
    "At 250 MHz, Linux's 22,000 instructions for a page take about as long as all of EX-L's "
    "waiting, and the engine fetches every line of them across the mesh."
)

CONCLUSIONS: list[Conclusion[Study]] = [
    Conclusion(
        "exits-cost",
        "An exit for each call makes a full chip 1.5 to 2.8 times slower.",
        _BOTH,
        f"{_SIZED} slowdowns of 2.3, 1.5 and 2.8.",
        sized("bl", "ex-b", {SGX: 2.3, SEV: 1.5, DATABASE: 2.8}),
        2.3,
        "x",
        learnt="Linux's two calls alone take longer than the paper's whole database query.",
    ),
    Conclusion(
        "exitless-saturates",
        "EX-L beats exits while cores are spare, and stops scaling when threads outnumber them.",
        "Figure 10",
        "It is ahead at the fewest workers, and the last doubling scales it under 0.9 times as "
        "well as the baseline, on every workload.",
        judges.exitless_saturates,
        unit="x",
    ),
    Conclusion(
        "exitless-cost",
        "On a full chip EX-L is 1.5 to 1.9 times slower than no enclave.",
        _BOTH,
        f"{_SIZED} slowdowns of 1.9, 1.5 and 1.9.",
        sized("bl", "ex-l", {SGX: 1.9, SEV: 1.5, DATABASE: 1.9}),
        1.9,
        "x",
        learnt=_SEV,
    ),
    Conclusion(
        "polling",
        "Polling is the main cause of EX-L's loss.",
        "Figure 12",
        "Time spent polling is over half of the net time lost, on every workload.",
        judges.polling_dominates,
        unit="%",
    ),
    Conclusion(
        "free-switches",
        "Free context switches would not bring EX-L near the baseline.",
        "Section VII-B",
        f"{_SIZED} slowdowns of 1.7 and 1.4.",
        sized("bl", "free-switches", {SGX: 1.7, SEV: 1.4}),
        1.7,
        "x",
        learnt=_SEV,
    ),
    Conclusion(
        "thrashing-l1",
        "A worker and a responder on one core thrash its L1 data cache.",
        "Section VII-B",
        "Misses rise by over a tenth, to within a factor of 1.5 of 1.4 and 2 times the baseline's.",
        thrashing("l1d", {SGX: 1.4, SEV: 2}),
        1.4,
        "x",
        learnt="Linux's own data already overflows the baseline's L1.",
    ),
    Conclusion(
        "thrashing-l2",
        "EX-L also triples the misses of the L2.",
        "Section VII-B",
        "They are within a factor of 1.5 of 3.7 and 3 times the baseline's.",
        thrashing("l2", {SGX: 3.7, SEV: 3}),
        3.7,
        "x",
        learnt="A responder adds one buffer to a tile whose L2 is under half full. "
        "Even with pages that fill it, EX-L misses no more than SSE-ONCPU, "
        "which has the same data.",
    ),
    Conclusion(
        "software-1-1",
        "Giving half of the cores to responders is worse for the server than EX-B or EX-L.",
        "Section VII-B",
        "Its throughput is below both, with either boundary.",
        ahead("sse-software-1-1", _RIVALS, {SGX: False, SEV: False}),
        unit="x",
    ),
    Conclusion(
        "software-3-1",
        "A responder core for three workers beats EX-B and EX-L, unless few calls cross.",
        _BOTH,
        "Its throughput is above both on Server SGX and Database, and below both on Server SEV.",
        ahead("sse-software-3-1", _RIVALS, {SGX: True, DATABASE: True, SEV: False}),
        unit="x",
        learnt="Three workers saturate a responder that runs Linux's syscalls. "
        "With a quarter to a half of those, 3-1 beats both rivals and 7-1 "
        "on Server SGX and Database.",
    ),
    Conclusion(
        "software-7-1",
        "Seven workers queue for one responder, so 3-1 beats 7-1 though it has fewer workers.",
        _BOTH,
        "3-1 has the higher throughput on Server SGX and Database.",
        ahead("sse-software-3-1", ["sse-software-7-1"], {SGX: True, DATABASE: True}),
        unit="x",
    ),
    Conclusion(
        "engines-scale",
        "With engines, throughput scales like the baseline's until the chip is full.",
        "Abstract, Figure 10",
        "The last doubling scales both kinds at least 0.9 times as well, on every workload.",
        judges.engines_scale,
        unit="x",
    ),
    Conclusion(
        "ranking",
        "The order is no enclave, SSE-ONCPU, SSE-OFFCPU, EX-L.",
        "Figure 10",
        "The least ratio of one's throughput to the next's is above 1, on every workload.",
        judges.ranking,
        unit="x",
        learnt=_SLOW_CLOCK,
    ),
    Conclusion(
        "oncpu-gain",
        "SSE-ONCPU is 40 to 68% faster than EX-L.",
        "Sections VII-B, VII-C, VIII",
        f"{_SIZED} ratios of 1.68, 1.40 and 1.47.",
        sized("sse-oncpu", "ex-l", {SGX: 1.681, SEV: 1.398, DATABASE: 1.468}),
        1.681,
        "x",
        learnt=_SEV,
    ),
    Conclusion(
        "near-baseline",
        "At its best, SSE-ONCPU comes within 5% of no enclave.",
        "Section VIII",
        "Its least loss over the workloads is at most 1.5 times that.",
        judges.near_baseline,
        5,
        "%",
        fitted="l2.private_local, which keeps a worker's data in its tile, was chosen for this.",
    ),
    Conclusion(
        "sharing",
        "Moving each call's data between a core and its engine multiplies sharing misses.",
        "Section VII-B",
        "They are over 5 times the baseline's on both servers, and more where more calls cross.",
        judges.sharing,
        unit="misses a request",
    ),
    Conclusion(
        "database-trails",
        "SSE-ONCPU loses most on the database, where every call moves 2 KB.",
        "Section VII-C",
        f"Its slowdown is highest there. {_SIZED}.",
        judges.database_trails,
        1.313,
        "x",
        learnt="With Linux's syscalls, copying 2 KB is a small part of a query.",
    ),
    Conclusion(
        "smaller-l2",
        "Paying for engines with an eighth of the L2 (NHP) multiplies its misses; HP adds none.",
        "Section VII-B",
        "NHP's are within a factor of 1.5 of 3.3 and 1.9 times the baseline's, and HP's under 1.1.",
        judges.smaller_l2,
        3.3,
        "x",
        learnt="A tile's data fits in either size. With pages of 52 KB, which nearly fill a slice, "
        "NHP does miss 3 times as often and HP does not.",
    ),
    Conclusion(
        "offcpu-gain",
        "SSE-OFFCPU serves pages 25 to 42% faster than EX-L.",
        "Section VII-B",
        f"{_SIZED} ratios of 1.42 and 1.25.",
        sized("sse-offcpu", "ex-l", {SGX: 1.418, SEV: 1.25}),
        1.418,
        "x",
        learnt=_SLOW_CLOCK,
    ),
    Conclusion(
        "offcpu-syscalls",
        "A slower, more distant engine takes about half as long again over syscalls.",
        "Section VII-B",
        f"{_SIZED} ratios of 1.54 and 1.39.",
        judges.slower_syscalls,
        1.536,
        "x",
        learnt="Our on-chip engine finds its data in its own tile. "
        "If that is spread over all slices, both engines wait for the mesh, "
        "and the ratio is near the paper's.",
    ),
    Conclusion(
        "engine-l1",
        "An engine needs no more than 1 KB in each L1 cache.",
        "Figure 9",
        f"From 1 to 32 KB: {_SMALL}",
        barely_matters("l1"),
        2.7,
        "%",
        learnt="Linux's calls use 72 KB of code and 23 KB of data for a page, "
        "and reuse them for the next.",
    ),
    Conclusion(
        "engine-in-order",
        "An engine needs no out-of-order execution.",
        "Section VII-A",
        f"From 1 to 192 entries: {_SMALL}",
        barely_matters("reorder-buffer"),
        0.7,
        "%",
        learnt="A reorder buffer lets our engine overlap the misses of a copy. "
        "The paper's seems not to.",
    ),
    Conclusion(
        "engine-store-queue",
        "A store queue of one entry costs an engine a little, and eight are enough.",
        "Section VII-A",
        "The spread is within a factor of 1.5 of the paper's, and 8 are within 1% of 32.",
        judges.store_queue,
        4,
        "%",
        learnt="A copy stores a whole line at once, so the queue seldom fills. "
        "With words of 8 bytes the spread is 2%.",
    ),
    Conclusion(
        "area",
        "64 engines fit in an FPGA of 2 million logic elements.",
        "Table II",
        "Their logic elements are fewer.",
        judges.area,
        1_728_000,
    ),
]
