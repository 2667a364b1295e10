"""Gramine's encrypted files, through its own converter."""

import os
import shutil
import stat
import struct
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress

from enclavelab.core.errors import BadInput

ENCRYPTED_MAGIC = b"GRAFS_PF"
RECOVERY_SUFFIX = ".gramine.recovery"
THROWAWAY_KEY = b"not a secret key"
KEY_BYTES = 16
_TOOL = "gramine-sgx-pf-crypt"
# From Gramine's protected_files_format.h.
_HEADER = struct.Struct("<8sB49xB")
"""The magic, the major version and, from version 2, the flags."""
_PENDING_WRITE = 1
_SAVED_NODE = struct.Struct("<Q4096s")


def is_encrypted_file(path: str) -> bool:
    with open(path, "rb", buffering=0) as file:
        return file.read(len(ENCRYPTED_MAGIC)) == ENCRYPTED_MAGIC


def encrypt_files(
    files: Mapping[str, str],
    folders: Mapping[str, str],
    output: str,
    key_file: str,
    cwd: str | None = None,
) -> None:
    """Make each name below `output` from its source, in one process. No file may exist yet.

    A file embeds its path, so `output` must be spelled as in the mount's URI.
    """
    top = os.path.join(cwd or "", output)
    for name, source in folders.items():
        os.makedirs(f"{top}/{name}", exist_ok=True)
        with suppress(FileNotFoundError):
            os.chmod(f"{top}/{name}", stat.S_IMODE(os.stat(source).st_mode) | 0o700)
    if not files:
        return
    # The tool takes a whole folder and follows links, so a folder of links chooses the files.
    with tempfile.TemporaryDirectory(prefix="enclavelab-") as chosen:
        for folder in {os.path.dirname(name) for name in files}:
            os.makedirs(f"{chosen}/{folder}", exist_ok=True)
            os.makedirs(f"{top}/{folder}", exist_ok=True)
        for name, source in files.items():
            os.symlink(os.path.abspath(source), f"{chosen}/{name}")
        fix = "Check that the files can be read, and that the disk has room."
        _run(["encrypt", "-w", key_file, "-i", chosen, "-o", output], fix, cwd)
    for name, source in files.items():
        with suppress(FileNotFoundError):
            original = os.stat(source)
            # Gramine opens an encrypted file for writing even to read it.
            os.chmod(f"{top}/{name}", original.st_mode & 0o777 | 0o600)
            os.utime(f"{top}/{name}", ns=(original.st_atime_ns, original.st_mtime_ns))


def decrypt_path(source: str, output: str, key_file: str, verify: bool, fix: str) -> None:
    """A file or a whole folder. With `verify`, each file must be where it was written."""
    _run(["decrypt", *["-V"] * verify, "-w", key_file, "-i", source, "-o", output], fix)


def has_converter() -> bool:
    return bool(shutil.which(_TOOL))


def opens(source: str, output: str, key_file: str) -> bool:
    """Whether this key decrypts the file."""
    try:
        decrypt_path(source, output, key_file, False, "")
    except BadInput:
        if not has_converter():
            raise
        return False
    return True


def was_cut_short(path: str) -> bool:
    """Whether Gramine ended in the middle of writing it, and left a recovery file."""
    if not os.path.exists(path + RECOVERY_SUFFIX):
        return False
    with open(path, "rb") as file:
        _, version, flags = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
    return bool(version > 1 and flags & _PENDING_WRITE)


def recover(path: str, copy: str) -> None:
    """Make `copy` what `path` was before its last write, as Gramine would on opening it."""
    shutil.copyfile(path, copy)
    size = os.path.getsize(copy)
    with open(path + RECOVERY_SUFFIX, "rb") as saved, open(copy, "r+b") as file:
        while len(record := saved.read(_SAVED_NODE.size)) == _SAVED_NODE.size:
            number, node = _SAVED_NODE.unpack(record)
            if number * len(node) < size:
                file.seek(number * len(node))
                file.write(node)


def _run(arguments: list[str], fix: str, cwd: str | None = None) -> None:
    if not (tool := shutil.which(_TOOL)):
        raise BadInput(f"{_TOOL} is not on PATH.", "Install Gramine with its SGX tools.")
    done = subprocess.run([tool, *arguments], cwd=cwd, capture_output=True, check=False)
    if done.returncode:
        begun = [line for line in done.stdout.splitlines() if b"crypting: " in line]
        said = b"\n".join([*begun[-1:], *done.stderr.splitlines()[-3:]])
        raise BadInput(f"{_TOOL} failed.", fix, said.decode(errors="replace"))
