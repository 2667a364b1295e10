"""A prediction: how much slower, why, and what to do about it."""

from collections.abc import Iterator
from itertools import accumulate

from enclavelab.core.units import MIB, format_rate, format_seconds, format_size, format_times
from enclavelab.report import charts
from enclavelab.report.blocks.common import scaled
from enclavelab.report.charts import Axis, Bar, Point
from enclavelab.report.notes import findings_notes, notes
from enclavelab.report.terminal import prediction as words
from enclavelab.report.terminal.text import shell_line
from enclavelab.report.view import Chart, Figure, Note, Notes, Table, View
from enclavelab.results import Prediction

_TIMELINE_CAUSES = 3


def view(prediction: Prediction) -> View:
    return View(
        title=f"What it costs {words.place_text(prediction)}",
        subject=f"{shell_line(prediction.command)}\n{words.target_text(prediction)}",
        conclusion=_conclusion(prediction),
        figures=list(_figures(prediction)),
        blocks=[
            Notes("Warnings", [Note(text, warning=True) for text in prediction.warnings]),
            *_causes(prediction),
            findings_notes(prediction.findings),
            *_miss_ratio(prediction),
            *_timeline(prediction),
            *_costs(prediction),
            notes("Calls, memory and the recording", words.facts(prediction)),
            Notes("Left out of the prediction", [Note(text) for text in prediction.left_out]),
        ],
    )


def _conclusion(prediction: Prediction) -> str:
    text = (
        f"The slowdown {words.place_text(prediction)} is "
        f"{words.slowdown_text(prediction.slowdown)}: {words.basis_text(prediction)}."
    )
    if causes := words.main_causes(prediction):
        text += f" The largest cost is {causes[0][0]}."
    if breaks := [finding.id for finding in prediction.findings if finding.breaks]:
        text += f" It would fail without a fix for {', '.join(breaks)}."
    return text


def _figures(prediction: Prediction) -> Iterator[Figure]:
    slowdown, basis = prediction.slowdown, prediction.basis
    place = words.place_text(prediction)
    yield Figure("Slowdown", format_times(slowdown.estimate), basis, words.range_text(slowdown))
    if server := prediction.server:
        # Both peaks come from the model: the recording's load need not have reached either.
        unit = words.rate_unit(prediction)
        yield Figure("Native peak", format_rate(server.native_throughput), basis, unit)
        yield Figure(f"Peak {place}", format_rate(server.enclave_throughput), basis, unit)
    else:
        rescaled = prediction.settings.values["cpu_speed"] != 1
        native = format_seconds(prediction.native.seconds)
        yield Figure("Native time", native, basis if rescaled else "native")
        yield Figure(f"Time {place}", format_seconds(prediction.enclave.seconds), basis)
    if prediction.runtime != "vm":
        startup = format_seconds(prediction.enclave.startup_seconds)
        yield Figure("Start-up", startup, basis, "more, once")


def _causes(prediction: Prediction) -> Iterator[Chart]:
    if causes := words.main_causes(prediction):
        total = sum(seconds for _, seconds in causes)
        unit, size = scaled("s", (seconds for _, seconds in causes))
        native = format_seconds(prediction.native.cpu_seconds)
        enclave = format_seconds(prediction.enclave.cpu_seconds)
        yield Chart(
            "causes",
            "Where the added time goes",
            prediction.basis,
            charts.bars(
                (Bar(label, s / size, note=f"{s / total:.0%} of all") for label, s in causes),
                Axis(f"Added CPU time ({unit})"),
            ),
            f"CPU time goes from {native} to {enclave}.",
        )


def _costs(prediction: Prediction) -> Iterator[Table]:
    ranked = sorted(prediction.added_cpu_seconds.items(), key=lambda item: -item[1])
    added = "Added CPU time (ms)"
    slowdown = prediction.slowdown
    yield Table(
        "slowdown",
        "The slowdown and its range",
        prediction.basis,
        ["Platform", "Runtime", "Calling", "Slowdown (x)", "Low (x)", "High (x)", "Start-up (s)"],
        [
            [
                *(prediction.platform, prediction.runtime, prediction.calling),
                *(slowdown.estimate, slowdown.low, slowdown.high),
                prediction.enclave.startup_seconds,
            ]
        ],
    )
    yield Table(
        "causes",
        "Every cause",
        prediction.basis,
        ["Cause", added],
        [[words.cause_label(cause, prediction.runtime), s * 1e3] for cause, s in ranked if s],
        "A negative figure is a saving." if any(seconds < 0 for _, seconds in ranked) else "",
    )
    yield Table(
        "syscalls",
        "Costliest syscalls",
        prediction.basis,
        ["Syscall", "Calls", "OCALLs", added],
        [[c.name, c.calls, c.ocalls, c.added_cpu_seconds * 1e3] for c in prediction.syscalls],
        "The calls are counted in the native run. An OCALL is a call to the host.",
    )
    yield Table(
        "files",
        "Costliest files",
        prediction.basis,
        ["File", "Protection", "Calls", "OCALLs", added],
        [
            [file.name, file.protection, file.calls, file.ocalls, file.added_cpu_seconds * 1e3]
            for file in prediction.files
        ],
    )


def _miss_ratio(prediction: Prediction) -> Iterator[Chart]:
    if not prediction.miss_ratio_curve:
        return
    chart = charts.lines(
        (
            Point(point.bytes / MIB, point.miss_ratio, note=f"{point.misses:,} misses")
            for point in prediction.miss_ratio_curve
        ),
        Axis("Memory (MiB)", log=True),
        Axis("Page reuses that miss (%)", format="%", domain=(0, 1)),
    )
    caption = (
        "How often a page that is used again would no longer be in a memory of each size. "
        f"The program uses {format_size(prediction.sizing.used_bytes)}."
    )
    if not any(point.misses for point in prediction.miss_ratio_curve):
        caption += " The line is flat because no miss was seen at any of these sizes."
    if prediction.runtime != "vm":
        epc = prediction.settings.values["epc_bytes"]
        chart = charts.marked(chart, f"EPC: {format_size(epc)}", x=epc / MIB)
        caption += " A miss at the size of the protected memory (EPC) is a page fault."
    yield Chart("miss-ratio", "Miss-ratio curve", prediction.basis, chart, caption)


def _timeline(prediction: Prediction) -> Iterator[Chart]:
    slices = prediction.timeline
    if len(slices) < 2:
        return
    totals = {
        cause: sum(each.added_cpu_seconds.get(cause, 0) for each in slices)
        for cause in prediction.added_cpu_seconds
    }
    ranked = sorted((cause for cause in totals if totals[cause] > 0), key=lambda c: -totals[c])
    series = {"the program's own work": [each.native_cpu_seconds for each in slices]}
    for cause in ranked[:_TIMELINE_CAUSES]:
        label = words.cause_label(cause, prediction.runtime)
        series[label] = [s.added_cpu_seconds.get(cause, 0) for s in slices]
    if rest := ranked[_TIMELINE_CAUSES:]:
        series["everything else"] = [
            sum(each.added_cpu_seconds.get(cause, 0) for cause in rest) for each in slices
        ]
    yield Chart(
        "timeline",
        "Timeline",
        prediction.basis,
        charts.lines(
            (
                Point(each.end_seconds, so_far, name)
                for name, seconds in series.items()
                for each, so_far in zip(slices, accumulate(seconds), strict=True)
            ),
            Axis("Time in the recording (s)", zero=False),
            Axis("CPU time so far (s)"),
        ),
        "A cost is paid where its line is steep. Polling is left out.",
    )
