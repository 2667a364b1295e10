"""The [borrow] table, by which a job file takes values from another instead of holding them."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.files import read_toml

BORROW = "borrow"
_FORM = 'Write it like "../job.toml" = ["target.env"] under [borrow].'


def with_borrowed(
    table: dict[str, Any], path: Path | str, borrowers: Collection[str] = ()
) -> dict[str, Any]:
    """The table of the job file `path`, with what it borrows in the place of [borrow]."""
    table = dict(table)
    lenders = table.pop(BORROW, {})
    if not (isinstance(lenders, dict) and all(isinstance(each, list) for each in lenders.values())):
        raise BadInput(f"{path}: [borrow] does not list keys by file.", _FORM)
    for name, keys in lenders.items():
        lender = Path(path).parent / name
        if os.path.realpath(lender) in borrowers:
            raise BadInput(
                f"{lender} borrows from itself.", "Write the values in one of the files."
            )
        fix = f"Correct [borrow] in {path}, or write the values there."
        if not os.path.isfile(lender):
            raise BadInput(f"{path} borrows values from {lender}, which is not there.", fix)
        theirs = with_borrowed(read_toml(lender), lender, {*borrowers, os.path.realpath(lender)})
        for key in keys:
            part, _, inner = str(key).partition(".")
            ours, lent = table.get(part, {}), theirs.get(part)
            if not (isinstance(lent, dict) and inner in lent):
                raise BadInput(f"{path} borrows {key} from {lender}, which has none.", fix)
            if not isinstance(ours, dict) or inner in ours:
                raise BadInput(f"{path} both borrows {key} and sets it.", "Keep one of the two.")
            table[part] = ours | {inner: lent[inner]}
    return table
