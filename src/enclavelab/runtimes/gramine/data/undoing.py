"""Changing the encrypted copy wholly or not at all.

An encrypted file must be made at its final path, so the one that it replaces waits in a folder.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from enclavelab.runtimes.gramine.data.plan import Record, Store


@contextmanager
def changing(store: Store, record: Record, paths: Sequence[str]) -> Iterator[None]:
    """The block makes `paths`, each after its folder, and Gramine cannot start meanwhile."""
    shutil.rmtree(store.earlier, ignore_errors=True)
    record.replaced = list(filter(os.path.lexists, paths))
    record.begun = [path for path in paths if not os.path.lexists(path)]
    store.save(record)
    try:
        os.mkdir(store.earlier)
        if record.was_finished:
            os.rename(store.finished, store.unfinished)
        for number, path in enumerate(record.replaced):
            os.rename(path, f"{store.earlier}/{number}")
        yield
        record.begun, record.replaced = [], []
        store.save(record)
    finally:
        settle(store)


def settle(store: Store) -> None:
    """Undo a change that was not saved, even after a kill. It needs no room on the disk."""
    record = store.record()
    if record.was_finished and not os.path.exists(store.unfinished):
        os.makedirs(store.finished, exist_ok=True)  # A backup may leave out empty folders.
    if os.path.exists(store.finished) or record.made_at != store.folder:
        return

    def is_inside(path: str) -> bool:
        return path.startswith(f"{store.folder}/") and path == os.path.normpath(path)

    for path in filter(is_inside, reversed(record.begun)):
        with suppress(FileNotFoundError):
            (os.rmdir if os.path.isdir(path) else os.unlink)(path)
    for number, path in enumerate(record.replaced):
        if is_inside(path) and os.path.exists(earlier := f"{store.earlier}/{number}"):
            os.replace(earlier, path)
    shutil.rmtree(store.earlier, ignore_errors=True)
    # A first conversion that failed has no earlier copy to go back to.
    if record.was_finished:
        os.rename(store.unfinished, store.finished)
