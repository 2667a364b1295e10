"""What is wrong with a configuration that the user already has."""

from collections.abc import Iterator

from enclavelab.core.units import format_size
from enclavelab.report import charts
from enclavelab.report.blocks.common import is_wide, scaled
from enclavelab.report.charts import Axis, Bar
from enclavelab.report.terminal.review import remark_text, seen_lines, verdict_text
from enclavelab.report.view import Chart, Figure, Note, Notes, View
from enclavelab.results.review import Review


def view(review: Review) -> View:
    sizes = list(_sizes(review))
    unit, scale = scaled("B", [min((size for _, size, _ in sizes), default=0)])
    bars = [Bar(label, size / scale, note=basis) for label, size, basis in sizes]
    memory = Chart(
        "memory",
        "Sizes that are often taken for one another",
        review.basis,
        charts.bars(bars, Axis(f"Size ({unit})", log=is_wide(bar.value for bar in bars))),
        "What is mapped must fit the enclave. What is used should fit the EPC.",
    )
    findings = [
        Note(
            remark_text(each),
            each.severity.title(),
            "\n".join(seen_lines(each)),
            each.severity != "note",
            each.fix,
        )
        for each in review.findings
    ]
    return View(
        "Review of a configuration",
        f"Verdict: {verdict_text(review)}",
        [Figure(label, format_size(size), basis) for label, size, basis in sizes],
        [
            Notes("Findings", findings),
            *([memory] if sizes else []),
            Notes("Not checked", [Note(text) for text in review.unchecked]),
        ],
        f"{review.file} · {review.runtime}, {review.settings.platform}",
    )


def _sizes(review: Review) -> Iterator[tuple[str, int, str]]:
    if memory := review.memory:
        if memory.enclave_bytes:
            yield "Enclave, as configured", memory.enclave_bytes, review.basis
        yield "Mapped by the program", memory.peak_mapped_bytes, "native"
        yield "Used by the program", memory.working_set_bytes, "native"
        if memory.epc_bytes:
            yield f"EPC of {review.settings.platform}", memory.epc_bytes, review.basis
