"""A review of a configuration, the worst first."""

from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from enclavelab.core.units import counted, format_size
from enclavelab.report.terminal.text import labelled
from enclavelab.results.finding import Finding
from enclavelab.results.review import Review

_STYLES = {"error": "bold red", "warning": "bold yellow", "insecure": "bold red", "note": "bold"}
_MOST_EVIDENCE = 5


def review_screen(review: Review) -> list[Text]:
    against = f"against {counted(len(review.commands), 'profile')}, for {review.settings.platform}"
    lines = labelled(
        "Checked", f"{review.file} ({review.runtime}) {against * bool(review.commands)}"
    )
    if memory := review.memory:
        size = format_size(memory.enclave_bytes) if memory.enclave_bytes else "unknown"
        lines += labelled(
            "Memory",
            f"configured {size}; natively the program maps {format_size(memory.peak_mapped_bytes)} "
            f"and uses {format_size(memory.working_set_bytes)}; "
            f"the EPC holds {format_size(memory.epc_bytes)}",
        )
    for finding in review.findings:
        lines += [Text(), *_paragraph(finding)]
    lines.append(Text())
    for index, text in enumerate(review.unchecked):
        lines += labelled("" if index else "Unchecked", text)
    return lines + labelled("Verdict", verdict_text(review))


def remark_text(finding: Finding) -> str:
    where = f"line {finding.line}, {finding.key}" if finding.line else f"{finding.key} (not set)"
    return f"{where}: {finding.message}"


def seen_lines(finding: Finding) -> Iterator[str]:
    for seen in finding.evidence[:_MOST_EVIDENCE]:
        yield ": ".join(filter(None, (seen.name, seen.detail)))
    if (more := len(finding.evidence) - _MOST_EVIDENCE) > 0:
        yield f"and {more:,} more, which --json lists"


def _paragraph(finding: Finding) -> list[Text]:
    lines = labelled(finding.severity.title(), remark_text(finding), _STYLES[finding.severity])
    for index, seen in enumerate(seen_lines(finding)):
        lines += labelled("" if index else "  Seen", seen)
    return lines + labelled("  Fix", finding.fix)


def verdict_text(review: Review) -> str:
    counts = Counter(finding.severity for finding in review.findings)
    nouns = {"insecure": "insecure option"}
    found = ", ".join(counted(n, nouns.get(severity, severity)) for severity, n in counts.items())
    verdict = "would fail" if review.fails else "clean" if review.clean else "may run"
    if review.unchecked and not review.fails:
        verdict += ", as far as it was checked"
    return f"{verdict}{f' ({found})' * bool(found)}. Predicted: nothing was run in an enclave."
