"""Making the encrypted copy. Originals are only read, and what the program wrote is kept."""

import ctypes
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.files import atomic_write, cannot_write
from enclavelab.core.units import counted, first_few
from enclavelab.runtimes.gramine.data import pf_crypt
from enclavelab.runtimes.gramine.data.changes import changed_originals, left_behind
from enclavelab.runtimes.gramine.data.folders import RECORD, Tree, stamp, walk
from enclavelab.runtimes.gramine.data.plan import Plan, Record, Store
from enclavelab.runtimes.gramine.data.undoing import changing, settle
from enclavelab.runtimes.gramine.writing.usage import ancestors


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


def _encrypt(store: Store, plan: Plan, record: Record) -> list[str]:
    skipped = {*plan.skipped, *store.own_files()}
    tree = walk(plan.sources, skipped)
    files = changed_originals(store, plan, record, tree)
    _check(plan, files)
    said = list(_prepare_key(store, record)) if plan.has_key else []
    sources = {store.copy_of(path): path for path in files}
    if plan.has_start and (os.path.exists(store.file("start")) or not os.path.exists(store.start)):
        sources[store.start] = store.file("start")
    folders = _missing_folders(store, plan, record, tree, files)
    mark = store.mark(plan).replace(store.finished, store.unfinished)
    marks = [] if os.path.exists(store.mark(plan)) else [mark]

    with changing(store, record, [*map(store.copy_of, folders), *sources, *marks]):
        _convert(store, folders, sources)
        if changed := _differing(tree, walk(plan.sources, skipped)):
            raise BadInput(
                f"{first_few(changed)} changed while it was being copied.",
                "Stop the program that writes there, and run this again.",
            )
        for path in files:
            _finish(store.copy_of(path), path, tree.files[path], record)
        record.copied = sorted({*record.copied, *plan.sources})
        record.folders = sorted({*record.folders, *tree.folders})
        record.written = sorted({*record.written, *plan.written})
        record.secrets, record.sealed = plan.secrets, sorted({*record.sealed, *plan.sealed})
        record.mounts, record.trusted = plan.mounts, plan.trusted
        record.product_id, record.was_finished = plan.product_id, True
        os.makedirs(mark, exist_ok=True)
        _sync(store.folder)

    made = f"Encrypted {counted(len(files), 'file')} into {store.folder}."
    return [f"{made} The originals are as they were.", *said, *_remarks(store, record, tree)]


def _prepare_key(store: Store, record: Record) -> Iterator[str]:
    # gramine-manifest may write the key into this file, and keeps the mode of one that exists.
    manifest = Path(store.file("manifest"))
    if not manifest.exists():
        manifest.touch(0o600)
        os.utime(manifest, (0, 0))  # Or make would take it for rendered.
    manifest.chmod(0o600)
    if not (record.key_digest or os.path.lexists(store.key_file)):
        with atomic_write(store.key_file, private=True) as file:
            file.write(secrets.token_bytes(pf_crypt.KEY_BYTES))
        yield f"Made the key {store.key_file}. Back it up: nothing else reads the copy."
    record.key_digest = store.checked_key(record)


def _check(plan: Plan, files: list[str]) -> None:
    if files and not plan.has_key:
        raise BadInput(
            f"There was no data when configure ran, and now there is {first_few(files)}.",
            "Run configure again, with --force.",
        )
    if encrypted := list(filter(pf_crypt.is_encrypted_file, files)):
        raise BadInput(
            f"Gramine has already encrypted {first_few(encrypted)}.",
            "Put the plain files in their place ('gramine-sgx-pf-crypt decrypt' makes them).",
        )
    if hidden := [path for path in files if path.endswith(pf_crypt.RECOVERY_SUFFIX)]:
        raise BadInput(f"Gramine keeps the name of {hidden[0]} for itself.", "Rename that file.")


def _missing_folders(
    store: Store, plan: Plan, record: Record, tree: Tree, files: list[str]
) -> list[str]:
    wanted = {*plan.folders, *map(os.path.dirname, [*plan.sources, *files])}
    wanted |= tree.folders.keys() - record.folders
    above = {folder for path in wanted for folder in ancestors(path)}
    return sorted(path for path in above if not os.path.exists(store.copy_of(path)))


def _convert(store: Store, folders: list[str], sources: dict[str, str]) -> None:
    for path in folders:
        os.mkdir(copy := store.copy_of(path))
        with suppress(FileNotFoundError):
            os.chmod(copy, stat.S_IMODE(os.stat(path).st_mode) | 0o700)
    names = {copy.removeprefix(f"{store.folder}/"): path for copy, path in sources.items()}
    pf_crypt.encrypt_files(names, store.folder, store.key_file)


def _differing(*trees: Tree) -> list[str]:
    one, other = ({(path, stamp(of)) for path, of in tree.files.items()} for tree in trees)
    return sorted({path for path, _ in one ^ other})


def _finish(copy: str, path: str, original: os.stat_result, record: Record) -> None:
    os.chmod(copy, original.st_mode & 0o777 | 0o600)
    os.utime(copy, ns=(original.st_atime_ns, original.st_mtime_ns))
    record.stamps[path] = stamp(original), stamp(os.stat(copy))
    record.modes.pop(path, None)
    if original.st_mode & 0o600 != 0o600:
        record.modes[path] = original.st_mode & 0o777


def _sync(folder: str) -> None:
    """One call for the whole file system, where fsync would take one for each file."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), folder)
    finally:
        os.close(descriptor)


def _remarks(store: Store, record: Record, tree: Tree) -> Iterator[str]:
    if links := sorted(tree.links):
        yield f"Gramine has no links, so each of these is now a copy: {first_few(links)}."
    if left_out := sorted(tree.left_out):
        yield f"Left out sockets, pipes and links that lead to no data: {first_few(left_out)}."
    if gone := left_behind(store, record):
        yield (
            f"The program still sees {first_few(gone)}, though the original is gone. To remove "
            f"a file, delete it below {store.copy_of('')} too."
        )
