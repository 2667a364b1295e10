"""The kind of each file, and the mounts that give it that kind.

A file that was only read is trusted, and the folder of a written file is encrypted. In such a
folder the files that were only read are encrypted too, apart from code, settings and the files
that the command names.
"""

import os
import stat
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from enclavelab.core.errors import BadInput
from enclavelab.core.files import under
from enclavelab.jobs.root import Root
from enclavelab.profiles.mounts import refuse_tmpfs_at_a_file
from enclavelab.profiles.summary import is_kernel_path
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine.data.folders import Tree, has_files, visit
from enclavelab.runtimes.gramine.data.plan import Record, Store
from enclavelab.runtimes.gramine.writing import on_demand
from enclavelab.runtimes.gramine.writing.data_folders import data_paths, home
from enclavelab.runtimes.gramine.writing.images import engine_files, linked_logs
from enclavelab.runtimes.gramine.writing.kinds import (
    is_code,
    is_system_file,
    secret_paths,
    steering_files,
)
from enclavelab.runtimes.gramine.writing.program import Program, library_path
from enclavelab.runtimes.gramine.writing.usage import (
    SHARED_MEMORY,
    Use,
    ancestors,
    holder,
    is_special,
    is_unnamed,
    normal,
)

RESOLVER = "/etc/resolv.conf"
_ASKED = "As you asked with --mount."
_SECRET = "A private key, a container's secret, or what you gave to --secret."
_OWN_MOUNT = ("encrypted", "tmpfs")


@dataclass
class Layout:
    """Paths are the program's. In the lists, a directory ends in '/'."""

    root: Root
    mounts: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each with its type and reason, and after the one that holds it."""
    trusted: dict[str, str] = field(default_factory=dict)
    allowed: dict[str, str] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    """Of each path that was used."""
    secrets: list[str] = field(default_factory=list)
    data: set[str] = field(default_factory=set)
    """The files and whole folders that are encrypted. A shared folder is never among them."""
    host_readable: list[str] = field(default_factory=list)
    """What is trusted or allowed, but for code and the system's files."""
    left_out: set[str] = field(default_factory=set)
    """Python's packages that are installed, but not trusted."""
    discarded: list[str] = field(default_factory=list)
    """An image's links to its output, which lead to /dev/null under Gramine."""
    tmpfs_bytes: int = 0

    def mount_type(self, path: str) -> str | None:
        mount = holder(path, self.mounts)
        return self.mounts[mount][0] if mount else None

    def encrypted_mounts(self) -> list[str]:
        return [path for path, (kind, _) in self.mounts.items() if kind == "encrypted"]


