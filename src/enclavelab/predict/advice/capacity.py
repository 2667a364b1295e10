"""The fewest replicas that meet a goal, then the fewest workers in each, then the fewest cores.

A replica is no larger than the target machine, and each candidate is simulated with requests that
arrive at random. Worker processes that already overflow the EPC have their paging priced, and each
such replica gets a machine, unless `epc_replicas` lets more share one.

The high end has every constant at its high end. Its times are then stretched by as much as the
slowdown's range is widened, and by the doubt about workers beyond those recorded. It also has the
allowances of `latency_range`.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import ceil, floor, inf, log10, sqrt

from enclavelab.core.errors import BadInput, EnclavelabError
from enclavelab.core.units import counted, format_size
from enclavelab.predict.advice.choices import as_typed
from enclavelab.predict.advice.goal import Goal
from enclavelab.predict.advice.replica import Replica
from enclavelab.predict.advice.search import WORTHWHILE, Search
from enclavelab.predict.clients import clients_are_assumed
from enclavelab.predict.latency_range import SPEED_DOUBT
from enclavelab.profiles.disturbance import was_disturbed
from enclavelab.profiles.replays import at_end
from enclavelab.results import Prediction
from enclavelab.results.capacity import Capacity, Need, Side
from enclavelab.results.prediction import Slowdown
from enclavelab.runtimes.registry import runtime_for

MOST_LOAD = 0.8
"""Nearer the peak, a small error in the peak is a large one in the latency."""
# At this share of its peak too few requests queue to show in the p99.
_IDLE_LOAD = 0.002
# These halvings find the highest rate within 3%.
_HALVINGS = 8


def capacity(search: Search, prediction: Prediction, goal: Goal) -> Capacity:
    inside = planned(search)
    high = at_high_end(inside, prediction.slowdown)
    replicas = [replace(inside, native=True), inside, high]
    native, enclave, dear = search.map("Finding the capacity", partial(side, goal), replicas)
    need = dear.need or enclave.need
    options, keys = as_typed(search, inside.candidate(need.workers if need else search.threads))
    return Capacity(
        rate=goal.rate,
        p99_seconds=goal.p99_seconds,
        calling=inside.calling,
        edmm=inside.edmm,
        options=options,
        manifest=keys,
        most_load=MOST_LOAD,
        native=native,
        enclave=enclave,
        high=dear,
        notes=[*_why_more(goal, high, enclave.need, dear.need), *_notes(inside, enclave.need)],
    )


def planned(search: Search) -> Replica:
    """As `configure` would set it up, since a plan holds only for what is deployed.

    So the calling mode is the one that was given, and EDMM is on only if it would be written.
    """
    settings, runtime = search.settings, runtime_for(search.settings)
    calling = settings.calling if settings.calling in settings.runtime_model.callings else "exit"
    edmm, profile = bool(settings.values["edmm"]), search.base.profile
    if not edmm and profile.processes and (key := runtime.key("edmm")):
        written = runtime.keys(settings.model_copy(update={"calling": calling}), [profile])
        edmm = bool(written.get(key))
    return Replica(search, calling, edmm)


def at_high_end(replica: Replica, slowdown: Slowdown) -> Replica:
    return replace(replica, end="high", widening=SPEED_DOUBT * _widening(replica.search, slowdown))


def side(goal: Goal, replica: Replica) -> Side:
    cores = int(replica.search.settings.values["cores"])
    peaks = {workers: replica.peak(workers, cores) for workers in _worker_counts(replica)}
    if not (best := max(peaks.values())):
        raise BadInput(
            "With so few responders the server would hang, so it has no capacity.",
            "Leave their number out, to get one for each thread.",
        )
    largest = min(workers for workers, peak in peaks.items() if peak * WORTHWHILE >= best)
    idle = replica.p99(_IDLE_LOAD * peaks[largest], largest, cores)
    if idle == inf:
        raise EnclavelabError("The replay failed: a nearly idle replica did not keep up.")
    limit = goal.p99_seconds or inf
    if idle > limit:
        return Side(need=None, idle_p99_seconds=idle)

    def p99(rate: float, workers: int, cores: int) -> float:
        peak = replica.peak(workers, cores)
        if rate > MOST_LOAD * peak:
            return inf
        return replica.p99(max(rate, _IDLE_LOAD * peak), workers, cores)

    def meets(rate: float, workers: int, cores: int) -> bool:
        seconds = p99(rate, workers, cores)
        return seconds < inf and seconds <= limit

    most, failing = _IDLE_LOAD * peaks[largest], MOST_LOAD * peaks[largest]
    if meets(failing, largest, cores):
        most = failing
    for _ in range(_HALVINGS if most < failing else 0):
        middle = sqrt(most * failing)
        most, failing = (middle, failing) if meets(middle, largest, cores) else (most, middle)

    rate = goal.rate or _two_digits(most)
    replicas = ceil(rate / most)
    # By chance, or since a busy server sleeps less, a lighter load can have the longer p99.
    while not meets(rate / replicas, largest, cores):
        if goal.rate:
            replicas += ceil(replicas / 20)
        else:
            rate = _two_digits(0.95 * rate)
    each = rate / replicas
    workers = next(count for count in peaks if meets(each, count, cores))
    cores = 1 + bisect_left(range(1, cores), True, key=partial(meets, each, workers))
    # A core for each replica is not worth the last 2% of its rate.
    if replicas > 1 and cores > 1 and meets(each / WORTHWHILE, workers, cores - 1):
        lean = 1 + bisect_left(
            range(1, cores), True, key=partial(meets, each / WORTHWHILE, workers)
        )
        least = max(ceil(rate / (MOST_LOAD * replica.peak(workers, lean))), replicas + 1)
        for more in (least, ceil(replicas * WORTHWHILE)):
            if more * lean < replicas * cores and meets(rate / more, workers, lean):
                replicas, cores, each = more, lean, rate / more
                break
    need = Need(
        rate=rate,
        p99_seconds=p99(each, workers, cores),
        load=each / replica.peak(workers, cores),
        replicas=replicas,
        machines=ceil(replicas / _on_a_machine(replica, workers, cores)),
        workers=workers,
        extrapolated=replica.is_extrapolated(workers),
        cores=replicas * cores,
        enclaves=replicas * replica.enclaves(workers),
        used_bytes=replicas * replica.used_bytes(workers),
        memory_bytes=replicas * replica.memory_bytes(workers),
        epc_bytes=(epc := replica.epc_bytes(workers)) and replicas * epc,
    )
    return Side(need=need, idle_p99_seconds=idle)


def _two_digits(rate: float) -> float:
    """Rounded down."""
    unit = 10.0 ** (floor(log10(rate)) - 1)
    return floor(rate / unit) * unit


def _widening(search: Search, slowdown: Slowdown) -> float:
    """The slowdown's high end, over that of the replay with every constant at its high end."""
    native = search.base.as_recorded(search.settings, native=True)
    high = search.base.as_recorded(at_end(search.settings, "high"))
    return max(slowdown.high * native.seconds / high.seconds, 1)


