"""A calibration as one screen."""

from collections.abc import Iterator

from rich.text import Text

from enclavelab.core.units import format_seconds
from enclavelab.platforms import specs
from enclavelab.platforms.quantities import format_value
from enclavelab.report.terminal.text import Paragraph, fit, hanging, labelled, shell_line
from enclavelab.results.calibration import Calibration, Fitted

MEANINGS = {
    "hardware": "fitted to times in a real enclave",
    "emulated": "fitted to the emulator's times; not measured on SGX",
    "no-enclave": "fitted to a real runtime without an enclave; not measured on SGX",
}


def calibration_screen(calibration: Calibration, written: str | None = None) -> Iterator[Text]:
    """`written` is the platform file that was made from it."""
    took = format_seconds(calibration.seconds)
    yield from labelled("Backend", f"{calibration.on}, {calibration.runs} rounds in {took}")
    yield from labelled("Basis", f"{calibration.basis}: {MEANINGS[calibration.basis]}")
    yield Text()
    yield from _constants(calibration)
    yield Text()
    yield from _held_out(calibration)
    yield from hanging(calibration_notes(calibration))
    if written:
        path = written if "/" in written or written.endswith(".toml") else f"./{written}"
        command = shell_line(["enclavelab", "predict", "--platform", path])
        yield Text.assemble(("Next".ljust(10), "bold"), f"{command} -- COMMAND")


def calibration_notes(calibration: Calibration) -> Iterator[Paragraph]:
    if rough := [name for name, fitted in calibration.fitted.items() if fitted.rough]:
        advice = "Stop other programs, or raise --runs."
        yield Paragraph("Rough", f"{', '.join(rough)}: not within 10%. {advice}")
    for name, reason in calibration.kept.items():
        yield Paragraph("Kept", f"{name}: {reason}")
    yield Paragraph("Base", f"{calibration.base} gives every constant that was not fitted")
    for warning in calibration.warnings:
        yield Paragraph("Warning", warning, "bold yellow")


def _constant_cells(name: str, fitted: Fitted) -> tuple[str, str, str]:
    """Its value, its range and the base platform's value."""
    value, low, high, base = (
        format_value(specs()[name], number)
        for number in (fitted.constant.value, *fitted.constant.range, fitted.base_value)
    )
    return value, "" if low == high else f"{low} to {high}", base


def _constants(calibration: Calibration) -> Iterator[Text]:
    yield Text(f"{'Constant':<20}{'fitted':>12}{'range':>26}{'base':>12}", "bold")
    for name, fitted in calibration.fitted.items():
        value, span, base = _constant_cells(name, fitted)
        yield Text(f"{name:<20}{value:>12}{span:>26}{base:>12}")


def _held_out(calibration: Calibration) -> Iterator[Text]:
    checks = [timing for timing in calibration.timings if timing.held_out]
    if not checks:
        return
    heads = f"{calibration.basis:>12}{'predicted':>12}{'error':>8}{'with base':>12}"
    yield Text(f"{'Not fitted to':<26}{heads}", "bold")
    for timing in checks:
        taken, predicted = (
            format_seconds(max(timing.native_ns + added, 0) / 1e9)
            for added in (timing.added_ns, timing.predicted_ns)
        )
        error, before = timing.error(timing.predicted_ns), timing.error(timing.base_predicted_ns)
        yield Text(
            f"{fit(timing.name, 26)}{taken:>12}{predicted:>12}{error:>+8.0%}{before:>+12.0%}"
        )
    yield Text()
