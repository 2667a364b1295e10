"""An ext4 image of what a program used. Unlike `sgx-lkl-disk`, it needs no root."""

import os
import shutil
from pathlib import Path

from enclavelab.core.cache import cached
from enclavelab.core.programs import SYSTEM_PATH
from enclavelab.core.units import MIB
from enclavelab.jobs import Progress
from enclavelab.profiles import Profile
from enclavelab.runtimes.configuring.image import image_of
from enclavelab.runtimes.launching.imaged import idle_program
from enclavelab.runtimes.launching.tools import find_tool, run_tool

_MOUNT_POINTS = ("/dev", "/mnt", "/proc", "/run", "/sys", "/tmp")
_SPARE_BYTES = 64 * MIB
_BYTES_PER_FILE = 16384
"""mke2fs makes an inode for each so many bytes."""


def disk_for(profile: Profile, progress: Progress) -> Path:
    """With room for at least twice its files and what it wrote."""
    mke2fs = shutil.which("mke2fs", path=SYSTEM_PATH) or find_tool("mke2fs", "Install e2fsprogs.")
    image = image_of([profile])
    files, folders = sorted({*image.files, idle_program()}), [*_MOUNT_POINTS, *image.folders]
    written = sum(use.bytes_written + _BYTES_PER_FILE for use in profile.files if use.written)
    held = sum(os.path.getsize(path) + _BYTES_PER_FILE for path in files)
    size = 1 << (2 * (held + written) + _SPARE_BYTES).bit_length()

    def make(folder: Path) -> list[str]:
        progress("Building the disk image")
        folder.chmod(0o700)
        root = folder / "root"
        for path in (*folders, *map(os.path.dirname, files)):
            os.makedirs(f"{root}{path}", exist_ok=True)
        for path in files:
            shutil.copy2(path, f"{root}{path}")
        run_tool([mke2fs, "-q", "-t", "ext4", "-d", "root", "disk.img", f"{size // MIB}M"], folder)
        shutil.rmtree(root)
        return files

    return cached("disks", [files, folders, size], make) / "disk.img"
