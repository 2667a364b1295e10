"""Each chart and table of a report as a file of its own."""

from collections.abc import Collection, Iterator, Sequence

import vl_convert

from enclavelab.report import vega
from enclavelab.report.markdown import markdown
from enclavelab.report.spreadsheet import table_csv
from enclavelab.report.view import Chart, Table
from enclavelab.report.views import view_of
from enclavelab.results import Document

_PNG_SCALE = 2


def exported(documents: Sequence[Document], formats: Collection[str]) -> dict[str, bytes]:
    """The files' contents by name. With several documents, a name starts with its number."""
    files = {}
    for number, document in enumerate(documents, 1):
        prefix = f"{number}-{document.kind}-" if len(documents) > 1 else ""
        for block in view_of(document).blocks:
            if isinstance(block, Chart | Table):
                for suffix, data in _contents(block, formats):
                    files[f"{prefix}{block.name}.{suffix}"] = data
    return files


def _contents(block: Chart | Table, formats: Collection[str]) -> Iterator[tuple[str, bytes]]:
    if isinstance(block, Table):
        if "csv" in formats:
            yield "csv", table_csv(block.columns, block.rows, block.basis).encode()
        if "md" in formats:
            yield "md", markdown(block).encode()
    elif {"svg", "png", "pdf"} & set(formats):
        svg = vega.svg(vega.specification(block, titled=True))
        if "svg" in formats:
            yield "svg", svg.encode()
        if "png" in formats:
            yield "png", vl_convert.svg_to_png(svg, scale=_PNG_SCALE)
        if "pdf" in formats:
            yield "pdf", vl_convert.svg_to_pdf(svg)
