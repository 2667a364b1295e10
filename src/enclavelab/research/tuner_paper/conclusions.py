"""SGXTuner's conclusions, from its sections 1, 7 and 9, each with a test."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from statistics import StatisticsError, correlation, fmean, median

from enclavelab.measure.entries import weakest_basis
from enclavelab.research.claims import CLOSE, Conclusion, NoFigure, Tested, is_close
from enclavelab.research.tuner_paper.published import ANNEALERS, PROGRAMS, paper_gain
from enclavelab.results.contest import Found, Tuned

Evidence = Mapping[str, Tuned]
THREADED = ("memcached", "Apache")

_FLAT = (
    "The replay spaces a request's calls evenly. If that gap is within the expert's sspins, one "
    "polling thread takes every call, and redis has nothing to gain. If not, both sides keep "
    "falling asleep, and it gains far too much. Which it is depends on the recording."
)
_SIZE = (
    "Our recordings spend most of a request in the host's calls, so the expert's four enclave "
    "threads are often idle, and slow the syscall threads on their cores. memcached gains by "
    "having fewer. What Apache gains depends on the recording."
)
_RANDOM = (
    "The paper drew one configuration and does not say which. Ours is the median one, whose loss "
    "comes from enclave threads that poll with nothing to do, and for redis from too few sspins."
)


def _of(evidence: Evidence, programs: Iterable[str] = PROGRAMS) -> list[Tuned]:
    if not set(programs := list(programs)) <= evidence.keys():
        raise NoFigure("Not every program that they speak of was tuned over the paper's space.")
    return [evidence[name] for name in programs]


def _tested(tuned: Sequence[Tuned], ours: float, passed: bool, note: str = "") -> Tested:
    return Tested(ours, passed, weakest_basis(each.basis for each in tuned), note)


def _search(tuned: Tuned, strategy: str) -> Found:
    for each in tuned.searches:
        if each.strategy == strategy:
            return each
    raise NoFigure("Not all four annealers were run.")


def _annealed(tuned: Iterable[Tuned]) -> list[Found]:
    return [_search(each, strategy) for each in tuned for strategy in ANNEALERS]


def _percent(ratio: float) -> float:
    return 100 * (ratio - 1)


def gain_of(tuned: Tuned, origin: str) -> float:
    """The best winner's, in percent."""
    if origin == "expert":
        return _percent(max(each.gain for each in _annealed([tuned])))
    if tuned.random_gain is None:
        raise NoFigure("No random start was run.")
    return _percent(tuned.random_gain)


def _gain(origin: str, program: str, evidence: Evidence) -> Tested:
    tuned = _of(evidence, [program])
    ours = gain_of(tuned[0], origin)
    return _tested(tuned, ours, is_close(ours, paper_gain(origin, program)))


def _gains() -> Iterator[Conclusion[Evidence]]:
    for origin, start in ("expert", "the expert's settings"), ("random", "random settings"):
        for program in PROGRAMS:
            paper = paper_gain(origin, program)
            yield Conclusion(
                f"{origin}-gain-{program.lower()}",
                f"Tuning gives {program} about {paper:.0f}% more throughput than {start}.",
                "Section 7.3",
                f"The best annealer's gain is within a factor of {CLOSE} of the paper's.",
                partial(_gain, origin, program),
                paper,
                "%",
                learnt=_RANDOM if origin == "random" else _SIZE if program in THREADED else _FLAT,
            )


def _expertise_helps(evidence: Evidence) -> Tested:
    tuned = _of(evidence)
    least = min(gain_of(each, "random") - gain_of(each, "expert") for each in tuned)
    return _tested(tuned, least, least > 0)


def _one_thread_gains_least(evidence: Evidence) -> Tested:
    tuned = _of(evidence, ["redis", *THREADED])
    redis, *others = (gain_of(each, "expert") for each in tuned)
    return _tested(tuned, min(others) - redis, min(others) - redis > 1)


