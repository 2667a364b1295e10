"""fio's direct I/O, on a confidential VM's disk.

Each platform's three rows of random reads at depth 1 are one run. The percentiles check only the
mean added time. One rule of the replay was chosen with these cases in view: a parent that polls for
its child stops at the first poll after the child's end.

`tdx-fio-randwrite-qd1` loses 51 µs a request, where the same guest's reads lose 39, and the model
prices both alike. At depth 32 the published disk is the limit, which hides the guest's costs. Here
the processor is the limit, so the prediction is too slow.
"""

import os
from functools import partial

from enclavelab.jobs import Job, Target
from validation.reproduction import BUILD, Reproduction, guest

_FILE = BUILD / "fio.data"
_FILE_BYTES = 128 << 20
_REQUESTS = 10_000
"""Of each process."""


def _job(pattern: str, depth: int, processes: int, requests: int) -> Job:
    if not _FILE.exists() or _FILE.stat().st_size != _FILE_BYTES:
        with _FILE.open("wb") as file:
            file.write(os.urandom(_FILE_BYTES))
            os.fsync(file.fileno())
    options = {
        "name": "case",
        "filename": _FILE.name,
        "direct": 1,
        "ioengine": "libaio",
        "bs": "4k",
        "rw": pattern,
        "iodepth": depth,
        "numjobs": processes,
        "number_ios": requests,
    }
    command = ("fio", *(f"--{name}={value}" for name, value in options.items()))
    return Job(target=Target(command=command, cwd=str(BUILD)))


def _case(vm: str, pattern: str, depth: int, percentile: str = "") -> Reproduction:
    case, processes = f"{vm}-fio-{pattern}-qd{depth}{percentile}", 1 if depth == 1 else 4
    differs = "The installed fio, on a file of this machine's disk."
    if vm == "snp":
        differs += " It uses libaio, since a recording cannot see io_uring's requests."
    if percentile:
        differs += (
            " A batch job has no predicted percentiles, so the mean added time is used. That "
            "includes submission, which the published figure leaves out."
        )
    return Reproduction(
        case,
        partial(_job, pattern, depth, processes, _REQUESTS + depth),
        guest(case, 8),
        _REQUESTS * processes,
        needs=("fio",),
        differs=differs,
        setup=partial(_job, pattern, depth, processes, depth),
        emulate=False,
        in_view=True,
    )


REPRODUCTIONS = [
    reproduction
    for vm in ("tdx", "snp")
    for reproduction in (
        *(_case(vm, "randread", 1, percentile) for percentile in ("", "-p50", "-p99")),
        _case(vm, "randwrite", 1),
        _case(vm, "randread", 32),
    )
]
