"""Advice on one screen, the conclusion first."""

import json
from collections.abc import Iterable, Iterator

from rich.text import Text

from enclavelab.core.units import counted, format_rate, format_seconds, format_size, format_times
from enclavelab.report.terminal.findings import findings_lines
from enclavelab.report.terminal.porting import porting_lines
from enclavelab.report.terminal.prediction import basis_text, rate_unit, slowdown_text, title
from enclavelab.report.terminal.text import Paragraph, bar, fit, hanging, labelled, shell_line
from enclavelab.results.advice import Advice, Choice, Curve

_BAR_WIDTH = 24
_COLUMN = 14
PLURALS = {"thread": "threads", "process": "processes"}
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
        hanging(as_recorded(advice)),
        findings_lines(advice.findings)[1:],
        _threads(advice),
        _epc(advice),
        _platforms(advice),
        (line for note in advice.notes for line in labelled("Note", note)),
    ]
    blocks = [block for block in map(list, sections) if block]
    return [line for block in blocks for line in (Text(), *block)][1:]


def _conclusion(advice: Advice) -> Iterator[Text]:
    for label, choice in chosen(advice).items():
        yield from hanging(choice_paragraphs(label, advice, choice))
        # Never wrapped, so that they can be copied.
        if choice.options:
            yield Text.assemble("          options:  ", (shell_line(choice.options), "cyan"))
        for index, line in enumerate(manifest_lines(choice)):
            lead = "" if index else "manifest:"
            yield Text.assemble(f"          {lead:<10}", (line, "cyan"))
    yield from hanging(comparisons(advice))


def chosen(advice: Advice) -> dict[str, Choice]:
    """The best, and the best that is secure if that is another."""
    best, secure = advice.best, advice.best_secure
    return {"Best": best} | ({} if secure == best else {"Secure": secure})


def manifest_lines(choice: Choice) -> list[str]:
    return [f"{key} = {json.dumps(value)}" for key, value in choice.manifest.items()]


def comparisons(advice: Advice) -> Iterator[Paragraph]:
    for other in advice.choices[1:]:
        share = other.share_of_best
        verdict = (
            f"{choice_name(advice, other)} gives {share.estimate:.0%} of the best's speed "
            f"(range {share.low:.0%} to {share.high:.0%})"
        )
        if other.too_close_to_call:
            verdict += ": too close to call"
            if advice.best.secure and not other.secure:
                verdict += ", so the secure one is chosen"
        yield Paragraph("Versus", f"{verdict}.")
    basis = f"Every figure is {basis_text(advice.prediction)}"
    if advice.load_threads:
        basis += f"; with {counted(advice.load_threads, 'client thread')} on the same cores"
    yield Paragraph("Basis", f"{basis}.")


def choice_paragraphs(label: str, advice: Advice, choice: Choice) -> Iterator[Paragraph]:
    parts = [choice_name(advice, choice)]
    if advice.edmm or choice.edmm:
        parts.append(f"EDMM {'on' if choice.edmm else 'off'}")
    also = "; also the best that is secure" if label == "Best" and choice.secure else ""
    yield Paragraph(label, ", ".join(parts) + also, "bold magenta")
    yield Paragraph(
        "",
        f"{speed_text(advice, choice.throughput, unit=True)}, "
        f"slowdown {slowdown_text(choice.slowdown)}"
        + (f", start-up {format_seconds(choice.startup_seconds)}" if choice.enclaves else ""),
    )
    if choice.enclaves > 1:
        total = format_size(choice.memory_bytes)
        yield Paragraph("", f"It runs {choice.enclaves} enclaves, which take {total} in all.")
    if choice.enclave_bytes and not choice.manifest:
        slots = f" and {choice.thread_slots} thread slots" if choice.thread_slots else ""
        yield Paragraph("", f"Give an enclave {format_size(choice.enclave_bytes)}{slots}.")
    if choice.caveat:
        yield Paragraph("", choice.caveat)
    if choice.threads != advice.recorded_threads:
        name = advice.threads_parameter
        knob = (
            f"the job's parameter {name}" if name else f"the program's own {advice.workers} count"
        )
        yield Paragraph("", f"Set {knob} to {choice.threads}, from {advice.recorded_threads}.")


