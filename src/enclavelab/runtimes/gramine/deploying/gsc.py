"""The manifest that `gsc build` merges with its own."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from enclavelab.core.files import under
from enclavelab.core.units import first_few
from enclavelab.jobs.root import Root
from enclavelab.runtimes.gramine.writing.files import SEALING_KEY
from enclavelab.runtimes.gramine.writing.protection import Protection
from enclavelab.runtimes.gramine.writing.template import Item, Jinja, KeyEntry, key_part, render

_LEFT_TO_GSC = (
    "libos.entrypoint",
    "loader.argv",
    "loader.insecure__use_cmdline_argv",
    "loader.log_level",
    "loader.env.PATH",
    "loader.env.LD_LIBRARY_PATH",
    "sgx.trusted_files",
    "sgx.allowed_files",
)
_HEADING = (
    "For GSC, written by enclavelab: gsc build IMAGE THIS-FILE, and then gsc sign-image. GSC "
    "starts the image's own command, and trusts nearly every file. It takes only images of Debian, "
    "Ubuntu, CentOS Stream, Red Hat's UBI and SUSE, with their package managers."
)


def overrides(
    entries: Sequence[KeyEntry], protection: Protection, root: Root, secret: Sequence[str]
) -> tuple[str, list[str]]:
    """The file's text, and what it lacks. `secret` names variables that it must not hold."""
    reason = "It may be a secret, which GSC would write here in clear. The host sets it instead."
    hidden = [KeyEntry(f"loader.env.{key_part(n)}", {"passthrough": True}, reason) for n in secret]
    left = {*_LEFT_TO_GSC, *(entry.key for entry in hidden)}
    kept = [e for e in entries if e.key not in left and _carries_over(e, protection)] + hidden
    if mounts := list(_mounts(protection)):
        kept.append(KeyEntry("fs.mounts", mounts, "All other files come from the image."))
    if files := list(_below_var(protection, root)):
        reason = "GSC trusts nothing in /var by itself, and each file there must be listed."
        kept.append(KeyEntry("sgx.trusted_files", [Item(f"file:{path}") for path in files], reason))
    lacks = list(_lacks(protection, root))
    kept = [replace(entry, value=_unexpanded(entry.value), when="") for entry in kept]
    return render([_HEADING, *lacks], kept, {}, root), lacks


def _carries_over(entry: KeyEntry, protection: Protection) -> bool:
    if entry.when == "no_sgx" or isinstance(entry.value, Jinja):
        return False
    if entry.key.startswith("fs."):
        return entry.key == "fs.start_dir"
    if protection.needs_key_server and entry.key.startswith(
        ("loader.env.SECRET_PROVISION_", "loader.env.LD_PRELOAD", "sgx.remote_attestation")
    ):
        return False
    return not str(entry.value).startswith("/gramine/")  # our mounts, where GSC has its own files


def _keyed(protection: Protection) -> list[str]:
    """The mounts that need the user's key."""
    sealed = protection.plan.sealed if protection.plan else ()
    return [path for path in protection.layout.encrypted_mounts() if path not in sealed]


def _mounts(protection: Protection) -> Iterator[Item]:
    plan, keyed = protection.plan, _keyed(protection)
    mounts = protection.layout.mounts
    special = [path for path, (kind, _) in mounts.items() if kind in ("encrypted", "tmpfs")]
    for path, (kind, reason) in mounts.items():
        if any(under(path, top) for top in keyed):
            continue
        if kind == "encrypted" and plan:
            uri = f"file:{plan.store.copy_of(path)}"
            yield Item({"type": kind, "path": path, "uri": uri, "key_name": SEALING_KEY}, reason)
        elif kind == "tmpfs":
            yield Item({"type": kind, "path": path}, reason)
        elif any(under(path, top) for top in special):
            yield Item({"path": path, "uri": f"file:{path}"}, reason)


def _below_var(protection: Protection, root: Root) -> Iterator[str]:
    for path in sorted(path for path in protection.layout.trusted if under(path, "/var")):
        below = (os.path.join(at, name) for at, _, names in root.walk(path) for name in names)
        for each in below if path.endswith("/") else [path]:
            if root.isfile(each) and not root.volume_of(each):
                yield each


def _lacks(protection: Protection, root: Root) -> Iterator[str]:
    layout = protection.layout
    if keyed := _keyed(protection):
        yield (
            f"GSC cannot fetch your key, so it does not encrypt {first_few(keyed)}, and the "
            "program cannot write there."
        )
    # finalize_manifest.py hashes each of sgx.allowed_files as a trusted file.
    if closed := [*layout.allowed, *filter(root.volume_of, layout.trusted)]:
        yield (
            "GSC supports neither allowed files nor trusted files in a volume, so the program "
            f"cannot use {first_few(closed)} as it did in the recording."
        )


def _unexpanded(value: object) -> object:
    """GSC reads the file as TOML, writes it out again, and only then gives it to Jinja."""
    match value:
        case str():
            return value.replace("{", "{{ '{' }}")
        case Item():
            return replace(value, value=_unexpanded(value.value))
        case Mapping():
            return {key: _unexpanded(each) for key, each in value.items()}
        case [*items]:
            return list(map(_unexpanded, items))
    return value
