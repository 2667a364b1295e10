"""A platform's fitted constants, and how well they predict what was kept out of the fit."""

from collections.abc import Iterator

from enclavelab.core.units import counted, format_seconds
from enclavelab.platforms import specs
from enclavelab.platforms.quantities import format_value
from enclavelab.report.charts import Axis, Bar, BarChart
from enclavelab.report.notes import Note, Notes, noted, warnings
from enclavelab.report.tables import Cell, Column, Table, Worded, brief_table, detail_columns
from enclavelab.report.text import sentences, shell_line
from enclavelab.report.view import Figure, Shown, View
from enclavelab.report.views.bases import against, bases, not_measured
from enclavelab.results.calibration import Calibration

_FITTED_TO = {
    "hardware": "times in a real {}",
    "emulated": "the emulator's times",
    "no-enclave": "a real runtime without an enclave",
}
_SHARED_MODEL = "The emulator uses the same cost model, so this is no evidence about hardware."


def view(calibration: Calibration, written: str | None = None) -> View:
    """`written` is the platform file that was made from it."""
    basis, base, count = calibration.basis, calibration.base, len(calibration.fitted)
    meaning = f"fitted to {_FITTED_TO[basis].format(calibration.settings.technology.place)}"
    meaning += against(calibration.settings)
    meaning += "" if basis == "hardware" else f"; {not_measured(calibration.settings)}"
    figures, verdict = [Figure("Constants fitted", str(count))], ""
    if checks := [timing for timing in calibration.timings if timing.held_out]:
        worst = max(abs(each.error(each.predicted_ns)) for each in checks)
        before = max(abs(each.error(each.base_predicted_ns)) for each in checks)
        verdict = (
            f"On {counted(len(checks), 'benchmark')} kept out of the fit, the worst error is "
            f"{worst:.0%}, against {before:.0%} for {base}."
        )
        figures.append(Figure("Worst error, fitted", f"{worst:.0%}", "on what was kept out"))
        figures.append(Figure(f"Worst error, {base}", f"{before:.0%}", "on the same"))
    took = f"{counted(calibration.runs, 'round')} in {format_seconds(calibration.seconds)}"
    subject = f"{calibration.on}, {took}"
    doubt = _SHARED_MODEL if basis == "emulated" else ""
    answer = sentences(f"It fitted {counted(count, 'constant')}.", verdict, doubt)
    opening = [Note("Result", answer, "answer"), Note("Backend", subject)]
    return View(
        "Calibration",
        subject,
        sentences(f"{counted(count, 'constant')} {meaning}.", verdict, doubt),
        figures,
        [
            Notes("", [*opening, Note("Basis", f"{basis}: {meaning}")], brief=True),
            _constants(calibration),
            *_timings(calibration),
            Notes("Warnings and notes", list(_notes(calibration, written))),
        ],
    )


def _constants(calibration: Calibration) -> Table:
    rows: list[list[Cell | Worded]] = []
    for name, fitted in calibration.fitted.items():
        spec, numbers = specs()[name], (fitted.constant.value, *fitted.constant.range)
        value, low, high, base = (
            Worded(n, format_value(spec, n)) for n in (*numbers, fitted.base_value)
        )
        ends = "" if low.text == high.text else f"{low.text} to {high.text}"
        rows.append([name, spec.unit, value, low, high, ends, base])
    columns: list[Column | str] = ["Constant", *detail_columns("Unit"), Column("Fitted", "fitted")]
    columns += [*detail_columns("Low", "High"), Column("", "range")]
    return Table(
        "constants", "Constants", [*columns, Column(f"On {calibration.base}", "base")], rows
    )


def _timings(calibration: Calibration) -> Iterator[Shown]:
    basis, rows, bars = calibration.basis, [], []
    for each in (timing for timing in calibration.timings if timing.held_out):
        times = (max(each.native_ns + ns, 0) / 1e9 for ns in (each.added_ns, each.predicted_ns))
        error, before = each.error(each.predicted_ns), each.error(each.base_predicted_ns)
        rows.append([each.name, *map(format_seconds, times), f"{error:+.0%}", f"{before:+.0%}"])
        bars.append(Bar(each.name, error, "fitted"))
        bars.append(Bar(each.name, before, f"{calibration.base}, before the fit"))
    yield brief_table("", ["Not fitted to", basis, "predicted", "error", "with base"], rows)
    yield BarChart(
        "held-out",
        "Errors on benchmarks kept out of the fit",
        bars,
        Axis("Error of the predicted time (%)", format="%"),
        "Nearer to zero is better.",
        basis=bases([basis, "predicted"]),
    )
    yield Table(
        "timings",
        "Every microbenchmark",
        ["Benchmark", "Fitted to", "Native (ns)", f"Added, {basis} (ns)", "Added, predicted (ns)"],
        [
            [t.name, "no" if t.held_out else "yes", t.native_ns, t.added_ns, t.predicted_ns]
            for t in calibration.timings
        ],
        "For one operation.",
        basis=bases([basis, "native", "predicted"]),
        detail=True,
    )


def _notes(calibration: Calibration, written: str | None) -> Iterator[Note]:
    if rough := ", ".join(name for name, fitted in calibration.fitted.items() if fitted.rough):
        yield Note("Rough", f"{rough}: not within 10%. Stop other programs, or raise --runs.")
    yield from noted("Kept", (f"{name}: {reason}" for name, reason in calibration.kept.items()))
    yield Note("Base", f"{calibration.base} gives every constant that was not fitted")
    yield from warnings(calibration.warnings)
    if written:
        path = written if "/" in written or written.endswith(".toml") else f"./{written}"
        command = f"enclavelab predict --platform {shell_line([path])} -- COMMAND"
        yield Note("Next", "Predict with the fitted platform:", code=[command])