def _latency_gain(search: Found) -> float:
    if search.latency_gain is None:
        raise NoFigure("No latency was taken.")
    return search.latency_gain


def _always_better(evidence: Evidence) -> Tested:
    searches = _annealed(tuned := _of(evidence))
    least = _percent(min(min(each.gain, _latency_gain(each)) for each in searches))
    return _tested(tuned, least, least > 0)


def _latency_gains_more(evidence: Evidence) -> Tested:
    best = max(_annealed(tuned := _of(evidence, ["Apache"])), key=lambda each: each.gain)
    fall = 100 * (1 - 1 / _latency_gain(best))
    return _tested(tuned, fall, fall > max(_percent(best.gain), 0))


def _rounds(tuned: Sequence[Tuned], strategy: str) -> int:
    rounds = [_search(each, strategy).rounds for each in tuned]
    if None in rounds:
        raise NoFigure("The searches were not timed on three nodes.")
    return sum(filter(None, rounds))


def _time_over(slow: str, fast: str, passes: Callable[[float], bool], evidence: Evidence) -> Tested:
    tuned = _of(evidence, THREADED)
    ratio = _rounds(tuned, slow) / _rounds(tuned, fast)
    return _tested(tuned, ratio, passes(ratio))


def _spisa_trades_best(evidence: Evidence) -> Tested:
    tuned = _of(evidence)
    gains = {name: fmean(_search(each, name).gain for each in tuned) for name in ANNEALERS}
    rounds = {name: _rounds(tuned, name) for name in ANNEALERS}
    better = [n for n in ANNEALERS if gains[n] > gains["spisa"] and rounds[n] <= rounds["spisa"]]
    return _tested(tuned, len(better), not better, f"It is {better[0]}." if better else "")


