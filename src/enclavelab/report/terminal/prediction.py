"""A prediction on one screen."""

from collections.abc import Iterator

from rich.text import Text

from enclavelab import _native
from enclavelab.core.units import (
    counted,
    format_count,
    format_rate,
    format_seconds,
    format_size,
    format_times,
)
from enclavelab.report.terminal.findings import findings_lines
from enclavelab.report.terminal.next_step import Invocation, next_step
from enclavelab.report.terminal.text import (
    WIDTH,
    Paragraph,
    bar,
    fit,
    hanging,
    labelled,
    shell_line,
)
from enclavelab.results import Prediction
from enclavelab.results.prediction import Slowdown

_MOST_CAUSES = 5
_MOST_LINES = 3
# Anything that adds less than this share of the added time is not worth a line.
_SMALLEST_SHARE = 0.01
_BAR_WIDTH = 24


def prediction_screen(prediction: Prediction, asked: Invocation | None = None) -> list[Text]:
    """The lines of the screen. With `asked`, it ends with the next command to try."""
    lines = [*_headline(prediction), Text(), *_causes(prediction), *_culprits(prediction)]
    lines += [Text(), *hanging(facts(prediction))]
    lines += labelled("Left out", "; ".join(prediction.left_out))
    lines += findings_lines(prediction.findings)
    if asked:
        reason, command = next_step(prediction, asked)
        # Never wrapped, so that it can be copied.
        lines += [Text(), *labelled("Next", f"{reason}:"), Text(f"  {shell_line(command)}", "cyan")]
    return lines


def title(prediction: Prediction, calling: bool = True) -> Iterator[Text]:
    """The command, and the machine that it is predicted on."""
    yield Text(fit(shell_line(prediction.command), WIDTH).rstrip(), "bold")
    yield Text(fit(target_text(prediction, calling), WIDTH).rstrip())


def target_text(prediction: Prediction, calling: bool = True) -> str:
    values = prediction.settings.values
    cores = counted(int(values["cores"]), "core")
    if values["smt"] > 1:
        cores += f" x {values['smt']:.0f} threads"
    target = f"on {prediction.platform} ({cores}), {prediction.runtime}"
    return target + (f", {prediction.calling} calls" if calling else "")


def range_text(slowdown: Slowdown) -> str:
    return f"range {format_times(slowdown.low)} to {format_times(slowdown.high)}"


def slowdown_text(slowdown: Slowdown) -> str:
    return f"{format_times(slowdown.estimate)} ({range_text(slowdown)})"


def basis_text(prediction: Prediction) -> str:
    return f"predicted, not measured on {'SEV' if prediction.runtime == 'vm' else 'SGX'}"


def place_text(prediction: Prediction) -> str:
    return "in a confidential VM" if prediction.runtime == "vm" else "in an enclave"


def rate_unit(prediction: Prediction) -> str:
    return f"{'operations' if prediction.operations else 'requests'} a second"


def _headline(prediction: Prediction) -> Iterator[Text]:
    slowdown, in_vm = prediction.slowdown, prediction.runtime == "vm"
    yield from title(prediction)
    yield Text()
    yield Text.assemble(
        ("Slowdown  ", "bold"),
        (format_times(slowdown.estimate), "bold magenta"),
        f" ({range_text(slowdown)}), ",
        (basis_text(prediction), "italic"),
    )
    inside = place_text(prediction)
    if server := prediction.server:
        yield from labelled(
            "Peak",
            f"{format_rate(server.native_throughput)} {rate_unit(prediction)} natively, "
            f"{format_rate(server.enclave_throughput)} {inside}, "
            f"with {counted(server.connections, 'connection')}",
        )
    else:
        native, enclave = prediction.native.seconds, prediction.enclave.seconds
        yield from labelled(
            "Time", f"{format_seconds(native)} natively, {format_seconds(enclave)} {inside}"
        )
    if not in_vm:
        startup = format_seconds(prediction.enclave.startup_seconds)
        until = "get to the load, preparing included" if prediction.server else "load the program"
        yield from labelled("Start-up", f"{startup} more, once, to build the enclave and {until}")
    for warning in prediction.warnings:
        yield from labelled("Warning", warning, "bold yellow")


def cause_label(cause: str, runtime: str = "") -> str:
    label = dict(_native.cause_labels()).get(cause, cause)
    return label.replace("enclave", "VM") if runtime == "vm" else label


