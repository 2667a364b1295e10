"""Which originals to bring into the encrypted copy, without undoing the program's work."""

import os
from collections.abc import Collection

from enclavelab.core.errors import BadInput
from enclavelab.core.units import first_few
from enclavelab.runtimes.gramine.data.folders import Tree, has_files, stamp, stems, walk
from enclavelab.runtimes.gramine.data.pf_crypt import RECOVERY_SUFFIX
from enclavelab.runtimes.gramine.data.plan import Plan, Record, Store
from enclavelab.runtimes.gramine.writing.usage import holder


def changed_originals(store: Store, plan: Plan, record: Record, originals: Tree) -> list[str]:
    """Those that are new or have changed. It fails if the copy cannot take them all."""
    renewed = {path for path in record.secrets if not has_files([store.copy_of(path)])}
    stamps = {path: both for path, both in record.stamps.items() if not holder(path, renewed)}
    before = {path: original for path, (original, _) in stamps.items()}
    changed = sorted(p for p, found in originals.files.items() if stamp(found) != before.get(p))

    top = store.copy_of("")
    copy = walk([top])
    now = {
        path.removeprefix(top): stamp(found)
        for path, found in copy.files.items()
        if not path.endswith(RECOVERY_SUFFIX)
    }
    touched = {path for path in now if path not in stamps or now[path] != stamps[path][1]}
    touched |= (stamps.keys() - now.keys()) & originals.files.keys()
    fix = (
        "Nothing was changed. To keep the copy, move away the originals that clash (of a "
        "database, all its files). To use the originals, save the program's work with "
        f"'enclavelab decrypt' and move {store.folder} away. Then run this again."
    )
    both = [path for path in changed if path in touched or top + path in copy.folders]
    if both := both + [path for path in originals.folders if path in now]:
        raise BadInput(f"Both the original and the copy of {first_few(both)} have changed.", fix)

    # What a program writes in one folder may be a database, whose files only fit each other.
    mounts, written = set(plan.mounts), {*plan.written, *record.written}
    gone = left_behind(store, record)
    moved_on = {holder(path, mounts): path for path in (*gone, *sorted(touched))}
    for path in changed:
        if (other := moved_on.get(holder(path, mounts))) and _is_written(path, written):
            what = "has changed in the copy" if other in touched else "is only in the copy"
            raise BadInput(
                f"The original of {path}, which the program writes, has changed, and {other} "
                f"{what}. Files from two states may not fit together.",
                fix,
            )
    return changed


def left_behind(store: Store, record: Record) -> list[str]:
    """Files of the copy whose originals are gone."""
    gone = (path for path in record.stamps if not os.path.exists(path))
    return sorted(path for path in gone if os.path.exists(store.copy_of(path)))


def _is_written(path: str, written: Collection[str]) -> bool:
    return bool(holder(path, written)) or any(stem in written for stem in stems(path))
