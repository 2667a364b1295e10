"""Real recordings, made once. Tests change their summaries to get the cases that they need."""

import sys
from contextlib import nullcontext

import pytest

from enclavelab.jobs import Job, Target
from enclavelab.profiles import Profile
from enclavelab.profiles.recording import record
from servers import record_redis
from support import need

FILE_WORK = """
import os, threading
output, input = os.pipe()
readers = [threading.Thread(target=os.read, args=(output, 1)) for _ in range(2)]
for reader in readers:
    reader.start()
data = os.open("data", os.O_RDWR | os.O_CREAT)
for page in range(3000):
    os.pwrite(data, bytes(4096), page * 4096)
os.write(input, b"go")
"""


@pytest.fixture(scope="session")
def batch(tmp_path_factory) -> Profile:
    """Writes 12 MB to the file `data`, while two threads block on a pipe."""
    folder = tmp_path_factory.mktemp("batch")
    target = Target(command=[sys.executable, "-S", "-c", FILE_WORK], cwd=str(folder))
    return record(Job(target=target), folder / "batch.profile")


@pytest.fixture(scope="session")
def redis(tmp_path_factory) -> Profile:
    """20,000 GETs from 50 connections."""
    load = [need("redis-benchmark", "redis-tools"), "-p", "{port}", "-t", "get", "-n", "20000"]
    return record_redis(tmp_path_factory.mktemp("redis"), *load, "--csv")


@pytest.fixture(scope="session")
def idle_redis(tmp_path_factory) -> Profile:
    """A load that sends nothing, which an earlier release recorded without complaint."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("enclavelab.jobs.server.must_reach", lambda *_: nullcontext())
        return record_redis(tmp_path_factory.mktemp("idle"), "sleep", "0.3")
