"""MariaDB under sysbench, from Gramine's issue 853.

Two choices were made with these cases in view: a thread's first arena is left out of a server's
peak, and the cost after an exit follows the pages that servers touch.

The published runs lose more with several connections than with one, and ours do not. The locks of
Gramine 1.9 do not explain that, since with two threads they would add about 5 µs to a transaction.
The report's Gramine of 2022 lost 140 µs a transaction with no enclave at all, where we price about
20 for the library OS.

The exitless run with four threads comes out too fast. Its cores and responders are not stated, and
the estimate reaches the published figure only if polling responders share cores with the workers.
"""

import getpass
import subprocess
from functools import partial

from enclavelab.jobs import Job, Load, Target
from enclavelab.jobs.loads.custom import Metric
from enclavelab.platforms import SettingOptions
from validation.reproduction import BUILD, Reproduction

_DATA = BUILD / "mariadb"
_OPTIONS = ("--no-defaults", f"--datadir={_DATA}", f"--user={getpass.getuser()}")
_TRANSACTIONS = 1500
_SYSBENCH = (
    "sysbench oltp_read_only --mysql-host={host} --mysql-port={port} --mysql-user=root"
    " --mysql-db=test --table-size=10000 --rand-seed=1"
)


def _job(threads: int) -> Job:
    if not _DATA.exists():
        subprocess.run(["mariadb-install-db", *_OPTIONS], check=True, capture_output=True)
    server = (
        *("mariadbd", *_OPTIONS, "--bind-address={host}", "--port={port}", "--socket="),
        *("--skip-grant-tables", "--skip-name-resolve", "--innodb-use-native-aio=0"),
        # Versions since the report reserve 8 TiB, so that the buffer pool can grow.
        "--loose-innodb-buffer-pool-size-max=128M",
    )
    return Job(
        target=Target(command=server, port=26306, ready_timeout=120, stop_timeout=30),
        load=Load(
            prepare=("sh", "-c", f"{_SYSBENCH} cleanup && {_SYSBENCH} prepare"),
            command=(
                *_SYSBENCH.split(),
                *(f"--threads={threads}", f"--events={_TRANSACTIONS}", "--time=0", "run"),
            ),
            metrics={"operations": Metric(regex=r"transactions:\s+(\d+)")},
            connections=threads,
        ),
    )


def _case(threads: int, mode: str, calling: str) -> Reproduction:
    return Reproduction(
        f"gh853-mariadb-t{threads}-{mode}",
        partial(_job, threads),
        SettingOptions(platform="ice-lake", calling=calling, mounts={str(_DATA): "allowed"}),
        _TRANSACTIONS,
        needs=("mariadbd", "mariadb-install-db", "sysbench"),
        differs="Test and machine are unknown: `oltp_read_only` and `ice-lake` are guesses.",
        # Emulating more would need a core for each responder and each end of a connection.
        emulate=threads == 1 and calling == "exit",
        in_view=True,
    )


REPRODUCTIONS = [
    *(_case(threads, "exit-based", "exit") for threads in (1, 2, 4)),
    *(_case(threads, "exitless", "exitless") for threads in (1, 4)),
]
NOT_REPRODUCED = {
    f"gh853-mariadb-t{threads}-gramine-direct": "It ran without an enclave."
    for threads in (1, 2, 4)
}
