"""What a server needs for a rate and a p99, beside what it needs natively."""

from collections.abc import Callable, Iterator

from enclavelab.core.units import MIB, counted, format_count, format_seconds, format_size
from enclavelab.report.notes import Note, Notes, noted, warnings
from enclavelab.report.tables import Cell, Column, Table, Worded
from enclavelab.report.text import sentences, shell_line
from enclavelab.report.view import Figure, Shown
from enclavelab.report.views.bases import baseline
from enclavelab.report.views.latency import TAIL
from enclavelab.report.views.prediction import basis_text, inside, rate_unit
from enclavelab.results.advice import Advice
from enclavelab.results.capacity import Capacity, Need, Side

WORKERS = {"thread": "threads", "process": "processes"}
_FAR_LESS = 4
_BUSY = "How busy each is"
_DETAIL = ("Enclaves", "Memory in use", _BUSY)


def plain_name(advice: Advice) -> str:
    """What the figures are compared with."""
    return "native" if advice.settings.technology.has_enclave else "plain VM"


def capacity_text(advice: Advice) -> str:
    """The answer to plan for, the estimate, and the native one."""
    if not (capacity := advice.capacity):
        return ""
    place, need, native = inside(advice.prediction), capacity.enclave.need, capacity.native.need
    plain = baseline(advice.settings)
    plainly = plain[0].upper() + plain[1:]
    if need is None:
        idle = format_seconds(capacity.enclave.idle_p99_seconds)
        natively = f"{plainly} {_answer(advice, capacity, native)}." if native else ""
        return sentences(
            f"No number of replicas meets {_goal(advice, capacity)} {place}: a nearly idle one "
            f"has a p99 of {idle}.",
            natively
            or f"{plainly} it is out of reach too, with a p99 of {_idle(capacity.native)}.",
        )
    high = capacity.high.need
    return sentences(
        f"For {_goal(advice, capacity)} {place}, plan for the high end of the range: "
        f"{_answer(advice, capacity, high)}."
        if high
        else f"Do not count on {_goal(advice, capacity)} {place}: at the high end of the range "
        f"even a nearly idle replica has a p99 of {_idle(capacity.high)}.",
        f"At the estimate {_answer(advice, capacity, need)}.",
        f"{plainly} {_answer(advice, capacity, native)}."
        if native
        else f"{plainly} none meets it, with a p99 of {_idle(capacity.native)} when nearly idle.",
    )


def capacity_figures(advice: Advice) -> Iterator[Figure]:
    if not (capacity := advice.capacity):
        return
    sides = capacity.enclave, capacity.native, capacity.high
    first = ("Replicas", "replicas") if capacity.rate else ("Rate within the p99", "rate")
    for label, name in (first, ("Cores", "cores")):
        own, native, high = (
            format_count(getattr(side.need, name)) if side.need else "not met" for side in sides
        )
        plain = baseline(advice.settings)
        yield Figure(label, high, f"at the high end; estimate {own}, {plain} {native}")


def short_capacity(advice: Advice) -> Iterator[Shown]:
    if not (capacity := advice.capacity):
        return
    high, goal = capacity.high.need, f"{_goal(advice, capacity)} {inside(advice.prediction)}"
    answer = capacity_text(advice)
    if high and capacity.enclave.need and capacity.rate:
        replicas, machines = counted(high.replicas, "replica"), counted(high.machines, "machine")
        copies = "a copy" if high.replicas == 1 else "copies"
        answer = f"For {goal}, plan for {replicas} ({copies} of the server) on {machines}."
    elif high and capacity.enclave.need:
        rate = f"{format_count(high.rate)} {rate_unit(advice.prediction)}"
        answer = f"For {goal}, plan for {rate} on each replica (a copy of the server)."
    yield from _answer_blocks(advice, capacity, answer, short=True)
    text = sentences(
        "This holds only once the program runs." * (advice.verdict == "needs-changes"),
        f"{_basis(advice, capacity)}.",
        *(
            [
                "Plan by the high end, which allows for slower cores, and confirm it under load.",
                "It has no spare replica, and leaves out the network.",
            ]
            if high
            else []
        ),
        *capacity.notes,
        _less_memory(advice, capacity),
    )
    yield Notes("", [Note("", text)], joined=True)


def _less_memory(advice: Advice, capacity: Capacity) -> str:
    need, other = capacity.to_order, advice.best_secure
    if not (need and other.edmm and other.threads == need.workers):
        return ""
    is_far_less = other.memory_bytes * need.replicas * _FAR_LESS <= need.memory_bytes
    return f"With --set edmm=true each would take {format_size(other.memory_bytes)}." * is_far_less


def _answer_blocks(
    advice: Advice, capacity: Capacity, text: str, short: bool = False
) -> Iterator[Shown]:
    answer = Note("Capacity", text, "answer" if capacity.enclave.need else "error")
    yield Notes("", [answer], brief=True, joined=short)
    if any(side.need for side in (capacity.native, capacity.enclave, capacity.high)):
        yield _table(advice, capacity, short)


def _basis(advice: Advice, capacity: Capacity) -> str:
    how = f"These figures are {basis_text(advice.prediction)}"
    if not advice.settings.technology.has_enclave:
        return how
    used = [f"{capacity.calling} calls"] * (capacity.calling != "exit") + ["EDMM"] * capacity.edmm
    return how + f", with {' and '.join(used)}" * bool(used)


