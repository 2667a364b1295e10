"""What a trial under gramine-direct leaves behind, and must not go on to SGX.

One template can serve both loaders, and enclavelab does not see which of them ran. So these look at
the files themselves, and rely on no record.
"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.runtimes.gramine.data import pf_crypt
from enclavelab.runtimes.gramine.data.folders import walk
from enclavelab.runtimes.gramine.data.plan import Store


def manifests_with_key(store: Store) -> list[str]:
    """The rendered and the signed manifest, if they hold the user's key in clear."""
    found = []
    for path in map(store.file, ("manifest", "manifest.sgx")):
        with suppress(FileNotFoundError):
            key = Path(store.key_file).read_bytes().hex().encode()
            found += [path] if key and key in Path(path).read_bytes() else []
    return found


def refuse_throwaway_data(store: Store) -> None:
    """Each file costs a process, so a mount's smallest, oldest and newest stand for it."""
    for mount in store.record().sealed:
        files = {
            path: found
            for path, found in walk([store.copy_of(mount)]).files.items()
            if found.st_size and not path.endswith(pf_crypt.RECOVERY_SUFFIX)
        }
        by_size = sorted(files, key=lambda path: files[path].st_size)
        by_time = sorted(files, key=lambda path: files[path].st_mtime_ns)
        if any(map(_is_public, dict.fromkeys([*by_size[:1], *by_time[:1], *by_time[-1:]]))):
            raise BadInput(
                f"gramine-direct wrote the copy of {mount} with a key that anyone can read, and "
                "SGX could not open it.",
                f"Move {store.folder} away, and configure again. To keep that data, first get it "
                "with 'enclavelab decrypt' and put it where the program reads it.",
            )


def _is_public(path: str) -> bool:
    with tempfile.TemporaryDirectory(prefix="enclavelab-") as scratch:
        Path(key := os.path.join(scratch, "key")).write_bytes(pf_crypt.THROWAWAY_KEY)
        return pf_crypt.opens(path, os.path.join(scratch, "plain"), key)
