"""The kind of each file, and the mounts that give it that kind."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from enclavelab.configure.gramine import on_demand
from enclavelab.configure.gramine.program import Program, library_path
from enclavelab.configure.gramine.usage import (
    SHARED_MEMORY,
    Use,
    normal,
    under_any,
)
from enclavelab.configure.request import Request
from enclavelab.core.errors import BadInput
from enclavelab.core.files import under
from enclavelab.profiles.summary import is_kernel_path

RESOLVER = "/etc/resolv.conf"
_ASKED = "As you asked with --mount."
_OWN_MOUNT = ("encrypted", "tmpfs")


@dataclass
class Layout:
    """Paths are the same inside and outside. In the lists, a directory ends in '/'."""

    mounts: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each with its type and reason, and after the one that holds it."""
    trusted: dict[str, str] = field(default_factory=dict)
    allowed: dict[str, str] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    """Of each path that was used."""
    tmpfs_bytes: int = 0

    def mount_type(self, path: str) -> str | None:
        while path != "/" and path not in self.mounts:
            path = os.path.dirname(path)
        return self.mounts[path][0] if path in self.mounts else None


def lay_out(request: Request, program: Program, recorded: Mapping[str, Use]) -> Layout:
    uses = {
        path: use
        for path, use in recorded.items()
        if (under(path, SHARED_MEMORY) and use.written) or not is_kernel_path(path)
        if path not in ("/", RESOLVER) and not _is_special(path)
    }
    for path in program.files:
        uses[path] = Use(executed=True).merged(uses.get(path, Use()))
    asked: Mapping[str, str] = request.settings.mounts
    whole = on_demand.directories(uses)
    reasons = on_demand.files(uses, whole, library_path(recorded)) if program.libc else {}
    reasons = {path: reason for path, reason in reasons.items() if path not in uses}
    uses |= dict.fromkeys(reasons, Use())

    layout = Layout(kinds={path: _kind(request, path, use) for path, use in uses.items()})
    wanted: dict[str, tuple[str, str]] = {}
    for path, kind in asked.items():
        if path == "/" or (is_kernel_path(path) and not under(path, SHARED_MEMORY)):
            continue
        if kind in _OWN_MOUNT:
            wanted[path] = (kind, _ASKED)
        elif kind == "allowed":
            layout.allowed[_listed(path)] = _ASKED
        elif os.path.isdir(path):
            whole[path] = _ASKED
        elif not os.path.exists(path):
            raise BadInput(f"{path} cannot be trusted: it does not exist.", "Correct --mount.")
        else:
            layout.trusted[path] = _ASKED
    for path, use in uses.items():
        kind = layout.kinds[path]
        if kind == "trusted" and use.written:
            raise BadInput(
                f"{path} is written, and Gramine refuses to write a trusted file.",
                "Mount it as encrypted, or trust a narrower path.",
            )
        if kind == "tmpfs":
            layout.tmpfs_bytes += use.size
        if kind in _OWN_MOUNT and not under_any(path, (p for p in asked if p != "/")):
            reason = "The program writes here." if use.written else _ASKED
            wanted.setdefault(_home(path, uses), (kind, reason))
        elif kind == "allowed" and not under_any(path, (p for p in asked if p != "/")):
            name = _listed(_home(path, uses)) if use.written else path
            if use.written or not use.directory:
                layout.allowed[name] = "Unprotected, as you asked."

    _trust(layout, uses, whole, reasons, changing=[*wanted, *(p for p in uses if uses[p].written)])
    # Gramine looks in the allowed list first, so an allowed folder would unprotect what it holds.
    for folder in [name for name in layout.allowed if name.endswith("/")]:
        if any(under(path, folder[:-1]) for path in layout.trusted):
            reason = layout.allowed.pop(folder)
            inside = (p for p in uses if under(p, folder[:-1]) and layout.kinds[p] == "allowed")
            layout.allowed |= {
                p: reason for p in inside if uses[p].written or not uses[p].directory
            }

    plain = [normal(path) for path in (*layout.trusted, *layout.allowed)]
    folders = [path for path, use in uses.items() if use.directory and not use.written]
    _mount(layout, wanted, plain, [*folders, normal(request.profiles[0].run.cwd)])
    return layout


