"""The generated part of docs/accuracy.md."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from validation.comparison import Row, summarize

START = "<!-- Generated: start -->"
END = "<!-- Generated: end -->"


def render(rows: Sequence[Row], differences: Mapping[str, str], reasons: Mapping[str, str]) -> str:
    parts = [
        markdown_table(
            ("Cases", "Number", "Median error", "Within the range", "Median high / low"),
            _summaries(rows),
        ),
        markdown_table(
            ("Case", "Published", "Predicted (range)", "Emulated", "Error", "Held", "Fitting"),
            map(cells, rows),
        ),
    ]
    if differences:
        parts.append(
            markdown_table(("Cases", "How the reproduction differs"), _grouped(differences))
        )
    if reasons:
        parts.append(markdown_table(("Not reproduced", "Why"), _grouped(reasons)))
    return "\n\n".join(parts)


def with_tables(page: str, tables: str) -> str:
    before, rest = page.split(START)
    return f"{before}{START}\n\n{tables}\n\n{END}{rest.split(END)[1]}"


def cells(row: Row) -> tuple[str, ...]:
    judged = (f"{row.error:+.0%}", "yes" if row.held else "no")
    return (
        f"`{row.case}`",
        f"{row.published:.2f}",
        f"{row.predicted:.2f} ({row.low:.2f}–{row.high:.2f})",
        "not run" if row.emulated is None else f"{row.emulated:.2f}",
        *(("client-limited", "") if row.client_limited else judged),
        "fitted" if row.fitted else "in view" if row.in_view else "no",
    )


def _summaries(rows: Sequence[Row]) -> Iterable[tuple[str, ...]]:
    unfitted = [row for row in rows if not row.fitted]
    groups = {
        "Fitted": [row for row in rows if row.fitted],
        "Not fitted": unfitted,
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


def _grouped(texts: Mapping[str, str]) -> Iterable[tuple[str, ...]]:
    cases = defaultdict(list)
    for case, text in texts.items():
        cases[text].append(f"`{case}`")
    return ((", ".join(names), text) for text, names in cases.items())


def markdown_table(heads: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(line)} |" for line in (heads, *lines))
    return "\n".join([first, "|---" * len(heads) + "|", *rest])
