"""NAME.host: what the untrusted host may have, chosen by name, and the script that installs it.

The data has another name there, so that no way of sending the folder replaces the host's own.
"""

import json
import os
import shlex
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.files import blank, cannot_write, read_text, read_toml, under
from enclavelab.runtimes.gramine.data import installer, pf_crypt
from enclavelab.runtimes.gramine.data.folders import RECORD
from enclavelab.runtimes.gramine.data.plan import Store
from enclavelab.runtimes.gramine.data.trial_keys import manifests_with_key, refuse_throwaway_data

SCRIPT = "install.py"
_FOR_CONTAINER = ("compose.yaml", "kubernetes.yaml")
_STEPS = "Follow the steps that configure prints with --on gramine-sgx."


def pack(application: str | Path) -> list[str]:
    """Make NAME.host afresh for `application`, such as out/app. Returns what to tell the user."""
    store = Store.named(application)
    folder = store.file("host")
    if not os.path.exists(template := store.file("manifest.template")):
        raise BadInput(
            f"There is no {template}.",
            "Give the folder and name that 'enclavelab configure' wrote, as in out/app.",
        )
    is_ours = not os.path.islink(folder) and Path(folder, installer.INDEX).exists()
    if os.path.lexists(folder) and not is_ours:
        raise BadInput(f"{folder} holds other files.", "Move it away.")
    manifest = _signed_manifest(store)
    endings = [*_FOR_CONTAINER, *(("key-server.crt", "sig", "manifest.sgx") if manifest else ())]
    paths = list(filter(os.path.exists, map(store.file, endings)))
    if not (paths and (os.path.exists(store.file("sig")) or not manifest)):
        raise BadInput(f"{template} has not been signed since it last changed.", _STEPS)
    if manifest and os.path.isdir(root := store.file("root")):
        paths[:0] = [root, *installer.below(root)]
    with ExitStack() as stack:
        if has_data := os.path.basename(store.finished) in read_text(template, "template"):
            _require_whole_copy(store)
            stack.enter_context(store.locked())
            refuse_throwaway_data(store)
            paths[:0] = _encrypted(store)
        try:
            _write(store, paths, _allowed(store, manifest), has_data)
        except OSError as error:
            raise cannot_write(error.filename or folder, error) from error
    said = [f"Made {folder}. Send the host only that folder, and run its {SCRIPT} there."]
    for path in manifests_with_key(store):
        blank(path)
        said.append(f"Emptied {path}, which held your key.")
    return said


def _signed_manifest(store: Store) -> dict[str, Any]:
    """Empty if there is none, or if it is older than the template."""
    path, template = store.file("manifest.sgx"), store.file("manifest.template")
    if not os.path.exists(path) or os.path.getmtime(path) < os.path.getmtime(template):
        return {}
    manifest = read_toml(path)
    if manifest.get("fs", {}).get("insecure__keys") or path in manifests_with_key(store):
        raise BadInput(
            f"{path} holds a key in clear, as a manifest for gramine-direct does.", _STEPS
        )
    return manifest


def _require_whole_copy(store: Store) -> None:
    plan = store.plan()
    if plan.application != store.application or not os.path.isdir(store.mark(plan)):
        raise BadInput(
            f"{store.folder} is not ready for this configuration.", "Run 'enclavelab encrypt'."
        )


def _encrypted(store: Store) -> Iterator[str]:
    """The copy may have come back from the host, so nothing in it is taken on trust."""
    # The marks come last, since Gramine starts once they are there.
    found = sorted(installer.below(store.folder), key=lambda path: under(path, store.finished))
    for path in (store.folder, *found):
        status = os.lstat(path)
        is_safe = stat.S_ISREG(status.st_mode) and (
            not status.st_size
            or path == f"{store.folder}/{RECORD}"
            or path.endswith(pf_crypt.RECOVERY_SUFFIX)
            or pf_crypt.is_encrypted_file(path)
        )
        if not (is_safe or stat.S_ISDIR(status.st_mode) or path == store.folder):
            raise BadInput(f"{path} is not an encrypted file.", "Move it out of that folder.")
        yield path


def _allowed(store: Store, manifest: Mapping[str, Any]) -> list[str]:
    """Where the program writes plain files, which an update must keep."""
    home, uris = (
        os.path.dirname(store.application),
        manifest.get("sgx", {}).get("allowed_files", ()),
    )
    return [os.path.normpath(os.path.join(home, uri.removeprefix("file:"))) for uri in uris]


def _write(store: Store, paths: list[str], allowed: list[str], has_data: bool) -> None:
    home, folder = os.path.dirname(store.application), store.file("host")
    data, entries = store.copy_of(""), {}
    before = installer.state(data)
    with tempfile.TemporaryDirectory(prefix=".packing-", dir=home) as scratch:
        os.mkdir(new := f"{scratch}/new")
        for path in paths:
            name = os.path.relpath(path, home)
            source = f"data{path[len(store.folder) :]}" if under(path, store.folder) else name
            if os.path.islink(path) and under(path, store.file("root")):
                entry: dict[str, object] = {"link": os.readlink(path)}
            else:
                entry = _copied(path, new, source)
            is_kept = under(path, store.file("root")) and any(under(path, a) for a in allowed)
            entries[name] = entry | ({"keep": True} if is_kept else {})
        if installer.state(data) != before:
            raise BadInput(f"{data} changed while it was being packed.", "Stop the program first.")
        copy = f"{store.folder}/"
        index = {
            "home": home,
            "copy": store.folder,
            "data": data if has_data else "",
            "states": [*store.record().states, before],
            "fetch": shlex.join(["rsync", "-a", "--delete", f"HOST:{copy}", copy]),
            "entries": entries,
        }
        Path(new, installer.INDEX).write_text(json.dumps(index, indent=2) + "\n")
        shutil.copyfile(installer.__file__, f"{new}/{SCRIPT}")
        if os.path.exists(folder):
            os.rename(folder, f"{scratch}/old")
        os.rename(new, folder)


def _copied(path: str, folder: str, source: str) -> dict[str, object]:
    """The index holds modes and times, which scp would lose."""
    status, copy = os.stat(path), f"{folder}/{source}"
    entry: dict[str, object] = {"mode": status.st_mode & 0o1777}
    if stat.S_ISDIR(status.st_mode):
        os.mkdir(copy)
        return entry
    shutil.copyfile(path, copy)
    checksum = installer.checksum(copy)
    return entry | {"source": source, "sha256": checksum, "time_ns": status.st_mtime_ns}
