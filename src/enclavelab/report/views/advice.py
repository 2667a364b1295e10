"""Advice: the settings to choose, and how the choice changes with threads, memory and machine."""

from collections.abc import Iterator

from enclavelab.core.units import MIB, format_rate, format_seconds, format_size, format_times
from enclavelab.report import charts
from enclavelab.report.charts import Axis, Bar, Point
from enclavelab.report.notes import findings_notes, notes
from enclavelab.report.terminal import advice as words
from enclavelab.report.terminal.porting import porting_paragraphs, verdict_text
from enclavelab.report.terminal.prediction import (
    basis_text,
    range_text,
    rate_unit,
    slowdown_text,
    target_text,
)
from enclavelab.report.terminal.text import shell_line
from enclavelab.report.view import Block, Chart, Figure, Note, Notes, Table, View
from enclavelab.results import Advice
from enclavelab.results.porting import PortOrShim, PortPoint

_SLOWDOWN = Axis("Slowdown (times native)")
_MOST_LINEAR = 16  # threads, on an axis that is not logarithmic


def view(advice: Advice) -> View:
    prediction = advice.prediction
    return View(
        title="Which settings to use",
        subject=f"{shell_line(prediction.command)}\n{target_text(prediction, calling=False)}",
        conclusion=_conclusion(advice),
        figures=list(_figures(advice)),
        blocks=[
            Notes(
                "The choice",
                [*_chosen(advice), *notes("", words.comparisons(advice)).items],
            ),
            _threads(advice),
            _choices(advice),
            *(_porting(advice.port_or_shim) if advice.port_or_shim else ()),
            notes("The job as recorded", words.as_recorded(advice)),
            findings_notes(advice.findings),
            *_elsewhere(advice),
            Notes("Notes", [Note(text) for text in advice.notes]),
            Notes("Left out of the predictions", [Note(text) for text in prediction.left_out]),
        ],
    )


def _conclusion(advice: Advice) -> str:
    best, secure = advice.best, advice.best_secure
    text = (
        f"The best choice is {words.choice_name(advice, best)}, at a slowdown of "
        f"{slowdown_text(best.slowdown)}: {basis_text(advice.prediction)}."
    )
    if secure != best:
        text += (
            f" It is not secure; the best that is secure is {words.choice_name(advice, secure)}, "
            f"at {format_times(secure.slowdown.estimate)}."
        )
    if advice.too_close_to_call:
        text += " Another calling mode may be as fast."
    if advice.port_or_shim:
        text += f" Port or shim? {verdict_text(advice.port_or_shim)}"
    return text


def _figures(advice: Advice) -> Iterator[Figure]:
    is_server = advice.prediction.server is not None
    for label, choice in words.chosen(advice).items():
        slowdown, speed = choice.slowdown, words.speed_text(advice, choice.throughput)
        estimate = format_times(slowdown.estimate)
        yield Figure(f"{label}: slowdown", estimate, advice.basis, range_text(slowdown))
        if is_server:
            yield Figure(f"{label}: peak", speed, advice.basis, rate_unit(advice.prediction))
        else:
            yield Figure(f"{label}: run time", speed, advice.basis)
    if advice.best == advice.best_secure and advice.best.enclaves:
        yield Figure("Start-up", format_seconds(advice.best.startup_seconds), advice.basis)


def _chosen(advice: Advice) -> Iterator[Note]:
    for label, choice in words.chosen(advice).items():
        text = "\n".join(each.text for each in words.choice_paragraphs(label, advice, choice))
        code = ["# options", shell_line(choice.options)] if choice.options else []
        code += ["# manifest", *words.manifest_lines(choice)] if choice.manifest else []
        yield Note(text, label, "\n".join(code), warning=not choice.secure)


def _throughput(advice: Advice) -> str:
    unit = rate_unit(advice.prediction) if advice.prediction.server else "runs a second"
    return f"Throughput ({unit})"