def lay_out(
    request: Request,
    program: Program,
    recorded: Mapping[str, Use],
    store: Store | None = None,
) -> Layout:
    """What is already in the `store`'s encrypted copy stays there, whatever was recorded now."""
    for profile in request.profiles:
        refuse_tmpfs_at_a_file(profile, request.settings.mounts)
    root = request.root
    linked = linked_logs(recorded, root)
    apart = [*engine_files(root), *linked]
    ours, earlier = (store.own_files(root), store.record()) if store else (set(), Record())
    below_ours = tuple(f"{path}/" for path in ours)
    uses = {
        path: use
        for path, use in recorded.items()
        if (use.written and under(path, SHARED_MEMORY)) or not is_kernel_path(path)
        if path not in ("/", RESOLVER, *apart) and not (path in ours or path.startswith(below_ours))
        if not is_special(path, root)
    }
    for path in program.files:
        uses[path] = Use(executed=True).merged(uses.get(path, Use()))
    whole = on_demand.directories(uses, root)
    served = {p: why for p, why in request.fixed_paths.items() if p not in request.settings.mounts}
    for path, found in visit(served, ours, Tree(), root, readable=True):
        uses.setdefault(path, Use(directory=stat.S_ISDIR(found.st_mode)))
    secrets = [
        path for path in secret_paths(request, uses, whole, earlier.secrets) if path not in ours
    ]
    asked: dict[str, str] = {**request.settings.mounts, **dict.fromkeys(secrets, "encrypted")}
    unused = {path for path in on_demand.unused(uses, whole, root) if not holder(path, asked)}
    reasons = (
        on_demand.files(uses, whole, library_path(recorded, root), unused, root)
        if program.libc or program.supplied
        else {}
    )
    reasons = {
        path: reason for path, reason in reasons.items() if not (path in uses or path in apart)
    }
    uses |= dict.fromkeys(reasons, Use())

    kinds = {path: _kind(request, asked, path, use) for path, use in uses.items()}
    layout = Layout(root, kinds=kinds, secrets=secrets, left_out=unused, discarded=linked)
    wanted = _as_asked(layout, asked, whole)
    wanted |= {p: (wanted[p][0], why) for p, why in request.fixed_paths.items() if p in wanted}
    asked.pop("/", None)
    for path, use in uses.items():
        kind = kinds[path]
        if kind == "trusted" and use.written:
            raise BadInput(
                f"{path} is written, and Gramine refuses to write a trusted file.",
                "Mount it as encrypted, or trust a narrower path.",
            )
        if kind == "tmpfs":
            layout.tmpfs_bytes += use.size
        if kind == "trusted" or holder(path, asked):
            continue
        if kind in _OWN_MOUNT:
            reason = "The program writes here." if use.written else _ASKED
            wanted.setdefault(home(path, uses), (kind, reason))
        elif use.written or not use.directory:
            name = _listed(home(path, uses), root) if use.written else path
            layout.allowed[name] = "Unprotected, as you asked."

    points = (path for path, (kind, _) in wanted.items() if kind == "encrypted")
    encrypted = (path for path, kind in kinds.items() if kind == "encrypted")
    layout.data = data_paths(points, encrypted, uses, root)
    steering = steering_files(request.profiles, uses).union(reasons)
    if store and "files" not in request.insecure:
        for path in earlier.mounts:
            if not holder(path, asked) and has_files([store.copy_of(path)]):
                wanted.setdefault(
                    path, ("encrypted", "The encrypted copy already holds this folder.")
                )
        kept = {path for path in earlier.copied if holder(path, wanted) and not holder(path, asked)}
        layout.data |= kept
        steering -= {
            path
            for path in steering.difference(earlier.trusted)
            if holder(path, kept) and not is_code(path, uses[path])
            if os.path.exists(store.copy_of(path))
        }
    for path in uses:
        if kinds[path] == "trusted" and holder(path, layout.data) and path not in steering:
            chosen = request.settings.mounts.get(holder(path, request.settings.mounts) or "")
            kinds[path] = "trusted" if chosen or holder(path, whole) else "encrypted"

    written = (path for path, use in uses.items() if use.written)
    served = {
        folder: reason
        for folder, reason in served.items()
        if not holder(folder, layout.data)
        # gramine-manifest stops at a file of a trusted folder that it cannot read.
        and all(root.access(path, os.R_OK) for path in on_demand.files_below(folder, root))
    }
    _trust(layout, uses, served | whole, reasons, apart=[*wanted, *written, *ours, *unused, *apart])
    _narrow_allowed(layout, uses)
    plain = [normal(path) for path in (*layout.trusted, *layout.allowed)]
    folders = [path for path, use in uses.items() if use.directory and not use.written]
    _mount(layout, wanted, plain, [*folders, normal(request.profiles[0].run.cwd)])
    own = (
        path
        for path, reason in layout.trusted.items()
        if reason in (_ASKED, *served.values())
        or (
            (path in uses and path not in reasons and not holder(path, whole))
            and not (is_code(path, uses[path]) or is_system_file(path))
        )
    )
    layout.host_readable = sorted([*own, *layout.allowed])
    return layout


def _kind(request: Request, asked: Mapping[str, str], path: str, use: Use) -> str:
    """The longest --mount, else trusted if only read, else encrypted."""
    if mount := holder(path, asked):
        # The program is loaded before the user's key arrives.
        is_early = request.directory is not None and use.executed and not use.written
        return "trusted" if is_early and asked[mount] == "encrypted" else asked[mount]
    if not use.written:
        return "trusted"
    if under(path, SHARED_MEMORY):
        return "tmpfs"
    return "allowed" if "files" in request.insecure else "encrypted"


def _as_asked(
    layout: Layout, asked: Mapping[str, str], whole: dict[str, str]
) -> dict[str, tuple[str, str]]:
    """List what the user named, and return those that need a mount of their own."""
    wanted, secrets, root = {}, set(layout.secrets), layout.root
    for path, kind in asked.items():
        if path == "/" or (is_kernel_path(path) and not under(path, SHARED_MEMORY)):
            continue
        if kind in _OWN_MOUNT:
            wanted[path] = (kind, _SECRET if path in secrets else _ASKED)
        elif kind == "allowed":
            layout.allowed[_listed(path, root)] = _ASKED
        elif root.isdir(path):
            whole[path] = _ASKED
        elif not root.exists(path):
            raise BadInput(f"{path} cannot be trusted: it does not exist.", "Correct --mount.")
        else:
            layout.trusted[path] = _ASKED
    return wanted


