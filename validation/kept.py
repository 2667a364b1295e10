"""The small profiles of published cases that the tests price, so that no error grows unseen.

A test fails if a case's error grows by more than one point. These are recordings of their own, so
their errors differ a little from the table's. Those of `teebench-*` are of the optimised build
alone, and differ more.

To add cases, or to accept a change, run `python -m validation --no-emulator --keep CASE...`. A
profile holds paths, so do that in a copy of the source whose path you are willing to publish.
"""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from enclavelab.core.files import write_text
from enclavelab.core.units import format_size
from enclavelab.platforms.resolve import pairs_of
from validation.cases import Case
from validation.comparison import Row
from validation.reproduction import Reproduction
from validation.running import Recordings, predicted_row

FOLDER = Path(__file__).with_name("profiles")
MOST_BYTES = 320_000
"""Of a profile that is kept."""
_INDEX = FOLDER / "index.json"


def kept() -> dict[str, Any]:
    """By case: its profiles, the mounts that they were recorded under, and its error."""
    return dict(json.loads(_INDEX.read_text(encoding="utf-8"))) if _INDEX.exists() else {}


def priced(case: Case, reproduction: Reproduction) -> Row:
    """From the kept profiles."""
    entry = kept()[case.id]
    options = replace(reproduction.options, mounts=entry["mounts"])
    recordings = Recordings(*(FOLDER / name for name in entry["profiles"]))
    return predicted_row(case, replace(reproduction, options=options), recordings)


def keep(row: Row, reproduction: Reproduction, recordings: Recordings) -> None:
    """Make this run the case's standard if its profiles are small. Reports a skip or a rise."""
    paths = [path for path in recordings if path]
    index, error = kept(), round(row.error, 4)
    before = index.get(row.case)
    if (size := max(path.stat().st_size for path in paths)) > MOST_BYTES:
        print(
            f"{row.case} is not kept: a profile has {format_size(size)}, and the limit is "
            f"{format_size(MOST_BYTES)}." + (" Its earlier profiles stay." if before else ""),
            file=sys.stderr,
        )
        return
    if before and abs(error) > abs(before["error"]):
        print(
            f"{row.case}: the stored error grows from {before['error']:+.2%} to {error:+.2%}.",
            file=sys.stderr,
        )
    FOLDER.mkdir(exist_ok=True)
    for path in paths:
        shutil.copyfile(path, FOLDER / path.name)
    index[row.case] = {
        "profiles": [path.name for path in paths],
        "mounts": dict(pairs_of(reproduction.options.mounts, "PATH=KIND")),
        "error": error,
    }
    write_text(_INDEX, json.dumps(index, indent=1, sort_keys=True) + "\n")
    used = {name for entry in index.values() for name in entry["profiles"]}
    for path in FOLDER.glob("*.profile"):
        if path.name not in used:
            path.unlink()