def _settles(evidence: Evidence) -> Tested:
    tuned = _of(evidence, THREADED)
    paths = [each.held for each in _annealed(tuned)]
    if min(map(len, paths)) < 3:
        raise NoFigure("The annealers' states were not kept.")
    risen = sum(fmean(path[len(path) // 3 :]) > fmean(path[: len(path) // 3]) for path in paths)
    return _tested(tuned, risen, risen == len(paths))


def _annealers_agree(evidence: Evidence) -> Tested:
    tuned = _of(evidence)
    gains = [[search.gain for search in _annealed([each])] for each in tuned]
    spread = _percent(max(max(each) / min(each) for each in gains))
    return _tested(tuned, spread, spread <= CLOSE * 5.55)


def _optima(tuned: Iterable[Tuned], parameter: str) -> list[float]:
    return [float(each.winner[parameter]) for each in _annealed(tuned)]


def _optimum(
    programs: Sequence[str], parameter: str, low: float, high: float, evidence: Evidence
) -> Tested:
    tuned = _of(evidence, programs)
    medians = [median(_optima([each], parameter)) for each in tuned]
    return _tested(tuned, fmean(medians), all(low <= each <= high for each in medians))


def _if_redis_gains(judge: Callable[[Evidence], Tested], evidence: Evidence) -> Tested:
    """Winners that gain nothing have their values by chance, which must not pass a test."""
    tested = judge(evidence)
    return tested._replace(passed=tested.passed and gain_of(evidence["redis"], "expert") > 0)


def _one_thread_waits_longer(evidence: Evidence) -> Tested:
    redis, *others = tuned = _of(evidence, ["redis", *THREADED])
    least = min(
        fmean(_optima([redis], p)) / fmean(_optima(others, p)) for p in ("espins", "esleep")
    )
    return _tested(tuned, least, least > 1)


def _spins_offset_sleeps(evidence: Evidence) -> Tested:
    tuned = _of(evidence, THREADED)
    try:
        ours = correlation(_optima(tuned, "sspins"), _optima(tuned, "ssleep"))
    except StatisticsError:
        return _tested(tuned, 0, False, "One of them is the same in every winner.")
    return _tested(tuned, ours, ours <= -0.4)


def _weight(tuned: Tuned, *parameters: str) -> float:
    if not tuned.weights:
        raise NoFigure("The trials were too few or too noisy to give weights.")
    return 100 * sum(tuned.weights.get(name, 0) for name in parameters)


def _heaviest(program: str, parameter: str, evidence: Evidence) -> Tested:
    (tuned,) = _of(evidence, [program])
    first = max(tuned.weights, key=tuned.weights.__getitem__, default="none")
    note = "" if first == parameter else f"The heaviest is {first}."
    return _tested([tuned], _weight(tuned, parameter), first == parameter, note)


def _enclave_waits_matter(evidence: Evidence) -> Tested:
    redis, *others = tuned = _of(evidence, ["redis", *THREADED])
    least = min(
        _weight(each, "espins", "esleep")
        - max(_weight(each, "sspins", "ssleep"), _weight(redis, "espins", "esleep"))
        for each in others
    )
    return _tested(tuned, least, least > 0)


CONCLUSIONS: list[Conclusion[Evidence]] = [
    *_gains(),
    Conclusion(
        "expertise-helps",
        "There is more to gain over random settings than over the expert's.",
        "Section 7.3",
        "For each program, the gain over random settings less that over the expert's is above 0.",
        _expertise_helps,
        6,
        "points",
        learnt=_FLAT,
    ),
    Conclusion(
        "one-thread-gains-least",
        "A program with one thread has less to gain than those with many.",
        "Sections 7.3 and 9",
        "The lesser gain of memcached and Apache over the expert, less that of redis, is above 1.",
        _one_thread_gains_least,
        4.05,
        "points",
        learnt=_SIZE,
    ),
    Conclusion(
        "always-better",
        "Every annealer improves on the expert, in both throughput and latency.",
        "Section 7.3",
        "The least of those gains, over all three programs, is above 0.",
        _always_better,
        unit="%",
        learnt=_FLAT,
    ),
    Conclusion(
        "latency-gains-more",
        "Tuned for throughput, Apache gains even more in latency.",
        "Section 7.3",
        "The best winner's latency falls by a larger share than its throughput rises.",
        _latency_gains_more,
        37.14,
        "%",
        learnt="Clients that wait for each reply tie our mean latency to the throughput, so it "
        "cannot fall by more. wrk adds samples for slow replies, which may have freed the paper's "
        "from that. The replay gives no single request's latency.",
    ),
    Conclusion(
        "three-nodes",
        "On three nodes, SPISA ends about three times as soon as the sequential search.",
        "Section 7.4",
        "SEQSA's time over SPISA's is from 2.5 to 3.5.",
        partial(_time_over, "seqsa", "spisa", lambda ratio: 2.5 <= ratio <= 3.5),
        2.97,
        "x",
    ),
    Conclusion(
        "mir-as-long",
        "Independent runs take about as long as the sequential search.",
        "Section 7.4",
        f"MIR's time is within a factor of {CLOSE} of SEQSA's.",
        partial(_time_over, "mir", "seqsa", lambda ratio: is_close(ratio, 1)),
        unit="x",
    ),
    Conclusion(
        "prsa-slower",
        "PRSA takes longer than SPISA.",
        "Section 7.4",
        "PRSA's time over SPISA's is above 1.",
        partial(_time_over, "prsa", "spisa", lambda ratio: ratio > 1),
        unit="x",
        learnt="Both keep three nodes busy, so they differ only if one converges before its last "
        "step. The paper gives neither PRSA's population nor its operators.",
    ),
    Conclusion(
        "spisa-trades-best",
        "SPISA gives the best balance of search time and gain.",
        "Section 9",
        "No other annealer has a higher mean gain in as little time.",
        _spisa_trades_best,
        0,
        "better",
        learnt="SPISA and PRSA take about the same time here, and which gains more is chance.",
    ),
    Conclusion(
        "settles",
        "An annealer holds poor states for the first third of its time, and then better ones.",
        "Section 7.4",
        "In all 8 searches of Figures 5 and 6, the mean state is better after the first third.",
        _settles,
        8,
        "searches",
        fitted="The paper gives no last temperature, and `cooling` was chosen to settle then.",
    ),
    Conclusion(
        "annealers-agree",
        "The four annealers find optima that are about as good as each other.",
        "Section 7.5",
        f"For each program, the best winner leads the worst by at most {CLOSE} times the paper's.",
        _annealers_agree,
        5.55,
        "%",
    ),
    Conclusion(
        "redis-ethreads",
        "redis is best with one enclave thread.",
        "Table 2",
        "The median of the winners' ethreads is 1.",
        partial(_optimum, ["redis"], "ethreads", 1, 1),
        1,
        learnt="A second enclave thread costs almost nothing in the replay, since moving a worker "
        "to another core's caches is not priced.",
    ),
    Conclusion(
        "threaded-ethreads",
        "memcached and Apache are best with 3 or 4 enclave threads, of 8 hardware threads.",
        "Table 2",
        "For each, the median of the winners' ethreads is from 3 to 4.",
        partial(_optimum, THREADED, "ethreads", 3, 4),
        3.25,
        learnt="One enclave thread keeps up with our memcached, which spends most of a request in "
        "the host's calls. More only slow the syscall threads on their cores.",
    ),
    Conclusion(
        "redis-sthreads",
        "The expert was wrong to give redis few syscall threads.",
        "Section 7.5",
        "Tuning gains, and the winners' median sthreads is 35 or more, where the expert has 20.",
        partial(_if_redis_gains, partial(_optimum, ["redis"], "sthreads", 35, 70)),
        52.5,
        learnt=_FLAT,
    ),
    Conclusion(
        "redis-waits-longer",
        "redis is best with higher espins and esleep than the threaded programs.",
        "Section 7.5",
        "Tuning gains, and for both parameters its winners' mean over theirs is above 1.",
        partial(_if_redis_gains, _one_thread_waits_longer),
        1.14,
        "x",
        learnt=_FLAT,
    ),
    Conclusion(
        "spins-offset-sleeps",
        "For the threaded programs, high sspins go with low ssleep.",
        "Section 7.5",
        "Their correlation over the 8 winners is -0.4 or less.",
        _spins_offset_sleeps,
        -0.61,
        learnt="In the replay a longer spin does not call for a shorter sleep. Eight winners are "
        "few for a correlation, ours or the paper's.",
    ),
    Conclusion(
        "redis-weight",
        "For redis, ethreads matters most.",
        "Figure 7",
        "It has the largest share of the weight by NCA.",
        partial(_heaviest, "redis", "ethreads"),
        unit="%",
        learnt="sspins can weigh more, since the replay spaces a request's calls evenly and too "
        "few spins then miss them all. A second enclave thread costs almost nothing, since moving "
        "a worker to another core's caches is not priced.",
    ),
    Conclusion(
        "apache-weight",
        "For Apache, sthreads matters most.",
        "Figure 7",
        "It has the largest share of the weight by NCA.",
        partial(_heaviest, "Apache", "sthreads"),
        unit="%",
        learnt="Too few syscall threads hang Apache in the replay, but weights leave out trials "
        "that fail. With enough of them, more change little.",
    ),
    Conclusion(
        "enclave-waits-matter",
        "For the threaded programs, espins and esleep matter more than sspins and ssleep do, "
        "and more than they do for redis.",
        "Figure 7",
        "For each, their share of the weight leads both of those by more than 0.",
        _enclave_waits_matter,
        unit="points",
        learnt="Over the paper's range, an idle enclave thread polls for 14 to 26 us. At the peak "
        "it seldom waits that long, and while it sleeps the others take its work. The kernel's 50 "
        "us of timer slack also dwarfs the range of esleep.",
    ),
]
