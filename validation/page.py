"""Writes docs/reference/accuracy.md, from a run's figures and the reproductions' own words.

`python -m validation.page` rewrites the words and keeps the figures, so it runs no case.
"""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Mapping

from enclavelab.core.files import write_text
from validation import comparison, refitting
from validation.cases import read_cases
from validation.reproduction import ROOT
from validation.reproductions import families, gather
from validation.table import END, START, markdown_table

PATH = ROOT / "docs" / "reference" / "accuracy.md"
_OPENING = """\
# Accuracy: every case

<!-- Written by `make validate` from validation/. Do not edit it. -->

These tables set enclavelab's predictions beside other people's published measurements, whose
sources are in `validation/cases.csv`. Only the Published column comes from hardware.
[The model and its accuracy](../model.md#accuracy) says what to conclude from them."""
_COLUMNS = {
    "Published, Predicted": "Slowdowns. For `tdx-*` and `snp-*` they are over a plain VM",
    "Emulated": "One noisy run of each side on the emulator, which shares the predictor's costs. "
    "It is `not run` if the case is not emulated, or if that run failed",
    "Error": "Predicted over published, less one. A `client-limited` case is in no summary",
    "Refitted": "The error of a fitted case once its constants are chosen without it",
    "Held": "Whether the published slowdown lies within the predicted range",
    "Fitting": "`fitted` if a constant was chosen to match the case. `in view` if the case was "
    "known when a mechanism, an assumed constant or the reproduction itself was chosen",
}


def render(figures: str) -> str:
    reproductions, reasons = gather()
    differences = {case: each.differs for case, each in reproductions.items()}
    notes = [
        f"### {title.removesuffix('.')}\n\n{text}"
        for title, _, text in (_words(family).partition("\n\n") for family in families())
        if text
    ]
    parts = [
        _OPENING,
        "## Results",
        f"{START}\n\n{figures}\n\n{END}",
        markdown_table(("Column", "Meaning"), _COLUMNS.items()),
        "## How a case is compared",
        *(_words(module).partition("\n\n")[2] for module in (comparison, refitting)),
        "## How the reproductions differ",
        markdown_table(("Cases", "How the reproduction differs"), _grouped(differences)),
        markdown_table(("Not reproduced", "Why"), _grouped(reasons)),
        "## Notes on the cases",
        *notes,
    ]
    return "\n\n".join(parts) + "\n"


def present_figures() -> str:
    """Those of the last run of every case."""
    return PATH.read_text(encoding="utf-8").split(START)[1].split(END)[0].strip()


def write(figures: str) -> None:
    write_text(PATH, render(figures))


def _words(module: object) -> str:
    return inspect.getdoc(module) or ""


def _grouped(texts: Mapping[str, str]) -> Iterable[tuple[str, str]]:
    cases = defaultdict(list)
    for case in read_cases():
        if text := texts.get(case):
            cases[text].append(f"`{case}`")
    return ((", ".join(names), text) for text, names in cases.items())


if __name__ == "__main__":
    write(present_figures())