def as_recorded(advice: Advice) -> Iterator[Paragraph]:
    prediction, slowdown = advice.prediction, advice.prediction.slowdown
    yield Paragraph(
        "As given",
        f"slowdown {slowdown_text(slowdown)}"
        + (f" with {prediction.calling} calls" if prediction.runtime != "vm" else "")
        + (
            ", and the clients elsewhere, as in the findings and the bars"
            if advice.load_threads
            else ""
        ),
    )
    yield Paragraph(
        "Class",
        f"{advice.bound}-bound: {advice.bound_share:.0%} of its CPU time {_BOUNDS[advice.bound]}",
    )
    if advice.edmm:
        off, on = advice.edmm
        before, after = (
            speed_text(advice, off.throughput),
            speed_text(advice, on.throughput, unit=True),
        )
        same = before == speed_text(advice, on.throughput)
        yield Paragraph(
            "EDMM",
            f"takes start-up from {format_seconds(off.startup_seconds)} to "
            f"{format_seconds(on.startup_seconds)}, and "
            + (f"leaves it at {after}" if same else f"{before} to {after}"),
        )
    for warning in (*prediction.warnings, *advice.warnings):
        yield Paragraph("Warning", warning, "bold yellow")


def _threads(advice: Advice) -> Iterator[Text]:
    what = rate_unit(advice.prediction) if advice.prediction.server else "run time"
    vm = advice.settings.runtime == "vm"
    legend = "; * marks the choice" if vm else " in each calling mode; * marks a mode's choice"
    yield from labelled(PLURALS[advice.workers].capitalize(), what + legend)
    names = "".join(f"{curve_name(advice, each):>{_COLUMN - 1}} " for each in advice.curves)
    yield Text(f"{'':8}{names}".rstrip(), "bold")
    firsts = {choice.calling: choice.threads for choice in reversed(advice.choices)}
    other = "only if it can" if advice.scaling == "hypothetical" else "extrapolated"
    for row in advice.curves[0].points:
        line = f"{row.threads:>8}"
        for curve in advice.curves:
            rates = [point.throughput for point in curve.points if point.threads == row.threads]
            is_choice = curve.calling is not None and firsts.get(curve.calling) == row.threads
            line += f"{speed_text(advice, rates[0]) if rates else 'hangs':>{_COLUMN - 1}}"
            line += "*" if is_choice else " "
        yield Text.assemble(line, (f" {other if row.extrapolated else 'recorded'}", "italic"))
    yield from hanging(crossovers(advice))


def crossovers(advice: Advice) -> Iterator[Paragraph]:
    for crossover in advice.crossovers:
        yield Paragraph(
            "Crossover",
            f"{crossover.ahead} overtakes {crossover.behind} at "
            + _workers(advice, crossover.threads)
            + (" (extrapolated)" if crossover.extrapolated else ""),
        )
    if not advice.crossovers and len(advice.curves) > 2 and len(advice.curves[0].points) > 1:
        yield Paragraph("Crossover", "none at these counts")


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


def curve_name(advice: Advice, curve: Curve) -> str:
    if curve.calling is None:
        return "native"
    return "VM" if advice.settings.runtime == "vm" else curve.calling


def _workers(advice: Advice, count: int) -> str:
    return f"{count} {advice.workers if count == 1 else PLURALS[advice.workers]}"


def choice_name(advice: Advice, choice: Choice) -> str:
    name = "" if advice.settings.runtime == "vm" else f"{choice.calling} with "
    name += _workers(advice, choice.threads)
    name += " (extrapolated)" if choice.extrapolated else ""
    return name + (f" and {counted(choice.responders, 'responder')}" if choice.responders else "")


def speed_text(advice: Advice, throughput: float, unit: bool = False) -> str:
    if advice.prediction.server:
        return format_rate(throughput) + (f" {rate_unit(advice.prediction)}" if unit else "")
    return format_seconds(1 / throughput) + (" to run" if unit else "")