def _threads(advice: Advice) -> Chart:
    workers = words.PLURALS[advice.workers]
    points = [
        Point(
            point.threads,
            point.throughput,
            words.curve_name(advice, curve),
            note="extrapolated" if point.extrapolated else "as recorded",
        )
        for curve in advice.curves
        for point in curve.points
    ]
    counts = {point.x for point in points}
    throughput = Axis(_throughput(advice))
    sentences = [f"Crossover: {each.text}." for each in words.crossovers(advice)]
    if len(counts) == 1:
        chart = charts.bars((Bar(point.series, point.y) for point in points), throughput)
        title = "Throughput in each calling mode"
    else:
        across = Axis(workers.capitalize(), max(counts) > _MOST_LINEAR, "d", zero=False)
        chart = charts.lines(points, across, throughput)
        title = f"Throughput against {workers}"
        doubt = ", and hold only if the program can use them" * (advice.scaling == "hypothetical")
        recorded = f"It was recorded with {advice.recorded_threads}."
        sentences.insert(0, f"{recorded} Other counts are extrapolated{doubt}.")
    return Chart("threads", title, advice.basis, chart, " ".join(sentences))


def _choices(advice: Advice) -> Table:
    columns = ["Choice", "Secure", _throughput(advice), "Slowdown (x)", "Low (x)", "High (x)"]
    return Table(
        "choices",
        "Each calling mode at its best",
        advice.basis,
        [*columns, "Start-up (s)"],
        [
            [
                words.choice_name(advice, choice),
                "yes" if choice.secure else "no",
                choice.throughput,
                *(choice.slowdown.estimate, choice.slowdown.low, choice.slowdown.high),
                choice.startup_seconds,
            ]
            for choice in advice.choices
        ],
        "A slowdown is against a native run with as many threads, and leaves out start-up.",
    )


def _porting(answer: PortOrShim) -> Iterator[Block]:
    rate = answer.sensitive.ecall_rate
    sides = {"port": answer.port, "shim": answer.shim}
    if answer.curve:
        shim = [PortPoint(native_rate=p.native_rate, slowdown=answer.shim) for p in answer.curve]
        chart = charts.lines(
            (
                Point(p.native_rate, p.slowdown.estimate, side, p.slowdown.low, p.slowdown.high)
                for side, curve in zip(sides, (answer.curve, shim), strict=True)
                for p in curve
            ),
            Axis("ECALLs a second of native run time", log=True, format="~s"),
            _SLOWDOWN,
            bands=True,
        )
        caption = "Lower is faster. The bands are the ranges."
        if answer.flip:
            flip = answer.flip.native_rate
            chart = charts.marked(chart, f"flips at {format_rate(flip)}", x=flip)
        caption += f" This job's rate is {format_rate(rate)}"
        caption += f" ({answer.sensitive.origins['ecall_rate']})."
    else:
        bars = (Bar(side, s.estimate, low=s.low, high=s.high) for side, s in sides.items())
        chart, caption = charts.bars(bars, _SLOWDOWN), "Shorter is faster. The lines are ranges."
    yield Chart("port-or-shim", "Port or shim", answer.basis, chart, caption)
    yield notes("Port or shim: the reasons", porting_paragraphs(answer))


def _elsewhere(advice: Advice) -> Iterator[Chart]:
    if advice.epc:
        target = advice.settings.values["epc_bytes"]
        points = (
            Point(point.bytes / MIB, point.slowdown, note=f"{point.epc_faults:,} EPC faults")
            for point in advice.epc
        )
        chart = charts.lines(points, Axis("EPC (MiB)", log=True), _SLOWDOWN)
        yield Chart(
            "epc",
            "With more or less protected memory",
            advice.basis,
            charts.marked(chart, f"EPC: {format_size(target)}", x=target / MIB),
            f"The job as recorded. It uses {format_size(advice.prediction.sizing.used_bytes)}.",
        )
    yield Chart(
        "platforms",
        "On other platforms",
        advice.basis,
        charts.bars(
            (Bar(f"{each.platform} ({each.runtime})", each.slowdown) for each in advice.platforms),
            _SLOWDOWN,
        ),
        f"The job as recorded, with as many cores. The target is {advice.settings.platform}.",
    )
