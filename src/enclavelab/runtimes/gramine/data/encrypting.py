"""Making the encrypted copy. Originals are only read, and what the program wrote is kept.

A file counts as changed if its size or modification time has. A new or changed original is copied,
unless the program has written or removed its copy, and then nothing at all is changed. The same
refusal keeps a database from being put together out of two states.
"""

import ctypes
import os
import secrets
from collections.abc import Collection, Iterator
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.files import atomic_write, blank, cannot_write
from enclavelab.core.units import counted, first_few
from enclavelab.runtimes.gramine.data import pf_crypt
from enclavelab.runtimes.gramine.data.folders import RECORD, Tree, has_files, stamp, stems, walk
from enclavelab.runtimes.gramine.data.installer import state
from enclavelab.runtimes.gramine.data.plan import DataPlan, Record, Store, changing, settle
from enclavelab.runtimes.gramine.writing.usage import ancestors, holder


def encrypt(application: str | Path) -> list[str]:
    """Carry out the plan of `application`, such as out/app. Returns what to tell the user."""
    store = Store.named(application)
    plan = store.plan()
    if plan.application != store.application:
        raise BadInput(
            f"This configuration was written for {os.path.dirname(plan.application)}, and an "
            "encrypted file opens only at the path where it was made.",
            "Move it back, or run configure again.",
        )
    if plan.image:
        plan.image.require_unchanged()
    os.makedirs(store.folder, 0o700, exist_ok=True)
    with store.locked():
        if os.listdir(store.folder) and not os.path.exists(f"{store.folder}/{RECORD}"):
            raise BadInput(f"{store.folder} holds other files.", "Move it away.")
        record = store.record()
        if record.made_at not in ("", store.folder):
            raise BadInput(
                f"{store.folder} was made at {record.made_at}, and opens only there.",
                "Move it back. 'enclavelab decrypt' reads it anywhere.",
            )
        record.made_at = store.folder
        try:
            settle(store)
            return _encrypt(store, plan, record)
        except OSError as error:
            raise cannot_write(error.filename or store.folder, error) from error


def _encrypt(store: Store, plan: DataPlan, record: Record) -> list[str]:
    root = plan.root
    skipped = {*plan.skipped, *store.own_files(root)}
    tree = walk(plan.sources, skipped, root)
    files = _changed_originals(store, plan, record, tree)
    _check(plan, files)
    said = list(_prepare_key(store, record)) if plan.has_key else []
    sources = {store.copy_of(path): root.host(path) for path in files}
    if plan.has_start and (os.path.exists(store.file("start")) or not os.path.exists(store.start)):
        sources[store.start] = store.file("start")
    folders = _missing_folders(store, plan, record, tree, files)
    mark = store.mark(plan).replace(store.finished, store.unfinished)
    marks = [] if os.path.exists(store.mark(plan)) else [mark]
    before = state(store.copy_of(""))

    with changing(store, record, [*map(store.copy_of, folders), *sources, *marks]):
        names = {copy.removeprefix(f"{store.folder}/"): path for copy, path in sources.items()}
        below = {
            store.copy_of(path).removeprefix(f"{store.folder}/"): root.host(path)
            for path in folders
        }
        pf_crypt.encrypt_files(names, below, store.folder, store.key_file)
        if changed := _differing(tree, walk(plan.sources, skipped, root)):
            raise BadInput(
                f"{first_few(changed)} changed while it was being copied.",
                "Stop the program that writes there, and run this again.",
            )
        for path in files:
            original = tree.files[path]
            record.stamps[path] = stamp(original), stamp(os.stat(store.copy_of(path)))
            record.modes.pop(path, None)
            if original.st_mode & 0o600 != 0o600:
                record.modes[path] = original.st_mode & 0o777
        record.copied = sorted({*record.copied, *plan.sources})
        record.folders = sorted({*record.folders, *tree.folders})
        record.written = sorted({*record.written, *plan.written})
        record.secrets, record.sealed = plan.secrets, sorted({*record.sealed, *plan.sealed})
        record.mounts, record.trusted = plan.mounts, plan.trusted
        record.states = sorted({*record.states, before, state(store.copy_of(""))})
        record.product_id, record.was_finished = plan.product_id, True
        os.makedirs(mark, exist_ok=True)
        _sync(store.folder)

    made = f"Encrypted {counted(len(files), 'file')} into {store.folder}."
    return [
        f"{made} Your original files are unchanged.",
        *said,
        *_remarks(store, plan, record, tree),
    ]


