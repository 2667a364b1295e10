"""What is wrong with a configuration that the user already has, the worst first."""

from collections import Counter

from enclavelab.core.units import counted, format_size
from enclavelab.report.charts import Axis, Bar, BarChart
from enclavelab.report.notes import Note, Notes, listed, step
from enclavelab.report.view import Figure, Short, View
from enclavelab.report.views.findings import findings_block, more_findings, short_findings
from enclavelab.report.views.verdict import settling_step, short_verdict, verdict_note
from enclavelab.results.review import Review


def view(review: Review) -> View:
    platform, subject, sizes = review.settings.platform, f"{review.file} ({review.runtime})", []
    against = f" against {counted(len(review.commands), 'profile')}, for {platform}"
    against += f", in {review.image.title}" if review.image else ""
    facts = [Note("Checked", subject + against * bool(review.commands))]
    if memory := review.memory:
        size = format_size(memory.enclave_bytes) if memory.enclave_bytes else "unknown"
        text = (
            f"configured {size}; natively the program maps {format_size(memory.peak_mapped_bytes)} "
            f"and uses {format_size(memory.working_set_bytes)}; "
            f"the EPC holds {format_size(memory.epc_bytes)}"
        )
        facts.append(Note("Memory", text))
        sizes = [
            Bar("Enclave, as configured", memory.enclave_bytes or 0, note=review.basis),
            Bar("Mapped by the program", memory.peak_mapped_bytes, note="native"),
            Bar("Used by the program", memory.working_set_bytes, note="native"),
            Bar(f"EPC of {platform}", memory.epc_bytes, note=review.basis),
        ]
    sizes, tally = [bar for bar in sizes if bar.value], f"The configuration {_tally(review)}."
    how = f"Predicted from the file{' and a native run' if review.commands else ' alone'}."
    return View(
        "Review of a configuration",
        f"{subject}, {platform}",
        tally,
        [Figure(bar.label, format_size(bar.value), basis=bar.note) for bar in sizes],
        [
            Notes("", facts, brief=True),
            findings_block(review.findings, graded=True),
            BarChart(
                "memory",
                "Sizes that are often taken for one another",
                sizes,
                Axis("Size", "B", log=None),
                "What is mapped must fit the enclave. What is used should fit the EPC.",
            ),
            Notes("Not checked", listed("Unchecked", review.unchecked)),
            Notes("", [Note("In all", tally)], brief=True, joined=bool(review.unchecked)),
        ],
        verdict=verdict_note(review, review.findings, how),
        short=[_short(review, how, [Note("Review", tally, "answer"), facts[0]])],
    )


def _short(review: Review, how: str, answer: list[Note]) -> Short:
    """Every fault is shown with its fix, since the list is what was asked for."""
    verdict = short_verdict(review, review.findings, how)
    findings = short_findings(review.findings, most=len(review.findings), graded=True)
    blocks = [
        Notes("", [verdict, *answer] if verdict else answer),
        Notes("", findings),
        Notes("", listed("Unchecked", review.unchecked)),
    ]
    more = more_findings(len(review.findings) - len(findings))
    more += ["the evidence"] * bool(findings) + ["memory sizes"] * bool(review.memory)
    correct = step("Correct the errors, then review it again.") if review.fails else []
    return Short(blocks, more, correct or settling_step(review))


def _tally(review: Review) -> str:
    counts = Counter(finding.severity for finding in review.findings)
    nouns = {"insecure": "insecure option"}
    found = ", ".join(counted(n, nouns.get(severity, severity)) for severity, n in counts.items())
    tally = (
        f"would fail ({found})" if review.fails else f"has no errors{f' ({found})' * bool(found)}"
    )
    return tally + ", as far as it was checked" * (bool(review.unchecked) and not review.fails)
