"""Making the encrypted copy. Originals are only read, and what the copy holds is kept."""

import ctypes
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from enclavelab.configure.gramine.data import pf_crypt
from enclavelab.configure.gramine.data.folders import RECORD, Tree, has_files, walk
from enclavelab.configure.gramine.data.plan import Plan, Record, Store
from enclavelab.configure.gramine.usage import holder
from enclavelab.core.errors import BadInput
from enclavelab.core.files import atomic_write
from enclavelab.core.units import counted, first_few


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
        _discard_begun(record)
        return _encrypt(store, plan, record)


def _encrypt(store: Store, plan: Plan, record: Record) -> list[str]:
    done = {path for path in record.copied if _is_done(store, record, path)}
    fresh = [path for path in plan.sources if not holder(path, done)]
    skipped = {*plan.skipped, *store.own_files()}
    trees = {path: walk([path], skipped) for path in fresh}
    files = {
        path: found
        for tree in trees.values()
        for path, found in tree.files.items()
        if not (holder(path, done) or os.path.lexists(store.copy_of(path)))
    }
    _check(plan, list(files))
    said = []
    if plan.has_key:
        if not (record.key_digest or os.path.lexists(store.key_file)):
            with atomic_write(store.key_file, private=True) as file:
                file.write(secrets.token_bytes(pf_crypt.KEY_BYTES))
            said.append(f"Made the key {store.key_file}. Back it up: nothing else reads the copy.")
        record.key_digest = store.checked_key(record)
    sources = {store.copy_of(path): path for path in files}
    if plan.has_start and (os.path.exists(store.file("start")) or not os.path.exists(store.start)):
        sources[store.start] = store.file("start")

    record.begun = list(sources)
    unfinished = f"{store.folder}/unfinished"
    if os.path.exists(store.finished):
        os.rename(store.finished, unfinished)
    store.save(record)
    try:
        _convert(store, plan, trees, sources)
        if changed := [p for p, tree in trees.items() if _has_changed(p, tree, skipped)]:
            raise BadInput(
                f"{first_few(changed)} changed while it was being copied.",
                "Stop the program that writes there, and run this again.",
            )
    except BaseException:
        _discard_begun(record)
        store.save(record)
        raise
    for path, found in files.items():
        os.chmod(store.copy_of(path), stat.S_IMODE(found.st_mode) & 0o777 | 0o600)
        os.utime(store.copy_of(path), ns=(found.st_atime_ns, found.st_mtime_ns))
        if found.st_mode & 0o600 != 0o600:
            record.modes[path] = found.st_mode & 0o777
    _sync(store.folder)
    record.copied |= {path: tree.fingerprint() for path, tree in trees.items()}
    record.secrets, record.sealed = plan.secrets, sorted({*record.sealed, *plan.sealed})
    record.mounts, record.trusted = plan.mounts, plan.trusted
    record.begun = []
    store.save(record)
    os.makedirs(store.mark(plan).replace(store.finished, unfinished), exist_ok=True)
    os.rename(unfinished, store.finished)

    made = f"Encrypted {counted(len(files), 'file')} into {store.folder}."
    kept = _kept(store, record, [path for path in plan.sources if path in done], skipped)
    return [f"{made} The originals are as they were.", *said, *_remarks(trees), *kept]


def _is_done(store: Store, record: Record, path: str) -> bool:
    """Data is copied once: a file that is missing from the copy is one that the program removed."""
    if path in record.secrets or not record.copied[path]:
        return has_files([store.copy_of(path)])
    return True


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


def _convert(store: Store, plan: Plan, trees: dict[str, Tree], sources: dict[str, str]) -> None:
    folders = {path for tree in trees.values() for path in tree.folders}
    for path in sorted({*folders, *plan.folders, *map(os.path.dirname, plan.sources)}):
        if not os.path.exists(copy := store.copy_of(path)):
            os.makedirs(copy)
            with suppress(FileNotFoundError):
                os.chmod(copy, stat.S_IMODE(os.stat(path).st_mode) | 0o700)
    if store.start in sources:
        Path(store.start).unlink(missing_ok=True)
    names = {copy.removeprefix(f"{store.folder}/"): path for copy, path in sources.items()}
    pf_crypt.encrypt_files(names, store.folder, store.key_file)


def _has_changed(path: str, tree: Tree, skipped: set[str]) -> bool:
    return walk([path], skipped).fingerprint() != tree.fingerprint()


def _discard_begun(record: Record) -> None:
    """Gramine did not start while these were there, so they hold nothing new."""
    for path in record.begun:
        if path.startswith(f"{record.made_at}/") and path == os.path.normpath(path):
            Path(path).unlink(missing_ok=True)
    record.begun = []


def _sync(folder: str) -> None:
    """One call for the whole file system, where fsync would take one for each file."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), folder)
    finally:
        os.close(descriptor)


def _remarks(trees: dict[str, Tree]) -> Iterator[str]:
    if links := sorted(path for tree in trees.values() for path in tree.links):
        yield f"Gramine has no links, so each of these is now a copy: {first_few(links)}."
    if left_out := sorted(path for tree in trees.values() for path in tree.left_out):
        yield f"Left out sockets, pipes and links that lead to no data: {first_few(left_out)}."


def _kept(store: Store, record: Record, paths: list[str], skipped: set[str]) -> Iterator[str]:
    if paths:
        yield f"Kept the earlier copy of {first_few(paths)}, with all that the program wrote."
    for path in paths:
        if walk([path], skipped).fingerprint() not in ("", record.copied[path]):
            stale = store.copy_of(path) if path in record.secrets else store.folder
            yield (
                f"{path} has changed since it was copied, and the program will not see that. "
                f"To start from the original, move {stale} away and run this again."
            )
