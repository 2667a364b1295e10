"""Giving every run of a job the same input, though ours can be read only once."""

import fcntl
import os
import re
import shutil
import stat
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.units import GIB, MIB, format_size
from enclavelab.jobs.job import Job
from enclavelab.processes.inherited import inherited_descriptors
from enclavelab.processes.supervisor import wait_readable

_MOST_BYTES = 8 * GIB
_NOTICE_SECONDS, _PATIENCE_SECONDS = 1.0, 3.0
_SAVE_IT = "Save it to a file, and end the command line with '< FILE'."
_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_late_errors: list[BadInput] = []


def with_repeatable_input(job: Job) -> Job:
    """The job with a file as its input, which each run opens afresh. A pipe is saved to one."""
    named = {int(number) for word in job.target.command for number in _DESCRIPTOR.findall(word)}
    for descriptor in named.intersection(inherited_descriptors()):  # such as <(command)
        if _is_stream(descriptor) and _is_read_only(descriptor):
            os.dup2(saved := _save(descriptor, f"/dev/fd/{descriptor}"), descriptor)
            os.close(saved)
    if job.target.port is not None or job.target.stdin is not None:
        return job
    if (
        not os.path.exists("/dev/stdin")
        or os.isatty(0)
        or os.path.samefile("/dev/stdin", os.devnull)
    ):
        path = os.devnull
    else:
        path = _saved_input(os.fstat(0).st_ino) if _is_stream(0) else "/dev/stdin"
    return job.model_copy(update={"target": job.target.model_copy(update={"stdin": path})})


def can_repeat_input(job: Job) -> bool:
    """Whether a run that was given our input as it is leaves the same for another."""
    if inherited_descriptors():
        return False
    if path := job.stdin():
        return path.is_file() or path == Path(os.devnull)
    return job.target.port is not None or not (os.path.exists("/dev/stdin") and _is_stream(0))


def awaits_input(job: Job) -> bool:
    """Whether the job's input is a pipe that has not ended yet."""
    if _late_errors:
        raise _late_errors.pop()
    path = job.stdin()
    return path is not None and path.is_fifo()


@contextmanager
def positions_kept() -> Iterator[None]:
    """A run moves the position in a file that we were given with `3< FILE`. Move it back."""
    positions = {
        descriptor: os.lseek(descriptor, 0, os.SEEK_CUR)
        for descriptor in inherited_descriptors()
        if stat.S_ISREG(os.fstat(descriptor).st_mode) and _is_read_only(descriptor)
    }
    try:
        yield
    finally:
        for descriptor, position in positions.items():
            os.lseek(descriptor, position, os.SEEK_SET)


@cache
def _saved_input(inode: int) -> str:
    """A silent pipe may be a slow one, or one that CI or ssh holds open and never writes to.

    So the runs get a silent pipe too, which delays only a target that reads it. If the input does
    come, that target is given it, and the path leads to the saved file from then on.
    """
    source = os.dup(0)
    if wait_readable([source], _PATIENCE_SECONDS):
        descriptor = _save(source, "standard input")
        os.close(source)
    else:
        _say("Standard input is open but silent. A target that reads it will wait for it.")
        descriptor, writer = os.pipe()
        threading.Thread(target=_pass_on, args=(source, descriptor, writer), daemon=True).start()
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def _pass_on(source: int, reader: int, writer: int) -> None:
    with suppress(BrokenPipeError), open(writer, "wb") as waiting:
        wait_readable([source], None)
        try:
            saved = _save(source, "standard input")
        except BadInput as error:
            _late_errors.append(error)
            return
        os.dup2(saved, reader, inheritable=False)
        with open(saved, "rb") as file:
            shutil.copyfileobj(file, waiting)


def _save(source: int, name: str) -> int:
    """A descriptor of a nameless file with all that comes from `source`."""
    told = False
    try:
        with tempfile.TemporaryFile() as file:
            while file.tell() <= _MOST_BYTES:
                if not wait_readable([source], None if told else _NOTICE_SECONDS):
                    _say(f"Waiting for {name} to end, so that every run gets all of it.")
                    told = True
                elif chunk := os.read(source, MIB):
                    file.write(chunk)
                else:
                    file.flush()
                    return os.open(f"/proc/self/fd/{file.fileno()}", os.O_RDONLY)
    except OSError as error:
        raise BadInput(f"Cannot keep {name} for each run: {error.strerror}.", _SAVE_IT) from error
    raise BadInput(f"There is more than {format_size(_MOST_BYTES)} on {name}.", _SAVE_IT)


def _is_stream(descriptor: int) -> bool:
    return stat.S_IFMT(os.fstat(descriptor).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK)


def _is_read_only(descriptor: int) -> bool:
    return fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_PATH) == os.O_RDONLY


def _say(text: str) -> None:
    print(f"{text} If the job needs no input, add '< /dev/null'.", file=sys.stderr, flush=True)
