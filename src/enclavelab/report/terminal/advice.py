"""Advice on one screen, the conclusion first."""

import json
from collections.abc import Iterable, Iterator

from rich.text import Text

from enclavelab.core.units import counted, format_rate, format_seconds, format_size, format_times
from enclavelab.report.terminal.findings import findings_lines
from enclavelab.report.terminal.porting import porting_lines
from enclavelab.report.terminal.prediction import title
from enclavelab.report.terminal.text import bar, fit, labelled, shell_line
from enclavelab.results.advice import Advice, Choice
from enclavelab.results.prediction import Slowdown

_BAR_WIDTH = 24
_COLUMN = 14
_PLURALS = {"thread": "threads", "process": "processes"}
_BOUNDS = {
    "call": "goes on system calls, and the data and memory that they move",
    "compute": "is the program's own work",
    "memory": "goes on protecting memory",
    "paging": "goes on EPC paging",
}


def advice_screen(advice: Advice) -> list[Text]:
    sections: list[Iterable[Text]] = [
        title(advice.prediction, calling=False),
        _conclusion(advice),
        porting_lines(advice.port_or_shim) if advice.port_or_shim else [],
        _as_recorded(advice),
        findings_lines(advice.findings)[1:],
        _threads(advice),
        _epc(advice),
        _platforms(advice),
        (line for note in advice.notes for line in labelled("Note", note)),
    ]
    blocks = [block for block in map(list, sections) if block]
    return [line for block in blocks for line in (Text(), *block)][1:]


def _conclusion(advice: Advice) -> Iterator[Text]:
    best, secure = advice.best, advice.best_secure
    yield from _choice("Best", advice, best)
    if secure != best:
        yield from _choice("Secure", advice, secure)
    for other in advice.choices[1:]:
        share = other.share_of_best
        verdict = (
            f"{_name(advice, other)} gives {share.estimate:.0%} of the best's speed "
            f"(range {share.low:.0%} to {share.high:.0%})"
        )
        if other.too_close_to_call:
            verdict += ": too close to call"
            if best.secure and not other.secure:
                verdict += ", so the secure one is chosen"
        yield from labelled("Versus", f"{verdict}.")
    hardware = "SEV" if advice.settings.runtime == "vm" else "SGX"
    basis = f"Every figure is predicted, not measured on {hardware}"
    if advice.load_threads:
        basis += f"; with {counted(advice.load_threads, 'client thread')} on the same cores"
    yield from labelled("Basis", f"{basis}.")


def _choice(label: str, advice: Advice, choice: Choice) -> Iterator[Text]:
    slowdown = choice.slowdown
    parts = [_name(advice, choice)]
    if advice.edmm or choice.edmm:
        parts.append(f"EDMM {'on' if choice.edmm else 'off'}")
    also = "; also the best that is secure" if label == "Best" and choice.secure else ""
    yield from labelled(label, ", ".join(parts) + also, "bold magenta")
    yield from labelled(
        "",
        f"{_speed(advice, choice.throughput, unit=True)}, {_slowdown(slowdown)}"
        + (f", start-up {format_seconds(choice.startup_seconds)}" if choice.enclaves else ""),
    )
    if choice.enclaves > 1:
        total = format_size(choice.memory_bytes)
        yield from labelled("", f"It runs {choice.enclaves} enclaves, which take {total} in all.")
    if choice.enclave_bytes and not choice.manifest:
        slots = f" and {choice.thread_slots} thread slots" if choice.thread_slots else ""
        yield from labelled("", f"Give an enclave {format_size(choice.enclave_bytes)}{slots}.")
    if choice.caveat:
        yield from labelled("", choice.caveat)
    if choice.threads != advice.recorded_threads:
        name = advice.threads_parameter
        knob = (
            f"the job's parameter {name}" if name else f"the program's own {advice.workers} count"
        )
        yield from labelled("", f"Set {knob} to {choice.threads}, from {advice.recorded_threads}.")
    # Never wrapped, so that they can be copied.
    if choice.options:
        yield Text.assemble("          options:  ", (shell_line(choice.options), "cyan"))
    for index, (key, value) in enumerate(choice.manifest.items()):
        lead = "" if index else "manifest:"
        yield Text.assemble(f"          {lead:<10}", (f"{key} = {json.dumps(value)}", "cyan"))


