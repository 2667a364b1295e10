"""Each chart and table of a report as a file of its own."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import vl_convert

from enclavelab.report import vega
from enclavelab.report.csv import table_csv
from enclavelab.report.markdown import markdown
from enclavelab.report.view import Chart, Table
from enclavelab.report.views import view_of
from enclavelab.results import Document

_LONGEST_NAME = 100
_PNG_SCALE = 2


def exported(documents: Sequence[Document], formats: Collection[str]) -> dict[str, bytes]:
    """The files' contents by name. With several documents, a name starts with its number."""
    files = {}
    seen = Counter[str]()
    for number, document in enumerate(documents, 1):
        prefix = f"{number}-{document.kind}-" if len(documents) > 1 else ""
        for block in view_of(document).blocks:
            if isinstance(block, Chart | Table):
                stem = prefix + _slug(block.name)
                for suffix, data in _contents(block, formats):
                    name = f"{stem}.{suffix}"
                    seen[name] += 1
                    files[name if seen[name] == 1 else f"{stem}.{seen[name]}.{suffix}"] = data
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


def _slug(name: str) -> str:
    """A block's name may hold a workload's or a parameter's, which may hold anything."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:_LONGEST_NAME].strip("-") or "untitled"
