"""A module for each kind of document, named after it, whose `view` says what to show."""

from collections.abc import Iterable
from importlib import import_module

from enclavelab.report.tables import Cell
from enclavelab.report.view import View
from enclavelab.results import Document


def view_of(document: Document, **asked: object) -> View:
    """`asked` is what a command knows beside its result, such as the options that it was given."""
    view: View = import_module(f"{__name__}.{document.kind}").view(document, **asked)
    return view


def full_view_of(document: Document) -> View:
    """For a page or an export."""
    return view_of(document).in_full(getattr(document, "basis", ""))


def records_of(document: Document) -> Iterable[dict[str, Cell]]:
    """For a spreadsheet, the runs or trials of a kind that has them."""
    return list(import_module(f"{__name__}.{document.kind}").records(document))
