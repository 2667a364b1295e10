"""Findings, a paragraph each."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from enclavelab.core.units import MIB, format_seconds, format_size, format_times
from enclavelab.report.terminal.text import labelled, shell_line
from enclavelab.results import Finding, Gain

_MOST_EVIDENCE = 3
# A time that is less than this share of the gain's largest is left out.
_SMALLEST_SHARE = 0.02


def findings_lines(findings: Sequence[Finding]) -> list[Text]:
    """Each finding after a blank line, in the order given."""
    return [line for finding in findings for line in (Text(), *_paragraph(finding))]


def _paragraph(finding: Finding) -> Iterator[Text]:
    label, style = ("Breaks", "bold red") if finding.breaks else ("Finding", "bold yellow")
    yield from labelled(label, f"{finding.id}: {finding.message}", style)
    for index, text in enumerate(evidence_texts(finding)):
        yield from labelled("" if index else "  Seen", text)
    yield from labelled("  Fix", finding.fix)
    if finding.options:
        # Never wrapped, so that it can be copied.
        yield Text.assemble(("  Try     ", "bold"), (shell_line(finding.options), "cyan"))
    if finding.gain and (gain := gain_text(finding.gain)):
        yield from labelled("  Gain", gain)
    if finding.security:
        yield from labelled("  Risk", f"Weakens security. {finding.security}", "bold red")


def evidence_texts(finding: Finding) -> list[str]:
    return [
        f"{evidence.name}: {evidence.detail}" if evidence.detail else evidence.name
        for evidence in finding.evidence[:_MOST_EVIDENCE]
    ]


def gain_text(gain: Gain) -> str:
    """'predicted: 1.2 s less run time (slowdown 1.40x), 64 MiB less memory'; empty for no gain."""
    times = {"run time": gain.seconds, "start-up": gain.startup_seconds}
    if abs(gain.cpu_seconds) > 1.5 * abs(gain.seconds) or gain.cpu_seconds * gain.seconds < 0:
        times["CPU time"] = gain.cpu_seconds
    least = _SMALLEST_SHARE * max(map(abs, times.values()))
    parts = []
    for name, seconds in times.items():
        if abs(seconds) > least:
            parts.append(f"{format_seconds(abs(seconds))} {_direction(seconds)} {name}")
            if name == "run time" and gain.slowdown is not None:
                parts[-1] += f" (slowdown {format_times(gain.slowdown)})"
    if abs(gain.memory_bytes) >= MIB:
        size = format_size(abs(gain.memory_bytes))
        parts.append(f"{size} {_direction(gain.memory_bytes)} memory")
    if not parts:
        return ""
    return f"{gain.basis}{', at most' if gain.at_most else ''}: {', '.join(parts)}"


def _direction(saved: float) -> str:
    return "less" if saved > 0 else "more"