def _as_recorded(advice: Advice) -> Iterator[Text]:
    prediction, slowdown = advice.prediction, advice.prediction.slowdown
    yield from labelled(
        "As given",
        _slowdown(slowdown)
        + (f" with {prediction.calling} calls" if prediction.runtime != "vm" else "")
        + (
            ", and the clients elsewhere, as in the findings and the bars"
            if advice.load_threads
            else ""
        ),
    )
    yield from labelled(
        "Class",
        f"{advice.bound}-bound: {advice.bound_share:.0%} of its CPU time {_BOUNDS[advice.bound]}",
    )
    if advice.edmm:
        off, on = advice.edmm
        before, after = _speed(advice, off.throughput), _speed(advice, on.throughput, unit=True)
        same = before == _speed(advice, on.throughput)
        yield from labelled(
            "EDMM",
            f"takes start-up from {format_seconds(off.startup_seconds)} to "
            f"{format_seconds(on.startup_seconds)}, and "
            + (f"leaves it at {after}" if same else f"{before} to {after}"),
        )
    for warning in (*prediction.warnings, *advice.warnings):
        yield from labelled("Warning", warning, "bold yellow")


def _threads(advice: Advice) -> Iterator[Text]:
    what = f"{_unit(advice)} a second" if advice.prediction.server else "run time"
    vm = advice.settings.runtime == "vm"
    legend = "; * marks the choice" if vm else " in each calling mode; * marks a mode's choice"
    yield from labelled(_PLURALS[advice.workers].capitalize(), what + legend)
    heads = [("VM" if vm else each.calling) if each.calling else "native" for each in advice.curves]
    names = "".join(f"{head:>{_COLUMN - 1}} " for head in heads)
    yield Text(f"{'':8}{names}".rstrip(), "bold")
    firsts = {choice.calling: choice.threads for choice in reversed(advice.choices)}
    other = "only if it can" if advice.scaling == "hypothetical" else "extrapolated"
    for row in advice.curves[0].points:
        line = f"{row.threads:>8}"
        for curve in advice.curves:
            rates = [point.throughput for point in curve.points if point.threads == row.threads]
            chosen = curve.calling is not None and firsts.get(curve.calling) == row.threads
            line += f"{_speed(advice, rates[0]) if rates else 'hangs':>{_COLUMN - 1}}"
            line += "*" if chosen else " "
        yield Text.assemble(line, (f" {other if row.extrapolated else 'recorded'}", "italic"))
    for crossover in advice.crossovers:
        yield from labelled(
            "Crossover",
            f"{crossover.ahead} overtakes {crossover.behind} at "
            + _workers(advice, crossover.threads)
            + (" (extrapolated)" if crossover.extrapolated else ""),
        )
    if not advice.crossovers and len(advice.curves) > 2 and len(advice.curves[0].points) > 1:
        yield from labelled("Crossover", "none at these counts")


def _epc(advice: Advice) -> Iterator[Text]:
    if advice.epc:
        sizing = advice.prediction.sizing
        used = format_size(sizing.used_bytes)
        yield from labelled("EPC", f"slowdown as recorded, by size; the program uses {used}")
        target = advice.settings.values["epc_bytes"]
        yield from _bars(
            [(format_size(p.bytes), p.slowdown, p.bytes == target) for p in advice.epc]
        )


def _platforms(advice: Advice) -> Iterator[Text]:
    yield from labelled("Platforms", "slowdown as recorded on each, with as many cores")
    target = advice.settings.platform
    yield from _bars(
        [
            (f"{point.platform} ({point.runtime})", point.slowdown, point.platform == target)
            for point in advice.platforms
        ]
    )


def _bars(rows: list[tuple[str, float, bool]]) -> Iterator[Text]:
    longest = max(ratio for _, ratio, _ in rows) or 1
    for label, ratio, is_target in rows:
        yield Text.assemble(
            f"  {fit(label, 30)} ",
            (bar(ratio / longest, _BAR_WIDTH), "magenta"),
            f" {format_times(ratio):>8}{'  the target' if is_target else ''}",
        )


def _slowdown(slowdown: Slowdown) -> str:
    low, high = format_times(slowdown.low), format_times(slowdown.high)
    return f"slowdown {format_times(slowdown.estimate)} (range {low} to {high})"


def _workers(advice: Advice, count: int) -> str:
    return f"{count} {advice.workers if count == 1 else _PLURALS[advice.workers]}"


def _name(advice: Advice, choice: Choice) -> str:
    name = "" if advice.settings.runtime == "vm" else f"{choice.calling} with "
    name += _workers(advice, choice.threads)
    name += " (extrapolated)" if choice.extrapolated else ""
    return name + (f" and {counted(choice.responders, 'responder')}" if choice.responders else "")


def _unit(advice: Advice) -> str:
    return "operations" if advice.prediction.operations else "requests"


def _speed(advice: Advice, throughput: float, unit: bool = False) -> str:
    if advice.prediction.server:
        return format_rate(throughput) + (f" {_unit(advice)} a second" if unit else "")
    return format_seconds(1 / throughput) + (" to run" if unit else "")
