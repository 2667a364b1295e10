"""The manifest's mounts, file lists and key."""

from collections.abc import Mapping

from enclavelab.configure.gramine.layout import Layout
from enclavelab.configure.gramine.program import RUNTIME_MOUNT, Program
from enclavelab.configure.gramine.template import Entry, Item, Jinja

THROWAWAY_KEY = "not a secret key"
"""Its 16 bytes are text, so that a key file is text too."""
_SEALING_KEY = "_sgx_mrenclave"
# Asked for with -Ddirect=1, or rendered by a Gramine that was built without SGX.
_DIRECT = (
    "(direct | default('') | string | lower) in ['1', 'true'] or (direct is not defined "
    "and gramine.pkglibdir is defined and gramine.pkglibdir.is_dir is defined "
    "and gramine.pkglibdir.is_dir() and not (gramine.pkglibdir / 'sgx').is_dir())"
)


def variables(layout: Layout, program: Program, direct: bool | None) -> dict[str, str]:
    """What the template finds out as it is rendered."""
    found = {}
    if program.libc:
        folder = _runtime_folder(program)
        found["has_libc"] = f"{folder}.is_dir is not defined or {folder}.is_dir()"
    if direct is None and is_encrypted(layout):
        found["no_sgx"] = _DIRECT
    return found


def is_encrypted(layout: Layout) -> bool:
    return any(kind == "encrypted" for kind, _ in layout.mounts.values())


def file_entries(layout: Layout, program: Program, direct: bool | None) -> list[Entry]:
    key_name = {
        True: "throwaway",
        False: _SEALING_KEY,
        None: Jinja(f"{{{{ 'throwaway' if no_sgx else '{_SEALING_KEY}' }}}}"),
    }[direct]
    mounts = [
        Item(_mount(path, kind, key_name), reason) for path, (kind, reason) in layout.mounts.items()
    ]
    trusted = _listed(layout.trusted)
    if program.libc:
        uri = f"file:{{{{ {_runtime_folder(program)} }}}}"
        reason = "Gramine's C library, unless this Gramine was built to use the host's."
        mounts.append(Item({"path": RUNTIME_MOUNT, "uri": Jinja(uri)}, reason, "has_libc"))
        trusted.insert(0, Item(Jinja(f"{uri}/"), reason, "has_libc"))
    reason = "Paths are as on the host, but a plain file opens only if it is listed below."
    if is_encrypted(layout) and not direct:
        reason += (
            f" Only this very enclave can read what {_SEALING_KEY} sealed: use _sgx_mrsigner "
            "for data that must outlive a change to the program or the manifest."
        )
    entries = [Entry("fs.mounts", mounts, reason)]
    if is_encrypted(layout) and direct is not False:
        reason = (
            "gramine-direct has no sealing key, so it gets one that anyone can read."
            if direct
            else "A key that anyone can read, since gramine-direct has no sealing key. It is "
            "used only with -Ddirect=1, or by a Gramine that was built without SGX."
        )
        when = "" if direct else "no_sgx"
        key = THROWAWAY_KEY.encode().hex()
        entries.append(Entry("fs.insecure__keys.throwaway", key, reason, True, when))
    reason = "Read-only, and checked against hashes. Render and sign again when one changes."
    entries.append(Entry("sgx.trusted_files", trusted, reason))
    if layout.allowed:
        reason = "The host can read and change these."
        entries.append(Entry("sgx.allowed_files", _listed(layout.allowed), reason, insecure=True))
    return entries


def _runtime_folder(program: Program) -> str:
    return "gramine.runtimedir('musl')" if program.libc == "musl" else "gramine.runtimedir()"


def _mount(path: str, kind: str, key_name: str) -> dict[str, str]:
    if kind == "tmpfs":
        return {"type": kind, "path": path}
    mount = {"path": path, "uri": f"file:{path}"}
    return mount if kind == "chroot" else {"type": kind, **mount, "key_name": key_name}


def _listed(reasons: Mapping[str, str]) -> list[Item]:
    """Grouped, with each reason given once."""
    groups: dict[str, list[str]] = {}
    for path, reason in reasons.items():
        groups.setdefault(reason, []).append(path)
    return [
        Item(f"file:{path}", "" if index else reason)
        for reason, paths in groups.items()
        for index, path in enumerate(sorted(paths))
    ]
