"""The one way in which a finding is shown."""

from collections.abc import Iterable, Sequence

from enclavelab.core.units import MIB, counted, format_seconds, format_size, format_times
from enclavelab.report.notes import Note, Notes, Tone, listed, noted
from enclavelab.report.text import gist, sentences, shell_line
from enclavelab.results import Finding, Gain
from enclavelab.results.finding import Evidence
from enclavelab.results.stacks import Place

SEE_WARNINGS = "See the warnings at the end."
_MOST_EVIDENCE, _SHORT_EVIDENCE = 5, 2
# A time that is less than this share of the gain's largest is left out.
_SMALLEST_SHARE = 0.02
_TONES: dict[str, Tone] = {"error": "error", "insecure": "error", "warning": "warning", "note": ""}


def findings_block(findings: Iterable[Finding], graded: bool = False) -> Notes:
    notes = [finding_note(finding, graded) for finding in findings]
    return Notes("Findings and fixes", notes, apart=True)


def finding_note(finding: Finding, graded: bool = False, about: str = "") -> Note:
    """It is `graded` by its severity where it casts doubt on the result, and is not just advice."""
    label, tone = finding.severity.title(), _TONES[finding.severity]
    if not graded and finding.severity in ("error", "warning"):
        label, tone = ("Breaks", "error") if finding.breaks else ("Finding", "notice")
    if key := finding.key:
        about = f"line {finding.line}, {key}" if finding.line else f"{key} (not set)"
    seen = _evidence(finding.evidence, _MOST_EVIDENCE)
    lines = [*listed("Seen", seen), *listed("Where", map(place_text, finding.places))]
    lines += noted("Fix", [finding.fix])
    if finding.options:
        lines.append(Note("Try", code=[shell_line(finding.options)]))
    if finding.gain and (gain := gain_text(finding.gain)):
        lines.append(Note("Gain", gain + ", with the options above" * bool(finding.options)))
    if finding.security:
        lines.append(Note("Risk", f"Weakens security. {finding.security}", "risk"))
    return Note(label, f"{about or finding.id}: {finding.message}", tone, lines)


def _evidence(evidence: Sequence[Evidence], most: int) -> list[str]:
    seen = [": ".join(filter(None, (each.name, each.detail))) for each in evidence]
    if (more := len(seen) - most) > 0:
        seen[most:] = [f"and {more:,} more, which --json lists"]
    return seen


def is_grave(finding: Finding) -> bool:
    """Whether it may stop the program, lose or expose data, or put the figures in doubt.

    A warning that is only about cost has a gain.
    """
    return finding.severity != "note" and (finding.severity != "warning" or not finding.gain)


def short_findings(
    findings: Sequence[Finding], most: int = 2, whole: bool = True, graded: bool = False
) -> list[Note]:
    """Those that break the program and the `most` that matter most, with their fixes.

    Other grave ones follow, without a fix. Unless `whole`, each message is cut to its gist.
    """
    breaking = [each for each in findings if each.breaks]
    grave = [each for each in findings if is_grave(each) and not each.breaks]
    rest = sorted(
        (each for each in findings if not is_grave(each) and each.severity != "note"),
        key=lambda each: -each.gain.seconds if each.gain else 0,
    )
    ranked = [*breaking, *rest[:1], *grave, *rest[1:]]
    notes = []
    for rank, finding in enumerate(ranked):
        has_fix = finding.breaks or rank < most
        if has_fix or is_grave(finding):
            message = finding.message if (whole and has_fix) or finding.breaks else None
            cut = finding.model_copy(update={"message": message or gist(finding.message)})
            lines = _short_fix(finding) if has_fix else []
            notes.append(finding_note(cut, graded)._replace(more=lines))
    return notes


def more_findings(count: int) -> list[str]:
    return [counted(count, "more finding")] if count else []


def _short_fix(finding: Finding) -> list[Note]:
    """What a program that would fail was seen to do, the fix, and its gain and risk on one line."""
    seen = []
    if is_grave(finding):
        evidence = [e for e in finding.evidence if finding.breaks or e.kind != "process"]
        seen = noted("Seen", ["; ".join(_evidence(evidence, _SHORT_EVIDENCE))])
        seen += noted("Where", map(place_text, finding.places[:1]))
    gain = finding.gain
    text = gain_text(gain) if gain else ""
    if gain and text and gain.p50_ratio is None and "(slowdown " in text:
        bound = " falls, but not below" * gain.at_most
        text = f"{gain.basis} slowdown{bound} {format_times(gain.slowdown or 1)}"
    if not text:
        risk = noted("Risk", ["This fix weakens security."] if finding.security else [], "risk")
        return [*seen, *noted("Fix", [finding.fix]), *risk]
    options = f"with {shell_line(finding.options)}" if finding.options else ""
    text = sentences(text, options, "(weakens security)" if finding.security else "")
    return [
        *seen,
        *noted("Fix", [finding.fix]),
        Note("Gain", text, "risk" if finding.security else ""),
    ]


def place_text(place: Place) -> str:
    """'save (app.py:12), 62%'. The share is left out if it is all."""
    return place.where if place.share >= 0.995 else f"{place.where}, {place.share:.0%}"


def gain_text(gain: Gain) -> str:
    """'predicted: 1.2 s less run time (slowdown 1.40x), 64 MiB less memory'; empty for no gain."""
    times = {"run time": gain.seconds, "start-up": gain.startup_seconds}
    if abs(gain.cpu_seconds) > 1.5 * abs(gain.seconds) or gain.cpu_seconds * gain.seconds < 0:
        times["CPU time"] = gain.cpu_seconds
    least = _SMALLEST_SHARE * max(map(abs, times.values()))
    parts = []
    if gain.p50_ratio is not None and abs(saved := 1 - gain.p50_ratio) >= 0.01:
        parts.append(f"{abs(saved):.0%} {_direction(saved)} median latency at this rate")
    for name, seconds in times.items():
        if abs(seconds) > least:
            parts.append(f"{format_seconds(abs(seconds))} {_direction(seconds)} {name}")
            if name == "run time" and gain.peak_ratio is not None:
                parts[-1] = _peak_text(gain.peak_ratio)
            if name == "run time" and gain.slowdown is not None:
                # A fix can also save native time, which this ratio still has.
                as_fixed = "slowdown {}" if gain.slowdown >= 1 else "{} the present native time"
                parts[-1] += f" ({as_fixed.format(format_times(gain.slowdown))})"
    if abs(gain.memory_bytes) >= MIB:
        size = format_size(abs(gain.memory_bytes))
        parts.append(f"{size} {_direction(gain.memory_bytes)} memory")
    if not parts:
        return ""
    return f"{gain.basis}{', at most' if gain.at_most else ''}: {', '.join(parts)}"


def _peak_text(ratio: float) -> str:
    """A server runs for as long as its load lasts, so what it gains is room for more."""
    if ratio >= 2:
        return f"{format_times(ratio)} the peak throughput"
    change = f"{abs(ratio - 1):.0%}" if abs(ratio - 1) >= 0.01 else "under 1%"
    return f"{change} {_direction(1 - ratio)} peak throughput"


def _direction(saved: float) -> str:
    return "less" if saved > 0 else "more"
