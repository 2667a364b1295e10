"""A platform's fitted constants, and how well they predict what was kept out of the fit."""

from collections.abc import Iterator

from enclavelab.core.units import counted, format_seconds
from enclavelab.platforms import specs
from enclavelab.report import charts
from enclavelab.report.blocks.common import bases, sentences
from enclavelab.report.charts import Axis, Bar
from enclavelab.report.notes import notes
from enclavelab.report.terminal.calibration import MEANINGS, calibration_notes
from enclavelab.report.view import Chart, Figure, Table, View
from enclavelab.results.calibration import Calibration, Timing

_SHARED_MODEL = "The emulator uses the same cost model, so this is no evidence about hardware."


def view(calibration: Calibration) -> View:
    basis, count = calibration.basis, len(calibration.fitted)
    checks = [timing for timing in calibration.timings if timing.held_out]
    figures = [Figure("Constants fitted", str(count), basis)]
    verdict = ""
    if checks:
        worst = max(abs(each.error(each.predicted_ns)) for each in checks)
        before = max(abs(each.error(each.base_predicted_ns)) for each in checks)
        verdict = (
            f"On {counted(len(checks), 'benchmark')} kept out of the fit, the worst error is "
            f"{worst:.0%}, against {before:.0%} for {calibration.base}."
        )
        figures += [
            Figure("Worst error, fitted", f"{worst:.0%}", basis, "on what was kept out"),
            Figure(f"Worst error, {calibration.base}", f"{before:.0%}", basis, "on the same"),
        ]
    constants = Table(
        "constants",
        "Constants",
        basis,
        ["Constant", "Unit", "Fitted", "Low", "High", f"On {calibration.base}"],
        [
            [name, specs()[name].unit, each.constant.value, *each.constant.range, each.base_value]
            for name, each in calibration.fitted.items()
        ],
    )
    timings = Table(
        "timings",
        "Every microbenchmark",
        bases([basis, "native", "predicted"]),
        ["Benchmark", "Fitted to", "Native (ns)", f"Added, {basis} (ns)", "Added, predicted (ns)"],
        [
            [t.name, "no" if t.held_out else "yes", t.native_ns, t.added_ns, t.predicted_ns]
            for t in calibration.timings
        ],
        "For one operation.",
    )
    took = f"{counted(calibration.runs, 'round')} in {format_seconds(calibration.seconds)}"
    return View(
        "Calibration",
        sentences(
            f"{counted(count, 'constant')} {MEANINGS[basis]}.",
            verdict,
            _SHARED_MODEL if basis == "emulated" else "",
        ),
        figures,
        [
            constants,
            *_errors(calibration, checks),
            timings,
            notes("Warnings and notes", calibration_notes(calibration)),
        ],
        f"{calibration.on} · {took}",
    )


def _errors(calibration: Calibration, checks: list[Timing]) -> Iterator[Chart]:
    bars = [
        Bar(each.name, each.error(predicted), name)
        for each in checks
        for name, predicted in (
            ("fitted", each.predicted_ns),
            (f"{calibration.base}, before the fit", each.base_predicted_ns),
        )
    ]
    if bars:
        yield Chart(
            "held-out",
            "Errors on benchmarks kept out of the fit",
            bases([calibration.basis, "predicted"]),
            charts.bars(bars, Axis("Error of the predicted time (%)", format="%")),
            "Nearer to zero is better.",
        )