def _narrow_allowed(layout: Layout, uses: Mapping[str, Use]) -> None:
    """Gramine looks in the allowed list first, so a folder there would unprotect what it holds."""
    guarding = _holding(map(normal, layout.trusted)) if layout.allowed else set()
    narrowed = {
        name[:-1]: layout.allowed.pop(name)
        for name in list(layout.allowed)
        if name.endswith("/") and name[:-1] in guarding
    }
    for path, use in uses.items():
        is_listed = layout.kinds[path] == "allowed" and (use.written or not use.directory)
        if is_listed and not is_unnamed(path, layout.root) and (folder := holder(path, narrowed)):
            layout.allowed[path] = narrowed[folder]


def _holding(paths: Iterable[str]) -> set[str]:
    """The paths, and every folder above one."""
    found = set(paths)
    return found.union(*map(ancestors, set(map(os.path.dirname, found))))


def _trust(
    layout: Layout,
    uses: Mapping[str, Use],
    whole: Mapping[str, str],
    reasons: Mapping[str, str],
    apart: Iterable[str],
) -> None:
    root = layout.root
    others = {*apart, *map(normal, layout.allowed)}
    split = _holding(others)
    untrusted = _holding(
        path
        for path, kind in layout.kinds.items()
        if kind != "trusted" and not uses[path].written and path not in others
    )
    for folder, reason in whole.items():
        is_mixed = reason != _ASKED and folder in untrusted
        if layout.kinds.get(folder, "trusted") == "trusted" and not is_mixed:
            layout.trusted |= dict.fromkeys(_apart_from(folder, others, split, root), reason)
    covered = {path[:-1] for path in layout.trusted if path.endswith("/")}
    is_covered = cache(lambda folder: _is_covered(folder, covered, root))
    for path, use in uses.items():
        if layout.kinds[path] != "trusted" or use.directory or is_covered(path.rpartition("/")[0]):
            continue
        # A file that was only looked at need not be readable, or still be there.
        if use.opened or use.executed or root.access(path, os.R_OK):
            usual = (
                "The program and its libraries." if use.executed else "The program only read these."
            )
            layout.trusted.setdefault(path, reasons.get(path, usual))


def _apart_from(path: str, excluded: set[str], split: set[str], root: Root) -> list[str]:
    """The fewest entries that name all below `path` but the `excluded`, which `split` hold."""
    if path not in split:
        return (
            [_listed(path, root)]
            if root.access(path, os.R_OK) and not is_special(path, root)
            else []
        )
    if not (root.isdir(path) and root.access(path, os.R_OK)) or path in excluded:
        return []
    children = (os.path.join(path, name) for name in sorted(root.listdir(path)))
    return [entry for child in children for entry in _apart_from(child, excluded, split, root)]


def _is_covered(folder: str, covered: set[str], root: Root) -> bool:
    """gramine-manifest does not follow a link to a directory within a trusted one."""
    return any(
        root.realpath(folder) == normal(root.realpath(top) + folder.removeprefix(top))
        for top in ancestors(folder)
        if top in covered
    )


def _mount(
    layout: Layout, wanted: Mapping[str, tuple[str, str]], plain: list[str], folders: list[str]
) -> None:
    """Top-level folders first; then those of another type, and plain files back over them."""
    mounts = dict(wanted)
    for path in plain:
        above = holder(path, wanted) or ""
        if path != above:
            # In a data folder, a mount of more than the one file would hide the data beside it.
            first = path[len(above) :].split("/")[1]
            step = path if holder(path, layout.data) else f"{above}/{first}"
            reason = (
                "These files come from the host, unlike the rest of their folder." if above else ""
            )
            # Gramine does not start if a plain mount is missing.
            if step not in mounts and (not above or layout.root.exists(step)):
                mounts[step] = ("chroot", reason)
    for path in folders:
        if path != "/" and not (is_kernel_path(path) or holder(path, wanted)):
            mounts.setdefault("/" + path.split("/")[1], ("chroot", ""))
    for path in sorted(mounts, key=lambda path: path.split("/")):
        # One mount for both lets the program rename a file from one folder into the other.
        if mounts[path][0] != layout.mount_type(path):
            layout.mounts[path] = mounts[path]


def _listed(path: str, root: Root) -> str:
    return path + "/" if root.isdir(path) else path