def _kind(request: Request, path: str, use: Use) -> str:
    """The cost model's rule: the longest --mount, else trusted if only read, else encrypted."""
    mounts = request.settings.mounts
    if holder := max((mount for mount in mounts if under(path, mount)), key=len, default=None):
        return mounts[holder]
    if not use.written:
        return "trusted"
    if under(path, SHARED_MEMORY):
        return "tmpfs"
    return "allowed" if "files" in request.insecure else "encrypted"


def _home(path: str, uses: Mapping[str, Use]) -> str:
    """The folder to mount for a written file, since journals and temporary names go beside it."""
    while (folder := os.path.dirname(path)) != "/":
        if not (folder in uses and uses[folder].written):
            return folder
        path = folder
    return path


def _trust(
    layout: Layout,
    uses: Mapping[str, Use],
    whole: Mapping[str, str],
    reasons: Mapping[str, str],
    changing: Iterable[str],
) -> None:
    others = {*changing, *map(normal, layout.allowed)}
    for folder, reason in whole.items():
        if layout.kinds.get(folder, "trusted") == "trusted" and not any(
            under(path, folder) and kind != "trusted" and not uses[path].written
            for path, kind in layout.kinds.items()
            if reason != _ASKED
        ):
            layout.trusted |= dict.fromkeys(_apart_from(folder, others), reason)
    covered = [path for path in layout.trusted if path.endswith("/")]
    for path, use in uses.items():
        if layout.kinds[path] != "trusted" or use.directory or _is_covered(path, covered):
            continue
        # A file that was only looked at need not be readable, or still be there.
        if use.opened or use.executed or os.access(path, os.R_OK):
            usual = "The program and its libraries." if use.executed else "Read, and never written."
            layout.trusted.setdefault(path, reasons.get(path, usual))


def _apart_from(path: str, excluded: set[str]) -> list[str]:
    """The fewest entries that name all below `path` but the `excluded`."""
    if not any(under(other, path) for other in excluded):
        return [_listed(path)] if os.access(path, os.R_OK) and not _is_special(path) else []
    if not (os.path.isdir(path) and os.access(path, os.R_OK)) or path in excluded:
        return []
    children = (os.path.join(path, name) for name in sorted(os.listdir(path)))
    return [entry for child in children for entry in _apart_from(child, excluded)]


def _is_covered(path: str, folders: Iterable[str]) -> bool:
    """gramine-manifest does not follow a link to a directory within a trusted one."""
    parent = os.path.dirname(path) + "/"
    return any(
        parent.startswith(folder)
        and os.path.realpath(parent)
        == normal(f"{os.path.realpath(folder)}/{parent[len(folder) :]}")
        for folder in folders
    )


def _mount(
    layout: Layout, wanted: Mapping[str, tuple[str, str]], plain: list[str], folders: list[str]
) -> None:
    """Top-level folders first; then those of another type, and plain files back over them."""
    mounts = dict(wanted)
    for path in plain:
        holder = max((mount for mount in wanted if under(path, mount)), key=len, default="/")
        if path != holder:
            step = os.path.join(holder, os.path.relpath(path, holder).split("/")[0])
            reason = "" if holder == "/" else "Not of the kind of the mount that holds it."
            # Gramine does not start if a plain mount is missing.
            if holder == "/" or os.path.exists(step):
                mounts.setdefault(step, ("chroot", reason))
    for path in folders:
        if path != "/" and not (is_kernel_path(path) or under_any(path, wanted)):
            mounts.setdefault("/" + path.split("/")[1], ("chroot", ""))
    for path in sorted(mounts, key=lambda path: path.split("/")):
        # One mount for both lets the program rename a file from one folder into the other.
        if mounts[path][0] != layout.mount_type(path):
            layout.mounts[path] = mounts[path]


def _listed(path: str) -> str:
    return path + "/" if os.path.isdir(path) else path


def _is_special(path: str) -> bool:
    """A socket, pipe or device, which Gramine cannot take from the host's files."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