def main_causes(prediction: Prediction) -> list[tuple[str, float]]:
    """What adds the most CPU seconds, in order, and then the rest as one."""
    gross = _gross(prediction)
    ranked = sorted(prediction.added_cpu_seconds.items(), key=lambda item: -item[1])
    rows = [
        (cause_label(cause, prediction.runtime), seconds)
        for cause, seconds in ranked[:_MOST_CAUSES]
        if seconds > _SMALLEST_SHARE * gross
    ]
    rest = gross - sum(seconds for _, seconds in rows)
    if rest > _SMALLEST_SHARE * gross:
        rows.append(("everything else", rest))
    return rows


def _causes(prediction: Prediction) -> Iterator[Text]:
    native = format_seconds(prediction.native.cpu_seconds)
    enclave = format_seconds(prediction.enclave.cpu_seconds)
    yield Text.assemble(("Why       ", "bold"), f"CPU time goes from {native} to {enclave}")
    gross = _gross(prediction)
    for label, seconds in main_causes(prediction):
        yield Text.assemble(
            f"  {fit(label, 37)} ",
            (bar(seconds / gross, _BAR_WIDTH), "magenta"),
            f" {seconds / gross:>4.0%} {format_seconds(seconds):>10}",
        )
    saved = gross - sum(prediction.added_cpu_seconds.values())
    if saved > _SMALLEST_SHARE * gross:
        label = fit("saved by serving syscalls inside", WIDTH - 12)
        yield Text(f"  {label}{format_seconds(-saved):>10}")


def _culprits(prediction: Prediction) -> Iterator[Text]:
    least = _SMALLEST_SHARE * _gross(prediction)
    syscalls = [(cost.name, "", cost) for cost in prediction.syscalls]
    files = [(cost.name, f" ({cost.protection})", cost) for cost in prediction.files]
    heading = f"{'calls':>14}{'OCALLs':>14}{'added':>11}"
    for title, rows in (("Costliest syscalls", syscalls), ("Costliest files", files)):
        shown = [row for row in rows[:_MOST_LINES] if row[2].added_cpu_seconds > least]
        if shown:
            yield Text.assemble((title.ljust(WIDTH - len(heading)), "bold"), heading)
            heading = ""
        for name, note, cost in shown:
            figures = (
                f"{format_count(cost.calls):>14}{format_count(cost.ocalls):>14}"
                f"{format_seconds(cost.added_cpu_seconds):>11}"
            ).lstrip()
            room = WIDTH - len(figures) - 4
            label = fit(name, room - len(note), keep_end=True).rstrip() + note
            yield Text(f"  {fit(label, room)}  {figures}")


def facts(prediction: Prediction) -> Iterator[Paragraph]:
    sizing, counts, machine = prediction.sizing, prediction.counts, prediction.machine
    values = prediction.settings.values
    calls = f"{format_count(counts.syscalls)} syscalls make {format_count(counts.ocalls)} OCALLs"
    calls += " (calls to the host)"
    if prediction.operations:
        calls += f", {format_count(counts.ocalls / prediction.operations)} for each operation"
        if prediction.server:
            calls += f" ({format_count(prediction.server.peak_ocalls_per_operation)} at the peak)"
    if counts.epc_faults:
        calls += f"; {format_count(counts.epc_faults)} EPC faults"
    yield Paragraph("Calls", calls)

    memory = f"maps {format_size(sizing.peak_mapped_bytes)}"
    used = f"uses {format_size(sizing.used_bytes)}"
    if sizing.enclave_bytes:
        memory += f", in an enclave of {format_size(sizing.enclave_bytes)}"
        used += f", with {format_size(values['epc_bytes'])} of protected memory (EPC)"
    threads = counted(sizing.peak_threads, "thread")
    if sizing.peak_processes > 1:
        threads = f"{sizing.peak_processes} processes of up to {threads}"
    yield Paragraph("Sizing", f"{memory}; {used}; {threads}")

    speed = values["cpu_speed"]
    yield Paragraph(
        "Native",
        f"{format_seconds(prediction.native.seconds)} on the recording machine "
        f"({machine.cpu_model}, {counted(machine.cores, 'core')})"
        + ("; --cpu-speed scales it" if speed == 1 else f", made {speed:g} times as fast"),
    )


def _gross(prediction: Prediction) -> float:
    return sum(max(seconds, 0) for seconds in prediction.added_cpu_seconds.values())
