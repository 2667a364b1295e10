"""Ranking configurations, and saying when the ranking cannot be trusted.

Two configurations share the platform's constants and the recording, so their slowdown ranges
overlap far more than the order is in doubt. They are compared at each end of the constants in turn,
and only the doubts that one has and the other lacks widen the result.

Of the choices that are too close to the fastest to call, the best is a secure one, and then one
that keeps the given threads. Another may therefore show more than 100% of the best's speed.
"""

from itertools import product
from typing import Any

from enclavelab.platforms import End
from enclavelab.predict.advice.candidates import CAN_HANG, Candidate
from enclavelab.predict.advice.search import WORTHWHILE, Search
from enclavelab.predict.slowdown import SCHEDULING_DOUBT, slowdown
from enclavelab.profiles.replays import Replays
from enclavelab.profiles.sizing import manifest_size
from enclavelab.results.advice import Choice, Curve, LeadChange, Share
from enclavelab.runtimes.interface import INSECURE_CALLINGS
from enclavelab.runtimes.registry import runtime_for

_ENDS: tuple[End, ...] = ("estimate", "low", "high")
# A batch job that ends less than this much sooner has gained nothing to count on.
_LEAST_SECONDS = 0.02


def rank(search: Search, candidates: list[Candidate]) -> list[Choice]:
    """The best first: the most secure and least changed of those that may be the fastest."""
    candidates = list(dict.fromkeys(candidates))
    # Slowest first. Extrapolations go last, since they only wait for the others' replays.
    cases = sorted(
        product(_ENDS, candidates),
        key=lambda case: (case[1].threads not in search.replayers, case[1].calling == "exit"),
    )
    search.map("Finding ranges", lambda case: search.throughput(case[1], case[0]), cases)
    # What hangs at one end of the constants has too few responders to rely on.
    sound = [each for each in candidates if all(search.throughput(each, end) for end in _ENDS)]
    candidates = sorted(sound, key=search.cost)
    best = _preferred(search, candidates)
    secure = _preferred(search, [each for each in candidates if each.secure])
    ranked = dict.fromkeys([best, secure, *candidates])
    return [_choice(search, each, best) for each in ranked]


def _preferred(search: Search, fastest_first: list[Candidate]) -> Candidate:
    close = [each for each in fastest_first if _may_match(search, each, fastest_first[0])]
    return min(close, key=lambda each: (not each.secure, each.threads != search.threads))


def _may_match(search: Search, one: Candidate, best: Candidate) -> bool:
    is_batch = search.replayer(one.threads).profile.window is None
    if is_batch and search.cost(one) - search.cost(best) < _LEAST_SECONDS:
        return True
    share = _share(search, one, best)
    return share.high >= 1 or share.estimate * WORTHWHILE >= 1


def crossovers(curves: list[Curve]) -> list[LeadChange]:
    """For each other mode, where the lead between it and exits last changes."""
    exits = next(curve for curve in curves if curve.calling == "exit")
    exit_rates = {point.threads: point.throughput for point in exits.points}
    found = []
    for curve in curves:
        if curve.calling is None or curve.calling == "exit":
            continue
        leader, last = None, None
        for point in curve.points:
            ratio = point.throughput / exit_rates[point.threads]
            if 1 / WORTHWHILE <= ratio <= WORTHWHILE:
                continue
            if leader is not None and leader != (ratio > 1):
                last = LeadChange(
                    threads=point.threads,
                    ahead=curve.calling if ratio > 1 else "exit",
                    behind="exit" if ratio > 1 else curve.calling,
                    extrapolated=any(point.extrapolated for point in curve.points),
                )
            leader = ratio > 1
        found += [last] if last else []
    return found


def _choice(search: Search, candidate: Candidate, best: Candidate) -> Choice:
    estimate, low, high = (search.replay(candidate, end) for end in _ENDS)
    replays = Replays(search.replay(candidate, native=True), estimate, low, high)
    profile = search.replayer(candidate.threads).profile
    needs, (options, manifest) = search.needs(candidate), as_typed(search, candidate)
    return Choice(
        **vars(candidate),
        extrapolated=candidate.threads not in search.replayers,
        secure=candidate.secure,
        throughput=search.throughput(candidate),
        startup_seconds=search.startup_seconds(candidate),
        enclaves=needs.enclaves,
        enclave_bytes=needs.enclave_bytes,
        thread_slots=needs.thread_slots,
        memory_bytes=needs.memory_bytes,
        slowdown=slowdown(profile, candidate.applied(search.settings), replays),
        share_of_best=_share(search, candidate, best),
        too_close_to_call=candidate != best and _may_match(search, candidate, best),
        options=options,
        manifest=manifest,
        caveat=_caveat(search, candidate),
    )


def as_typed(search: Search, candidate: Candidate) -> tuple[list[str], dict[str, Any]]:
    """The options with which `configure` and `run` arrive at its keys, and a manifest's keys."""
    given, needs = search.settings, search.needs(candidate)
    if not given.technology.has_enclave:
        return [], {}
    runtime, options, keys = runtime_for(given), candidate.options(), dict(needs.keys)
    if needs.enclave_bytes and needs.grown:
        options += ["--set", f"enclave_bytes={manifest_size(needs.enclave_bytes)}"]
    if keys and not candidate.edmm and (key := runtime.key("edmm")):
        profile = search.replayer(candidate.threads).profile
        left_open = runtime.keys(candidate.applied(given), [profile])
        options += ["--set", "edmm=false"] if left_open.get(key) else []
    if (candidate.calling, given.calling) == ("exit", given.runtime_model.calling_without_exits):
        keys |= {key: 0} if (key := runtime.key("responders")) else {}
    return options, keys if runtime.suffixes else {}


def _caveat(search: Search, candidate: Candidate) -> str | None:
    title = search.settings.runtime_model.title
    risk = INSECURE_CALLINGS.get(candidate.calling)
    caveat = risk.caveat.format(runtime=title) if risk else ""
    enough = search.enough_responders(candidate.calling, candidate.threads)
    if candidate.calling in CAN_HANG and (candidate.responders or enough) < enough:
        return (
            f"{caveat} It hangs if more threads block at once than in the recording; "
            f"{enough} responders are safe from that."
        )
    return caveat or None


def _share(search: Search, one: Candidate, best: Candidate) -> Share:
    doubt = search.threads_doubt(one.threads, best.threads)
    if one.calling != best.calling:
        doubt *= _polling_doubt(search, one) * _polling_doubt(search, best)

    def ratio(end: End, error: float) -> float:
        return search.cost(best, end) / search.cost(one, end, error)

    return Share(
        estimate=ratio("estimate", 1),
        low=min(ratio(end, 1 / doubt) for end in _ENDS),
        high=max(ratio(end, doubt) for end in _ENDS),
    )


def _polling_doubt(search: Search, candidate: Candidate) -> float:
    """How much slower or faster responders alone may make it."""
    if candidate.calling == "exit":
        return 1.0
    replay = search.replay(candidate)
    native = search.replay(candidate, native=True)
    added_share = max(1 - native.elapsed_ns / max(replay.elapsed_ns, 1), 0)
    # The ends move the costs of an exit and of a hand-over together, but they are independent.
    low_ns, high_ns = search.settings.ends.get("handover_ns", (0, 0))
    cpu_ns = replay.bill.native_ns + sum(replay.bill.added.values())
    handover_share = replay.bill.ocalls * (high_ns - low_ns) / max(cpu_ns, 1)
    return 1 + (SCHEDULING_DOUBT - 1) * added_share + handover_share
