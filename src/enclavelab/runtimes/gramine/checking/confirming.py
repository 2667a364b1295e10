"""Why gramine-direct could not run a job under a manifest that has nothing wrong with it."""

import os
from collections.abc import Iterator
from contextlib import suppress

from enclavelab.core.nesting import Key, leaves
from enclavelab.profiles import Profile
from enclavelab.runtimes.gramine.checking.files import is_needed
from enclavelab.runtimes.gramine.data.pf_crypt import is_encrypted_file
from enclavelab.runtimes.gramine.data.plan import Store
from enclavelab.runtimes.gramine.manifest.files import MADE_BY_STEPS, FileRules
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.gramine.running.written import can_stand_alone
from enclavelab.runtimes.gramine.writing.provisioning import KEY_NAME
from enclavelab.runtimes.reading.configuration import RuntimeFile, Unknown

_INSTEAD = "To confirm the program itself, check it without --manifest."


def unconfirmable(manifest: RuntimeFile, profile: Profile) -> str | None:
    assert isinstance(manifest, Manifest)
    if can_stand_alone(manifest):
        return None
    rules = FileRules(manifest, profile.run.cwd, profile.root)
    covers = (
        (use, rules.cover(use.path, made=use.created)) for use in filter(is_needed, profile.files)
    )
    encrypted = [(use, cover.key) for use, cover in covers if cover and cover.kind == "encrypted"]
    fetches = manifest.variable("SECRET_PROVISION_CONSTRUCTOR")
    if fetches or any(_is_sealed(manifest, mount) for _, mount in encrypted):
        return f"The manifest uses a key that only an enclave can get. {_INSTEAD}"
    if path := next(_unmade(manifest, rules), None):
        return f"The manifest needs {path}, which has not been made yet. {_INSTEAD}"
    for use, _ in encrypted:
        if not (use.created or any(map(_is_ready, rules.copies(use.path)))):
            return f"{use.path} has not been encrypted for the manifest yet. {_INSTEAD}"
    return None


def _is_sealed(manifest: Manifest, mount: Key) -> bool:
    name = manifest.get((*mount, "key_name")) or ""
    return name.startswith("_sgx_") and not manifest.written(("fs", "insecure__keys", name))


def _unmade(manifest: Manifest, rules: FileRules) -> Iterator[str]:
    """What the steps that `configure` prints have yet to make."""
    reads_key = isinstance(manifest.written(("fs", "insecure__keys", KEY_NAME)), Unknown)
    for _, uri in leaves(manifest.table):
        if type(uri) is str and uri.startswith("file:") and MADE_BY_STEPS.search(uri):
            paths = rules.on_host(uri)
            application, is_copy, _ = paths[0].partition(".encrypted/")
            store = Store(application)
            if is_copy and reads_key and not os.path.exists(store.key_file):
                yield store.key_file
            if not any(map(os.path.exists, paths)):
                yield f"a current {store.folder}" if is_copy else paths[0]


def _is_ready(path: str) -> bool:
    with suppress(OSError):
        return not os.path.getsize(path) or is_encrypted_file(path)
    return False
