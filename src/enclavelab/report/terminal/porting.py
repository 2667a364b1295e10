"""Port or shim, as part of a screen."""

from collections.abc import Iterator

from rich.text import Text

from enclavelab.core.units import format_rate, format_size, format_times
from enclavelab.report.terminal.prediction import slowdown_text
from enclavelab.report.terminal.text import Paragraph, hanging
from enclavelab.results.porting import PortOrShim

_CONDITIONS = {
    "fits-cache": "The sensitive data fits in the cache, and the rest does not",
    "mostly-outside": "Most of the work is outside the enclave",
    "few-ecalls": "ECALLs are fewer than the flip rate",
}


def porting_lines(answer: PortOrShim) -> list[Text]:
    basis = f"{answer.basis}, not measured on SGX"
    heading = Text.assemble(("Port or shim?", "bold"), " ", (basis, "italic"))
    return [heading, *hanging(porting_paragraphs(answer))]


def porting_paragraphs(answer: PortOrShim) -> Iterator[Paragraph]:
    yield Paragraph("Verdict", verdict_text(answer), "bold magenta")
    yield Paragraph("Shim", f"{slowdown_text(answer.shim)} with the whole program inside")
    yield Paragraph("Port", f"{slowdown_text(answer.port)} with only the sensitive part inside")
    yield Paragraph("Inside", _inside(answer))
    yield Paragraph("Flips at", _flip(answer))
    yield from _conditions(answer)
    for warning in answer.warnings:
        yield Paragraph("Warning", warning, "bold yellow")
    if answer.assumed:
        yield Paragraph("Assumed", "; ".join(answer.assumed))
    yield Paragraph("Left out", "; ".join(answer.left_out))


def verdict_text(answer: PortOrShim) -> str:
    if answer.verdict == "shim":
        return "Shim: it is faster, and needs no change to the program."
    if answer.verdict == "port":
        gain = format_times(answer.shim.estimate / answer.port.estimate)
        if answer.sensitive.origins["ecall_rate"] == "assumed":
            return f"Port, if ECALLs are rare: it is then {gain} as fast as the shim."
        return f"Port: it is {gain} as fast as the shim."
    overlap = "It is too close to call: the ranges overlap."
    if not answer.leader:
        return overlap
    return (
        f"{overlap} It leans to the {answer.leader}, which is ahead whether the platform's costs "
        "are all low or all high."
    )


def _inside(answer: PortOrShim) -> str:
    part = answer.sensitive
    figures = {
        "bytes": format_size(part.bytes),
        "share": f"{part.share * 100:.3g}% of the CPU time",
        "ecall_rate": f"{format_rate(part.ecall_rate)} calls a second of native run time",
    }
    text = ", ".join(f"{figure} ({part.origins[name]})" for name, figure in figures.items())
    return f"{', '.join(part.symbols)}: {text}" if part.symbols else text


def _flip(answer: PortOrShim) -> str:
    if not answer.flip:
        return f"no rate: on {answer.platform} the shim is as fast as a port with no ECALLs"
    ported, native = format_rate(answer.flip.rate), format_rate(answer.flip.native_rate)
    low = answer.flip.native_low
    clear = f"below {format_rate(low)} of those" if low else "at no rate"
    return (
        f"{ported} ECALLs a second of ported run time on {answer.platform}. That is {native} a "
        "second of native run time, which is what --ecall-rate counts. The port is clearly "
        f"faster {clear}, and the shim above {format_rate(answer.flip.native_high)}."
    )


def _conditions(answer: PortOrShim) -> Iterator[Paragraph]:
    held = sum(condition.holds for condition in answer.conditions)
    yield Paragraph("Rule", f"{held} of the 3 conditions for porting (Hasan et al.) hold:")
    for condition in answer.conditions:
        mark, style = ("  yes", "green") if condition.holds else ("  no", "red")
        yield Paragraph(mark, f"{_CONDITIONS[condition.id]}: {condition.evidence}", style)