def _prepare_key(store: Store, record: Record) -> Iterator[str]:
    # gramine-manifest may write the key into this file, and keeps the mode of one that exists.
    manifest = Path(store.file("manifest"))
    if not manifest.exists():
        blank(manifest)
    manifest.chmod(0o600)
    if not (record.key_digest or os.path.lexists(store.key_file)):
        with atomic_write(store.key_file, private=True) as file:
            file.write(secrets.token_bytes(pf_crypt.KEY_BYTES))
        yield f"Made the key {store.key_file}. Back it up: without it, the encrypted data is lost."
    record.key_digest = store.checked_key(record)


def _check(plan: DataPlan, files: list[str]) -> None:
    if files and not plan.has_key:
        raise BadInput(
            f"There was no data when configure ran, and now there is {first_few(files)}.",
            "Run configure again, with --force.",
        )
    if encrypted := [path for path in files if pf_crypt.is_encrypted_file(plan.root.host(path))]:
        raise BadInput(
            f"Gramine has already encrypted {first_few(encrypted)}.",
            "Put the plain files in their place ('gramine-sgx-pf-crypt decrypt' makes them).",
        )
    if hidden := [path for path in files if path.endswith(pf_crypt.RECOVERY_SUFFIX)]:
        raise BadInput(f"Gramine keeps the name of {hidden[0]} for itself.", "Rename that file.")


def _missing_folders(
    store: Store, plan: DataPlan, record: Record, tree: Tree, files: list[str]
) -> list[str]:
    wanted = {*plan.folders, *map(os.path.dirname, [*plan.sources, *files])}
    wanted |= tree.folders.keys() - record.folders
    above = {folder for path in wanted for folder in ancestors(path)}
    return sorted(path for path in above if not os.path.exists(store.copy_of(path)))


def _differing(*trees: Tree) -> list[str]:
    one, other = ({(path, stamp(of)) for path, of in tree.files.items()} for tree in trees)
    return sorted({path for path, _ in one ^ other})


def _sync(folder: str) -> None:
    """One call for the whole file system, where fsync would take one for each file."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), folder)
    finally:
        os.close(descriptor)


def _remarks(store: Store, plan: DataPlan, record: Record, tree: Tree) -> Iterator[str]:
    if links := sorted(tree.links):
        yield f"Gramine has no links, so each of these is now a copy: {first_few(links)}."
    if left_out := sorted(tree.left_out):
        yield f"Left out sockets, pipes and links that lead to no data: {first_few(left_out)}."
    if gone := _left_behind(store, plan, record):
        yield (
            f"The program still sees {first_few(gone)}, though the original is gone. To remove "
            f"a file, delete it below {store.copy_of('')} too."
        )


def _changed_originals(store: Store, plan: DataPlan, record: Record, originals: Tree) -> list[str]:
    """Those that are new or have changed. It fails if one would undo the program's work."""
    renewed = {path for path in record.secrets if not has_files([store.copy_of(path)])}
    stamps = {path: both for path, both in record.stamps.items() if not holder(path, renewed)}
    before = {path: original for path, (original, _) in stamps.items()}
    changed = sorted(p for p, found in originals.files.items() if stamp(found) != before.get(p))

    top = store.copy_of("")
    copy = walk([top])
    now = {
        path.removeprefix(top): stamp(found)
        for path, found in copy.files.items()
        if not path.endswith(pf_crypt.RECOVERY_SUFFIX)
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
    gone = _left_behind(store, plan, record)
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


def _left_behind(store: Store, plan: DataPlan, record: Record) -> list[str]:
    """Files of the copy whose originals are gone."""
    gone = (path for path in record.stamps if not plan.root.exists(path))
    return sorted(path for path in gone if os.path.exists(store.copy_of(path)))


def _is_written(path: str, written: Collection[str]) -> bool:
    return bool(holder(path, written)) or any(stem in written for stem in stems(path))
