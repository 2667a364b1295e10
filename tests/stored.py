"""Recordings that are kept, for tests whose answers depend on the recorded times.

`python tests/stored.py`, on a quiet machine, makes those of `_jobs` again.
"""

import os
import shutil
from pathlib import Path

import programs
from enclavelab.jobs import Job
from enclavelab.profiles import Profile, open_profile
from enclavelab.profiles.recording import record
from support import RELEASED, ROOT, find_free_port

RECORDED_IN = Path("/tmp/enclavelab-samples")
_KEPT = ROOT / "tests/samples"


def stored(name: str) -> Profile:
    """`redis`, or one of `_jobs`."""
    return open_profile((RELEASED if name == "redis" else _KEPT) / f"{name}.profile")


def _jobs() -> dict[str, Job]:
    team, here = str(programs.build("team", folder=RECORDED_IN)), {"cwd": str(RECORDED_IN)}
    # As D'Agostino and Khan loaded it: 2 KB values on 200 connections.
    (RECORDED_IN / "mix.cnf").write_text("key\n64 64 1\nvalue\n2048 2048 1\ncmd\n0 0.5\n1 0.5\n")
    server = "memcached -l {host} -p {port} -u nobody -t 4"
    load = "memcaslap -s {host}:{port} -T 1 -c 200 -x 10000 -F mix.cnf"
    barriers = [str(programs.build("barriers", folder=RECORDED_IN)), "2000"]
    direct = "dd if=/dev/zero of=out bs=4k count=1500 oflag=direct status=none"
    return {
        "barriers": Job(
            target={"command": barriers, "env": {"OMP_WAIT_POLICY": "PASSIVE"}, **here}
        ),
        "direct": Job(target={"command": direct.split(), **here}),
        "calls": Job(target={"command": [team, "1", "50000", "100", "0"], **here}),
        "compute": Job(target={"command": [team, "2", "200", "1000000", "0"], **here}),
        "memcached": Job(
            target={"command": server.split(), "port": find_free_port(), **here},
            load={"command": load.split(), **here},
        ),
    }


if __name__ == "__main__":
    for name in set(os.environ) - {"PATH"}:  # A profile lists their names.
        del os.environ[name]
    RECORDED_IN.mkdir()
    try:
        for name, job in _jobs().items():
            record(job, _KEPT / f"{name}.profile")
    finally:
        shutil.rmtree(RECORDED_IN)