def _worker_counts(replica: Replica) -> list[int]:
    """Fewest first. No process is added that would page, since no replay prices that."""
    search = replica.search
    if search.scaling == "hypothetical":
        return [search.threads]
    counts = search.thread_counts()
    return [count for count in counts if not _adds_paging(replica, count)]


def _adds_paging(replica: Replica, workers: int) -> bool:
    search = replica.search
    if not replica.is_extrapolated(workers) or workers < search.threads:
        return False
    full = replica.fit_in_epc(workers) < search.settings.values["epc_replicas"]
    return search.base.in_processes and full


def _on_a_machine(replica: Replica, workers: int, cores: int) -> int:
    """The paging of `epc_replicas` copies is priced. More may join them only if none pages."""
    values = replica.search.settings.values
    return int(
        min(values["cores"] // cores, max(replica.fit_in_epc(workers), values["epc_replicas"]))
    )


def _why_more(goal: Goal, replica: Replica, need: Need | None, high: Need | None) -> Iterator[str]:
    """Why the high end, which `replica` is at, has more replicas than the estimate."""
    if not (goal.rate and need and high and high.replicas > need.replicas):
        return
    cores = high.cores // high.replicas
    peak = replica.peak(high.workers, cores)
    slower = replace(replica, end="estimate", widening=1).peak(high.workers, cores) / peak
    text = f"The high end allows for requests that take {slower:.1f} times as long"
    by_rate = ceil(goal.rate / (MOST_LOAD * peak))
    if goal.p99_seconds and by_rate < high.replicas:
        text += (
            f", and then the p99 sets the count: the rate alone would need {by_rate:,}, but "
            "requests would queue for too long"
        )
    busy = " A recording on a quiet machine may narrow it."
    yield f"{text}.{busy * was_disturbed(replica.search.base.profile)}"


def _notes(replica: Replica, need: Need | None) -> Iterator[str]:
    search, values = replica.search, replica.search.settings.values
    if need is None:
        return
    if search.scaling == "hypothetical":
        yield (
            "The server answers on one thread, so extra cores do not speed it up. Each replica "
            "needs its own copy or share of the data."
        )
    if need.replicas > 1:
        if search.scaling == "extrapolated" and _adds_paging(replica, need.workers + 1):
            yield "A replica has no more worker processes, since they would not fit in the EPC."
        elif need.workers >= (connections := search.base.most_threads or inf):
            window = search.base.as_recorded(search.settings, native=True).window
            # The prediction warns of a count that is only assumed.
            if not (window and clients_are_assumed(search.base.profile, window)):
                limit = counted(int(connections), "connection limits", "connections limit")
                yield (
                    f"The recording's {limit} what a replica serves. Record with more "
                    "connections, to see whether fewer replicas would do."
                )
    if replica.fit_in_epc(need.workers) < values["epc_replicas"]:
        yield (
            f"A machine's EPC of {format_size(values['epc_bytes'])} is too small, so these "
            "figures include paging. With the EPC shown, it may need less."
        )
