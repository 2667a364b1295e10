"""The tables of figures in docs/reference/accuracy.md."""

import statistics
from collections.abc import Iterable, Sequence

from validation.cases import is_of_a_vm
from validation.comparison import Row, summarize

START = "<!-- Generated: start -->"
END = "<!-- Generated: end -->"
SLOWED = 1.2
"""Cases that are slowed by less are easy to predict."""
_SUMMARY_HEADS = ("Number", "Median error", "Within the range", "Median high / low")
_HEADS = (
    "Case",
    "Published",
    "Predicted (range)",
    "Emulated",
    "Error",
    "Refitted",
    "Held",
    "Fitting",
)


def render(rows: Sequence[Row]) -> str:
    groups = {
        "SGX": [row for row in rows if not is_of_a_vm(row.case)],
        "TDX and SEV-SNP": [row for row in rows if is_of_a_vm(row.case)],
    }
    parts = [
        markdown_table((f"Cases of {name}", *_SUMMARY_HEADS), _summaries(group))
        for name, group in groups.items()
        if group
    ]
    parts.append(markdown_table(_HEADS, map(cells, rows)))
    return "\n\n".join(parts)


def cells(row: Row) -> tuple[str, ...]:
    refitted = "" if row.refitted is None else f"{row.refitted_error:+.0%}"
    judged = (f"{row.error:+.0%}", refitted, "yes" if row.held else "no")
    return (
        f"`{row.case}`",
        f"{row.published:.2f}",
        f"{row.predicted:.2f} ({row.low:.2f}–{row.high:.2f})",
        "not run" if row.emulated is None else f"{row.emulated:.2f}",
        *(("client-limited", "", "") if row.client_limited else judged),
        "fitted" if row.fitted else "in view" if row.in_view else "no",
    )


def _summaries(rows: Sequence[Row]) -> Iterable[tuple[str, ...]]:
    unfitted = [row for row in rows if not row.fitted]
    groups = {
        "Fitted": [row for row in rows if row.fitted],
        "Not fitted": unfitted,
        f"Not fitted, and slowed by {SLOWED}x or more": [
            row for row in unfitted if row.published >= SLOWED
        ],
        "Neither fitted nor in view": [row for row in unfitted if not row.in_view],
    }
    for name, group in groups.items():
        if summary := summarize(group):
            yield (
                name,
                str(summary.cases),
                f"{summary.median_error:.0%}",
                f"{summary.held} ({summary.held / summary.cases:.0%})",
                f"{summary.median_width:.2f}",
            )
    judged = [row for row in rows if not row.client_limited]
    if refitted := [row for row in judged if row.refitted is not None]:
        slowed = [row for row in judged if row.published >= SLOWED]
        for name, group in {
            "Fitted, each refitted without itself": refitted,
            f"All slowed by {SLOWED}x or more, the fitted ones refitted": slowed,
        }.items():
            if group:
                error = statistics.median(abs(row.refitted_error) for row in group)
                yield name, str(len(group)), f"{error:.0%}", "", ""


def markdown_table(heads: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(line)} |" for line in (heads, *lines))
    return "\n".join([first, "|---" * len(heads) + "|", *rest])
