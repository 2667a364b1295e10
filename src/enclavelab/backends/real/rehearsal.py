"""Recording a job once, to learn what its configuration needs, and undoing what that run wrote."""

import ctypes
import os
import shutil
import struct
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import enclavelab
from enclavelab.backends.real.cache import cached
from enclavelab.core.units import MIB
from enclavelab.jobs import Job, Launch, Progress
from enclavelab.profiles import FileUse, Profile, open_profile
from enclavelab.recording import record

_MOST_BYTES_SAVED = 256 * MIB
_MOST_FILES_SAVED = 1000
_NOT_FILES = ("/proc/", "/sys/", "/dev/")
_STATX_BYTES, _STATX_BTIME, _AT_SYMLINK_NOFOLLOW = 256, 0x800, 0x100


def rehearse(job: Job, launch: Launch, progress: Progress) -> Profile:
    """The job's profile. It is recorded again once the job, or a file that it read, changes."""

    def make(folder: Path) -> list[Path | str]:
        files, listed = _at_risk(job)
        saved = _save(files, folder / "saved")
        quiet = replace(launch, output="capture")
        began_ns = (folder / "saved").stat().st_ctime_ns  # the clock that files are stamped by
        try:
            profile = record(job, folder / "job.profile", launch=quiet, progress=progress)
        except BaseException:
            # Without a profile, a change may be someone else's. Only what is gone is put back.
            for path, copy in saved.items():
                if copy and not os.path.lexists(path):
                    with suppress(OSError):
                        shutil.copy2(copy, path)
            raise
        _undo(profile, saved, listed, began_ns)
        shutil.rmtree(folder / "saved")
        read = [use.path for use in _files(profile) if not (_changed(use) or use.directory)]
        stdin = job.stdin()
        return [job.executable(), *read, *([stdin] if stdin else [])]

    recipe = [
        enclavelab.__version__,
        job.model_dump(mode="json"),
        job.cwd(),
        job.executable(),
        sorted(job.environment()),
        len(launch.target_cpus or os.sched_getaffinity(0)),
    ]
    return open_profile(cached("profiles", recipe, make) / "job.profile")


def _files(profile: Profile) -> list[FileUse]:
    return [
        use for use in profile.files if use.path[:1] == "/" and not use.path.startswith(_NOT_FILES)
    ]


def _changed(use: FileUse) -> bool:
    return use.writable or use.written or use.created or use.removed


def _save(files: list[Path], folder: Path) -> dict[str, Path | None]:
    """Copies of the files that the job is likeliest to change. None for one that is too large."""
    folder.mkdir()
    saved: dict[str, Path | None] = {}
    room = _MOST_BYTES_SAVED
    for path in map(os.path.realpath, files):
        if path in saved or not os.path.isfile(path):
            continue
        saved[path] = None
        with suppress(OSError):
            size = os.path.getsize(path)
            if size <= room and len(saved) <= _MOST_FILES_SAVED and os.access(path, os.W_OK):
                saved[path] = Path(shutil.copy2(path, folder / str(len(saved))))
                room -= size
    return saved


def _at_risk(job: Job) -> tuple[list[Path], set[str]]:
    """What the command names or is in its folder or a named one; and the folders listed for it."""
    named = [job.cwd() / word.rpartition("=")[2] for word in job.command()[1:]]
    files, listed = list(named), set()
    for folder in (job.cwd(), *named):
        with suppress(OSError):
            files += folder.iterdir()
            listed.add(os.path.realpath(folder))
    return files, listed


def _undo(profile: Profile, saved: dict[str, Path | None], listed: set[str], began_ns: int) -> None:
    """Files come before their folders, so that a new folder is empty when its turn comes."""
    for use in sorted(filter(_changed, _files(profile)), key=lambda use: use.path, reverse=True):
        path = os.path.realpath(use.path)
        with suppress(OSError):
            if copy := saved.get(path):
                shutil.copy2(copy, path)
            elif path not in saved and _is_new(path, listed, began_ns):
                (os.rmdir if os.path.isdir(path) else os.unlink)(path)


def _is_new(path: str, listed: set[str], began_ns: int) -> bool:
    """A young file may have replaced an old one, unless its folder was listed or is young too."""
    folder = os.path.dirname(path)
    return _born_since(path, began_ns) and (folder in listed or _born_since(folder, began_ns))


def _born_since(path: str, began_ns: int) -> bool:
    """A program may 'create' a file that was there. Where the file system cannot say, it stays."""
    status = ctypes.create_string_buffer(_STATX_BYTES)
    if ctypes.CDLL(None).statx(0, os.fsencode(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, status):
        return False
    mask, seconds, nanoseconds = struct.unpack_from("I76xqI", status)
    return bool(mask & _STATX_BTIME and seconds * 10**9 + nanoseconds >= began_ns)
