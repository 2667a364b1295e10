"""Each chart and table of a report as a file of its own."""

from collections.abc import Collection, Iterator, Sequence

import vl_convert

from enclavelab.report import vega
from enclavelab.report.charts import Drawn
from enclavelab.report.csv import table_csv
from enclavelab.report.markdown import markdown, summary
from enclavelab.report.notes import Notes
from enclavelab.report.tables import Table
from enclavelab.report.text import fit
from enclavelab.report.view import BASES, View
from enclavelab.report.views import full_view_of
from enclavelab.results import Document

_PNG_SCALE = 2
_LONGEST_LINE = 400


def exported(documents: Sequence[Document], formats: Collection[str]) -> dict[str, bytes]:
    """The files' contents by name. With several documents, a name starts with its number."""
    files = {}
    for number, document in enumerate(documents, 1):
        prefix = f"{number}-{document.kind}-" if len(documents) > 1 else ""
        view = full_view_of(document)
        if "md" in formats:
            files[f"{prefix}summary.md"] = summary(view).encode()
        for block in view.blocks:
            if not isinstance(block, Notes):
                for suffix, data in _contents(block, view, formats):
                    files[f"{prefix}{block.name}.{suffix}"] = data
    return files


def _contents(
    block: Drawn | Table, view: View, formats: Collection[str]
) -> Iterator[tuple[str, bytes]]:
    if isinstance(block, Table):
        if "csv" in formats:
            yield "csv", table_csv(block).encode()
        if "md" in formats:
            yield "md", markdown(block, _context(block, view)).encode()
    elif {"svg", "png", "pdf"} & set(formats):
        svg = vega.svg(vega.specification(block, _context(block, view)))
        if "svg" in formats:
            yield "svg", svg.encode()
        if "png" in formats:
            yield "png", vl_convert.svg_to_png(svg, scale=_PNG_SCALE)
        if "pdf" in formats:
            yield "pdf", vl_convert.svg_to_pdf(svg)


def _context(block: Drawn | Table, view: View) -> list[str]:
    """What the page says around a chart or table, which must now stand alone."""
    meant = (
        f"Basis: {name}, {BASES[name]}." if name in BASES else f"Basis: {name}."
        for name in block.basis.split(", ")
        if name
    )
    lines = "\n".join([view.subject, *meant, block.caption, *view.caveats()]).split("\n")
    return [fit(line, _LONGEST_LINE).rstrip() for line in lines if line]