def capacity_blocks(advice: Advice) -> Iterator[Shown]:
    if not (capacity := advice.capacity):
        return
    yield from _answer_blocks(advice, capacity, capacity_text(advice))
    how = _basis(advice, capacity) + (
        ". Requests arrive at random from other machines, and the network's time is left out. "
        f"Replicas share them evenly, each at up to {capacity.most_load:.0%} of its peak, with "
        f"none to spare. {TAIL}"
    )
    texts = [how, *_reading(advice, capacity), *capacity.notes]
    if advice.verdict == "needs-changes":
        texts.insert(0, "This holds only once the program runs.")
    options = [Note("Options", code=[shell_line(capacity.options)])] * bool(capacity.options)
    yield Notes("How the capacity is worked out", [*noted("", texts), *options], joined=True)
    yield Notes("Warnings", warnings([*advice.prediction.warnings, *advice.warnings]), joined=True)


def _reading(advice: Advice, capacity: Capacity) -> Iterator[str]:
    """What keeps the table from being misread."""
    native, need = capacity.native.need, capacity.enclave.need
    if need is None:
        return
    values = advice.settings.values
    machine = counted(int(values["cores"]), "core")
    if advice.settings.technology.has_epc:
        machine += f" and {format_size(values['epc_bytes'])} of EPC"
    yield sentences(
        f"A machine has {machine}. Cores and memory are for all the replicas.",
        _memory(advice, capacity),
    )
    if need.replicas > 1 and advice.scaling != "hypothetical":
        yield "Each replica must be able to serve its share alone, with any data that it needs."
    if native and (need.cores < native.cores or need.p99_seconds < native.p99_seconds):
        yield (
            "Each column is sized by itself, for the fewest replicas. Where the "
            f"{plain_name(advice)} one has more cores or a longer p99, its replicas are loaded "
            "differently: that is no gain "
            f"from running {inside(advice.prediction)}."
        )


def _memory(advice: Advice, capacity: Capacity) -> str:
    if capacity.edmm:
        return "With EDMM an enclave takes only the pages that are added, not its declared size."
    if not advice.best_secure.edmm:
        return ""
    return (
        "An enclave takes its whole size, since 'configure' leaves EDMM off for this program. To "
        "plan with EDMM, which needs Linux 6.0, add --set edmm=true."
    )


def _idle(side: Side) -> str:
    return format_seconds(side.idle_p99_seconds)


def _goal(advice: Advice, capacity: Capacity) -> str:
    rate = capacity.rate and f"{format_count(capacity.rate)} {rate_unit(advice.prediction)}"
    p99 = capacity.p99_seconds and f"a p99 of {format_seconds(capacity.p99_seconds)}"
    return " at ".join(each for each in (rate, p99) if each)


def _answer(advice: Advice, capacity: Capacity, need: Need) -> str:
    workers = counted(need.workers, advice.workers, WORKERS[advice.workers])
    cores = counted(need.cores, "core")
    if capacity.rate is None:
        return f"a replica of {workers} serves {format_count(need.rate)} a second on {cores}"
    replicas = counted(need.replicas, "replica")
    return f"it needs {replicas} of {workers}, on {cores}" + " in all" * (need.replicas > 1)


def _table(advice: Advice, capacity: Capacity, short: bool) -> Table:
    def size(count: int | None) -> Worded | None:
        return Worded(count / MIB, format_size(count)) if count else None

    def workers(need: Need) -> Worded:
        return Worded(need.workers, f"{need.workers:,}" + " (extrapolated)" * need.extrapolated)

    # Each row's name on a screen, the unit that a page adds, and its cell.
    lines: list[tuple[str, str, Callable[[Need], Cell | Worded]]] = [
        ("Rate", " (a second)", lambda n: Worded(n.rate, format_count(n.rate))),
        ("Replicas", "", lambda n: n.replicas),
        (f"{WORKERS[advice.workers].capitalize()} in each", "", workers),
        ("Cores", "", lambda n: n.cores),
        ("Machines", "", lambda n: n.machines),
        ("Enclaves", "", lambda n: n.enclaves or None),
        ("Memory in use", " (MiB)", lambda n: size(n.used_bytes)),
        ("Memory to provide", " (MiB)", lambda n: size(n.memory_bytes)),
        ("EPC", " (MiB)", lambda n: size(n.epc_bytes)),
        (_BUSY, " (% of its peak rate)", lambda n: Worded(100 * n.load, f"{n.load:.0%}")),
        ("p99", " (ms)", lambda n: Worded(1e3 * n.p99_seconds, format_seconds(n.p99_seconds))),
    ]
    needs = [side.need for side in (capacity.native, capacity.enclave, capacity.high)]
    is_single = all(need.workers == 1 for need in needs if need)
    rows: list[list[Cell | Worded]] = []
    for name, unit, cell in lines[bool(capacity.rate) :]:
        cells = [cell(need) if need else None for need in needs]
        if short and (name in _DETAIL or (cell is workers and is_single)):
            continue
        if any(each is not None for each in cells):
            rows.append([Worded(name + unit, name), *cells])
    place = advice.settings.technology.place
    plain = plain_name(advice)
    if not advice.settings.technology.has_enclave:
        place = f"{advice.settings.technology.title} {place}"
    columns = [Column("Need"), Column(plain[0].upper() + plain[1:], plain)]
    columns.append(Column(f"In the {place}", place))
    columns.append(Column("At the high end", "high end"))
    return Table("capacity", "The capacity needed", columns, rows, joined=True)
