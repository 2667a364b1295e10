"""Building a root that shows every file where it is, and keeps all changes in a scratch folder.

The root starts empty, and gains only overlays, copies and read-only mounts. So whatever fails
here leaves a path unwritable or missing, and never the original open to change.
"""

import os
import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from itertools import count

from enclavelab.processes.copies import mounting
from enclavelab.processes.copies.mounting import BIND, RECURSIVE, inside, mount
from enclavelab.processes.copies.survey import Survey

_ROOT = "root"
_MOST_BYTES_COPIED = 256 << 20


class Layers:
    """Works in the current folder. `survey` is None where the overlay has all its features."""

    def __init__(self, mounts: Mapping[str, str], survey: Survey | None) -> None:
        self._mounts, self._survey = mounts, survey
        self._options = "userxattr" if survey else "redirect_dir=on,index=on"
        self._names = map(str, count())
        self._folders: dict[str, str] = {}
        """The original of each folder that was made."""
        self._linked: dict[tuple[int, int], str] = {}

    def build(self) -> str:
        """The new root. Raises OSError if there can be no overlays."""
        try:
            self._try_overlay()
        except OSError:  # The scratch folder is on an overlay itself, or on NFS.
            scratch = os.getcwd()
            mount("tmpfs", scratch, kind="tmpfs", options="mode=700")
            os.chdir(scratch)
            self._try_overlay()
        os.mkdir(_ROOT)
        self._place_folder("/")
        return _ROOT

    def admit_image(self, tree: str, layers: str) -> None:
        """An image gets an overlay of its own, whose parts cannot lie on one of these."""
        self._bind(tree, os.ST_RDONLY)
        mount(layers, _ROOT + layers, BIND)

    def _try_overlay(self) -> None:
        lower, upper, target = (self._fresh() for _ in range(3))
        self._mount_overlay(lower, upper, target, 0)
        mounting.unmount(target)

    def _place(self, path: str) -> None:
        with suppress(OSError):
            if self._mounts.get(path) == "autofs":  # Looking at it would mount it, or hang.
                self._place_mounts_below(path)
            elif path in ("/proc", "/sys", "/dev"):
                self._place_kernel_folder(path)
            elif os.path.isdir(path):
                self._place_folder(path)
            else:
                self._place_file(path)

    def _place_folder(self, path: str) -> None:
        os.makedirs(_ROOT + path, exist_ok=True)
        has_mounts = any(inside(point, path) for point in self._mounts)
        # A user namespace may not look under the mounts that it was given, so it cannot lay an
        # overlay on a folder that holds one.
        if not (has_mounts and self._survey) and self._overlay(path):
            self._place_mounts_below(path)
        elif has_mounts:
            self._place_entries(path)
        else:
            self._bind(path, os.ST_RDONLY)

    def _place_mounts_below(self, path: str) -> None:
        below = [point for point in self._mounts if inside(point, path)]
        for point in below:
            if not any(inside(point, other) for other in below):
                self._place(point)

    def _place_entries(self, path: str) -> None:
        mount(self._fresh(), _ROOT + path, BIND)
        for name in os.listdir(path):
            entry = os.path.join(path, name)
            with suppress(OSError):
                if entry not in self._mounts and os.path.islink(entry):
                    os.symlink(os.readlink(entry), _ROOT + entry)
                else:
                    self._place(entry)
        _imitate(path, _ROOT + path)

    def _place_file(self, path: str) -> None:
        status, target = os.stat(path), _ROOT + path
        if stat.S_ISREG(status.st_mode):
            small = status.st_size <= _MOST_BYTES_COPIED and os.access(path, os.R_OK | os.W_OK)
            if small and os.path.exists(target):
                self._copy(path, copy := next(self._names))
                mount(copy, target, BIND)
            elif small:
                self._copy(path, target)
            else:
                open(target, "a").close()
                self._bind(path, os.ST_RDONLY)

    def _place_kernel_folder(self, path: str) -> None:
        os.makedirs(_ROOT + path, exist_ok=True)
        mount(path, _ROOT + path, BIND | RECURSIVE)
        if path != "/dev":
            return
        try:
            self._guard_devices()
        except OSError as error:
            raise RuntimeError(f"/dev cannot be protected: {error.strerror}") from error

    def _guard_devices(self) -> None:
        """A read-only mount still lets a device be written. Of devices, only disks hold data."""
        mounting.restrict(_ROOT + "/dev", os.ST_RDONLY)
        for point, kind in self._mounts.items():
            is_open = inside(point, "/dev") and os.path.isdir(point)
            if is_open and kind not in ("devpts", "hugetlbfs"):
                mounting.restrict(_ROOT + point, os.ST_RDONLY)
                self._place(point)
        if "/dev/shm" not in self._mounts and not os.path.islink("/dev/shm"):
            self._place("/dev/shm")
        for folder in filter(os.path.isdir, ("/dev", "/dev/mapper")):
            for path in (os.path.join(folder, name) for name in os.listdir(folder)):
                if stat.S_ISBLK(os.lstat(path).st_mode) and os.access(path, os.W_OK):
                    self._bind(path, os.ST_NODEV)

    def _bind(self, path: str, restriction: int) -> None:
        mount(path, _ROOT + path, BIND)
        try:
            mounting.restrict(_ROOT + path, restriction)
        except OSError as error:
            raise RuntimeError(f"{path} cannot be protected: {error.strerror}") from error

    def _overlay(self, path: str) -> bool:
        upper = self._fresh()
        self._folders = {upper: path}
        if self._survey:
            self._seed(path, upper, self._survey)
        for copy, original in self._folders.items():
            with suppress(OSError):
                _imitate(original, copy)
        # By descriptor, since a path would need its commas and colons escaped.
        lower = os.open(path, os.O_PATH)
        try:
            flags = mounting.restrictions(path)
            self._mount_overlay(f"/proc/self/fd/{lower}", upper, _ROOT + path, flags)
        except OSError:
            return False
        finally:
            os.close(lower)
        return True

    def _mount_overlay(self, lower: str, upper: str, target: str, flags: int) -> None:
        layers = f"lowerdir={lower},upperdir={upper},workdir={self._fresh()}"
        mount("overlay", target, flags, "overlay", f"{layers},{self._options}")

    def _seed(self, top: str, upper: str, survey: Survey) -> None:
        def make_parents(path: str) -> str:
            copy = upper + path.removeprefix(top)
            if os.path.dirname(copy) not in self._folders:
                self._copy(parent := os.path.dirname(path), make_parents(parent))
            return copy

        whole = [path for path in survey.whole if inside(path, top)]
        if top in survey.whole:
            whole = [e.path for e in os.scandir(top) if e.is_dir(follow_symlinks=False)]
        for path in whole:
            copy = make_parents(path)
            with suppress(OSError):
                self._copy(path, copy, whole=True)
                os.setxattr(copy, "user.overlay.opaque", b"y")
        for path in sorted(path for path in survey.single if inside(path, top)):
            with suppress(OSError):
                if not os.path.lexists(copy := make_parents(path)):
                    self._copy(path, copy)

    def _copy(self, path: str, copy: str, whole: bool = False) -> None:
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            os.mkdir(copy)
            self._folders[copy] = path
            for name in os.listdir(path) if whole else ():
                self._copy(f"{path}/{name}", f"{copy}/{name}", whole)
        elif stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(path), copy)
        elif whole and (twin := self._linked.get((status.st_dev, status.st_ino))):
            os.link(twin, copy)
        else:
            try:
                shutil.copyfile(path, copy)
                _imitate(path, copy)
            except OSError:  # Half a file must not hide the whole one.
                os.unlink(copy)
                raise
            if whole:
                self._linked[status.st_dev, status.st_ino] = copy

    def _fresh(self) -> str:
        os.mkdir(name := next(self._names))
        return name


def _imitate(original: str, copy: str) -> None:
    """A copy that cannot have the original's owner gives the user the access that they had."""
    status = os.stat(original)
    mode = stat.S_IMODE(status.st_mode)
    if os.geteuid() == 0:
        with suppress(OSError):
            os.chown(copy, status.st_uid, status.st_gid)
    else:
        allowed = sum(bit for bit in (os.R_OK, os.W_OK, os.X_OK) if os.access(original, bit))
        mode = mode & ~stat.S_IRWXU | allowed << 6
    os.chmod(copy, mode)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
