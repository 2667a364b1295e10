"""A module for each kind of document, named after it, whose `view` says what to show."""

from dataclasses import replace
from importlib import import_module

from enclavelab.report.view import Block, Notes, Table, View
from enclavelab.results import Document


def view_of(document: Document) -> View:
    """Without the blocks that have nothing in them."""
    view: View = import_module(f"{__name__}.{document.kind}").view(document)
    return replace(view, blocks=[block for block in view.blocks if not _is_empty(block)])


def _is_empty(block: Block) -> bool:
    if isinstance(block, Notes):
        return not block.items
    return isinstance(block, Table) and not block.rows
