"""From the encrypted copy to plain files in a new folder. The copy is only read."""

import os
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.files import cannot_write, under
from enclavelab.core.units import counted, first_few
from enclavelab.runtimes.configuring.ignoring import GITIGNORE
from enclavelab.runtimes.gramine.data import pf_crypt
from enclavelab.runtimes.gramine.data.folders import Tree, walk
from enclavelab.runtimes.gramine.data.plan import Record, Store, settle
from enclavelab.runtimes.gramine.writing.usage import ancestors, holder

_DAMAGED = "That file is damaged, or is not where Gramine wrote it. Restore it from a backup."
_SEALED = "If SGX sealed that file, only the enclave can read it: have the program export it."


def decrypt(application: str | Path, output: str | Path | None = None) -> list[str]:
    """Each file goes below `output` at its full path. Returns what to tell the user."""
    store = Store.named(application)
    output = os.path.abspath(output or store.file("decrypted"))
    if os.path.isdir(store.unfinished):
        with store.locked():
            settle(store)
    if not os.path.isdir(store.finished):
        raise BadInput(
            f"There is no whole copy in {store.folder}.",
            "Give the folder and name that 'enclavelab encrypt' was given, as in out/app.",
        )
    if os.path.lexists(output) or under(os.path.realpath(output), os.path.realpath(store.folder)):
        raise BadInput(f"{output} exists, or is inside the copy.", "Give -o a new folder.")
    with store.locked():
        record = store.record()
        if record.key_digest:
            store.checked_key(record)
        try:
            partial = tempfile.mkdtemp(prefix=f"{output}.unfinished-")
        except OSError as error:
            raise cannot_write(output, error) from error
        try:
            Path(partial, GITIGNORE).write_text("# Decrypted data must not be committed.\n*\n")
            count, said = _decrypt(store, record, partial)
            os.rename(partial, output)
        except BaseException:
            shutil.rmtree(partial)
            raise
    places = [output + path for path in record.copied if os.path.exists(output + path)]
    where = f" See {first_few(places)}." if places else ""
    return [f"Decrypted {counted(count, 'file')} into {output}.{where}", *said]


def _decrypt(store: Store, record: Record, output: str) -> tuple[int, list[str]]:
    top = store.copy_of("")
    tree = walk([top])
    if strangers := tree.links and list(filter(os.path.islink, tree.links)):
        raise BadInput(f"{strangers[0]} is a link, which Gramine did not make.", "Remove it.")
    files = {p: of for p, of in tree.files.items() if not p.endswith(pf_crypt.RECOVERY_SUFFIX)}
    # A crash can leave a file that is half written, or one that is not yet begun.
    cut_short = set(filter(pf_crypt.was_cut_short, files))
    empty = {path for path, found in files.items() if not found.st_size}
    odd = {*cut_short, *empty, *(tree.files.keys() - files.keys())}
    sealed = {store.copy_of(path) for path in record.sealed}
    held = {store.copy_of(path) for path in record.secrets}
    in_place = record.made_at == store.folder

    for folder in tree.folders:
        os.makedirs(output + folder.removeprefix(top), exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output) as scratch:
        Path(scratch, "key").write_bytes(pf_crypt.THROWAWAY_KEY)
        for path in _parts(tree, top, {*odd, *sealed, *held}):
            plain, key, fix = output + path.removeprefix(top), store.key_file, _DAMAGED
            if not record.key_digest or (holder(path, sealed) and not holder(path, held)):
                key, fix = f"{scratch}/key", _SEALED
            if path in empty:
                Path(plain).touch()
            elif path in cut_short:
                pf_crypt.recover(path, f"{scratch}/whole")
                pf_crypt.decrypt_path(f"{scratch}/whole", plain, key, False, fix)
            elif path in files or path in tree.folders:
                pf_crypt.decrypt_path(path, plain, key, in_place, fix)
    if walk([top]).fingerprint() != tree.fingerprint():
        raise BadInput(f"{top} changed while it was being read.", "Stop the program first.")
    for path, found in (files | tree.folders).items():
        if name := path.removeprefix(top):
            os.chmod(output + name, record.modes.get(name, found.st_mode & 0o777))
            os.utime(output + name, ns=(found.st_atime_ns, found.st_mtime_ns))

    said = []
    if names := sorted(path.removeprefix(top) for path in cut_short):
        said.append(
            f"A crash cut short the last write to {first_few(names)}, so that write was undone."
        )
    if not in_place:
        said.append("The encrypted folder has moved, so decrypt cannot tell if files were swapped.")
    return len(files), said


def _parts(tree: Tree, top: str, apart: set[str]) -> list[str]:
    """The fewest files and folders that make up the tree, none with one of `apart` below it."""
    split = {folder for path in apart for folder in ancestors(os.path.dirname(path))}
    children = defaultdict(list)
    for path in (*tree.files, *tree.folders):
        children[os.path.dirname(path)].append(path)
    if top not in split:
        return [top]
    inside = (path for folder in split & tree.folders.keys() for path in children[folder])
    return sorted(path for path in inside if path not in split)
