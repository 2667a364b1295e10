"""LMbench's `bw_mem`, `lat_rand` and `lat_syscall`, which must be in one folder. Each runs for a
set time, so CPU time and counts do not compare between backends. It was tested with version 3.0-a9,
from Debian's non-free `lmbench`.

Each repeats its operation for a set time, so a sample's time is that of one operation.

It repeats for about 100 ms, five times, and reports the median. A slower backend therefore makes
fewer calls, so CPU time and counts do not compare between backends. LMbench computes no answer, and
the only check is that no call failed.

It measures in a child process, where "Port or Shim?" removed the fork, and `bw_mem` is started by a
shell. Each of those processes is an enclave that takes room in the EPC, so with the small EPC of
--quick it can page where the rewrite does not.
"""

import glob
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from enclavelab.jobs import Outcome
from enclavelab.research.suite.kernels import kernel_arguments
from enclavelab.research.suite.originals.original import Original, batch_job, printed, wrong_answer
from enclavelab.research.suite.originals.versions import packaged
from enclavelab.research.suite.workload import Case, CaseRequest, installed
from enclavelab.results.measurement import Sample

_PROGRAMS = ("bw_mem", "lat_rand", "lat_syscall")
_DEBIAN_FOLDERS = "/usr/lib/lmbench/bin/*"
_BANDWIDTHS = {
    "read": "rd",
    "write": "wr",
    "read-write": "rdwr",
    "bzero": "bzero",
    "copy": "cp",
    "bcopy": "bcopy",
}
_RANDOM = ("drand48", "lrand48")
# The argument, and the name in the report.
_SYSCALLS = {
    "getppid": ("null", "syscall"),
    "read": ("read", "read"),
    "write": ("write", "write"),
    "stat": ("stat", "stat"),
    "fstat": ("fstat", "fstat"),
    "open-close": ("open", "open/close"),
}
# bw_mem's child gives up if its parent is process 1, as the first one in a library OS is.
_AS_A_CHILD = ("/bin/sh", "-c", '"$0" "$@"; exit')
_FILE = "file"
_MB = 1e6
_REPETITIONS, _QUICK_REPETITIONS = 5, 1
# The emulator charges for memory every 20 ms, which the median of short intervals would miss.
_MICROSECONDS = 100_000
# A call that fails is reported by `perror`, and then timed as if it had worked.
_FAILED_CALL = rf"^(?:{_FILE}|fstat|malloc|/dev/null|/dev/zero): .*"


def _find(command: str) -> str | None:
    """Only with the other two beside it, so that all are of one build."""
    for path in filter(
        None, [installed(command), *sorted(glob.glob(f"{_DEBIAN_FOLDERS}/{command}"))]
    ):
        if all(installed(os.path.join(os.path.dirname(path), each)) for each in _PROGRAMS):
            return path
    return None


def _reader(pattern: str, size: int, unit: float) -> Callable[[Sample, Outcome], Sample]:
    """The figure is megabytes a second if there is a `size`, or else a time in `unit`."""

    def read(sample: Sample, outcome: Outcome) -> Sample:
        if failed := re.search(_FAILED_CALL, outcome.raw_output, re.MULTILINE):
            raise wrong_answer("LMbench", f"a call failed with '{failed[0]}'", outcome)
        (figure,) = printed("LMbench", pattern, outcome)
        if not figure:
            raise wrong_answer("LMbench", "a figure of 0", outcome)
        seconds = size / (figure * unit) if size else figure * unit
        own = {"bytes_per_second": figure * unit} if size else {"latency_ns": seconds * 1e9}
        times = {"seconds": seconds, "whole_seconds": sample.seconds, "throughput": 1 / seconds}
        return sample.model_copy(update={**times, "extra": sample.extra | own})

    return read


def _case(path: str, kernel: Case, request: CaseRequest) -> Case:
    given = kernel_arguments(kernel.job.target.command)
    operation, size = given["operation"], int(given.get("bytes", 0))
    words: Sequence[object]
    if size:
        program, words = "bw_mem", [size, _BANDWIDTHS[operation]]
        read = _reader(r"^\d+\.\d+ (\d+\.\d+)$", size, _MB)
    elif operation in _RANDOM:
        program, words = "lat_rand", []
        read = _reader(rf"^{operation} latency: ([\d.]+) nanoseconds", 0, 1e-9)
    else:
        argument, name = _SYSCALLS[operation]
        program, words = "lat_syscall", [argument, _FILE]
        read = _reader(rf"^Simple {name}: ([\d.]+) microseconds", 0, 1e-6)
    # One run of lat_rand times every generator. A folder for each keeps their cases apart.
    folder = request.scratch / operation
    folder.mkdir(exist_ok=True)
    (folder / _FILE).touch()
    repetitions = _QUICK_REPETITIONS if request.quick else _REPETITIONS
    command = [os.path.join(os.path.dirname(path), program), "-N", repetitions, *words]
    command = [*_AS_A_CHILD, *command] if size else command
    # Without these it first spends seconds on finding the clock's resolution and overhead.
    job = batch_job(command, request, ENOUGH=str(_MICROSECONDS), TIMING_O="0", LOOP_O="0")
    tests = len(_RANDOM) if program == "lat_rand" else 1
    seconds = tests * (repetitions + 2) * _MICROSECONDS / 1e6 + size / 1e9
    return replace(kernel, job=job.in_folder(folder), expected_seconds=seconds, read=read)


_WORKLOADS = tuple(f"lmbench/{name}" for name in (*_BANDWIDTHS, "rand", "syscall"))
ORIGINAL = Original("LMbench", _WORKLOADS, _PROGRAMS[0], packaged, _case, _find)
