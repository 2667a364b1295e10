"""Real programs, from the command line to a prediction, as this user and as an ordinary one."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest

import programs
import users
from enclavelab.core.units import MIB
from servers import SERVERS
from support import need


@pytest.fixture(params=["current", "nobody"])
def user(request) -> users.User:
    return users.CURRENT if request.param == "current" else request.getfixturevalue("nobody")


def predict(user: users.User, folder: Path, *arguments: object) -> dict:
    """The prediction, once what holds for all of them is checked."""
    result = user.enclavelab("predict", "--json", "-", *arguments, cwd=folder)
    assert result.returncode == 0, result.stderr
    prediction = json.loads(result.stdout)
    native, enclave, slowdown = (prediction[key] for key in ("native", "enclave", "slowdown"))
    assert (prediction["kind"], prediction["basis"]) == ("prediction", "predicted")
    assert 0 < slowdown["low"] <= slowdown["estimate"] <= slowdown["high"]
    assert 0 < native["cpu_seconds"] < enclave["cpu_seconds"]
    assert sum(prediction["added_cpu_seconds"].values()) == pytest.approx(
        enclave["cpu_seconds"] - native["cpu_seconds"], rel=1e-3
    )
    assert enclave["startup_seconds"] > 0
    assert prediction["sizing"]["peak_mapped_bytes"] > MIB
    return prediction


def assert_pays_for_its_calls(prediction: dict, most: float) -> None:
    """The added time is counted. A slow moment lowers the slowdown, by adding native time."""
    assert prediction["added_cpu_seconds"]["transitions"] > prediction["counts"]["ocalls"] * 1e-6
    assert 1 < prediction["slowdown"]["estimate"] < most


def assert_serves(prediction: dict) -> None:
    operations, counts = prediction["operations"], prediction["counts"]
    assert operations > 100
    assert 1.9 < counts["syscalls"] / operations < 30
    assert 1.9 < counts["ocalls"] / operations < 60
    assert_pays_for_its_calls(prediction, 60)
    assert prediction["server"]["requests"] == pytest.approx(operations, rel=0.1)


@pytest.mark.parametrize(
    ("name", "least_threads", "processes"),
    [("redis", 2, 1), ("memcached", 5, 1), ("nginx", 1, 3), ("apache", 17, 3), ("lighttpd", 1, 1)],
)
def test_server(user, public_path, free_port, name, least_threads, processes):
    SERVERS[name](public_path, free_port)
    prediction = predict(user, public_path, "job.toml")
    assert_serves(prediction)
    assert prediction["sizing"]["peak_threads"] >= least_threads
    assert prediction["sizing"]["peak_processes"] == processes


def test_static_go_server(user, program, public_path, free_port):
    address = f"127.0.0.1:{free_port}"
    load = f"{need('ab', 'apache2-utils')} -q -k -n 5000 -c 8 http://{address}/"
    job = ["--port", free_port, "--load", load, "--", program("server"), "serve", address]
    prediction = predict(user, public_path, *job)
    assert_serves(prediction)
    assert prediction["operations"] == 5000
    assert prediction["counts"]["raw_syscalls"] == prediction["counts"]["syscalls"]


def test_sqlite(user, public_path):
    statements = "pragma synchronous=off; create table t(x);" + "insert into t values (1);" * 500
    prediction = predict(user, public_path, "--", need("sqlite3", "sqlite3"), "a.db", statements)
    protections = {file["name"]: file["protection"] for file in prediction["files"]}
    assert protections[f"{public_path}/a.db"] == "encrypted"
    assert prediction["added_cpu_seconds"]["file_crypto"] > 0
    assert prediction["counts"]["ocalls"] > 2000
    assert_pays_for_its_calls(prediction, 200)
    assert prediction["operations"] is None


def test_python_with_multiprocessing(user, public_path):
    script = shutil.copy(programs.source("pool"), public_path)
    prediction = predict(user, public_path, "--", user.python, script)
    assert prediction["sizing"]["peak_processes"] == 4
    assert prediction["sizing"]["peak_threads"] == 4
    assert prediction["slowdown"]["estimate"] > 1.1


def test_shell_pipeline(user, public_path):
    prediction = predict(user, public_path, "--", "sh", "-c", "seq 300000 | tr 1 2 | wc -l")
    assert prediction["sizing"]["peak_processes"] == 4
    assert prediction["counts"]["ocalls"] > 500
    assert prediction["slowdown"]["estimate"] > 1.1


def test_redis_get_makes_as_many_ocalls_as_under_gramine(public_path, free_port):
    """Gramine made 2.02 a request: a read, a write, and one poll for all 50 clients.

    The count is of the recorded work, so it matches only if the recorded server also finds every
    client ready at each poll. So the two share a core, and the server never preempts the load.
    """
    benchmark = need("redis-benchmark", "redis-tools")
    core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    load = [*core, benchmark, "-p", str(free_port), "-t", "get", "-n", "50000", "-c", "50", "--csv"]
    server = [need("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", free_port]
    job = ["--port", free_port, "--load", shlex.join(load), "--", *core, "chrt", "--batch", "0"]
    prediction = predict(
        users.CURRENT, public_path, "--platform", "sapphire-rapids", *job, *server, "--save", ""
    )
    assert prediction["counts"]["ocalls"] / 50_000 == pytest.approx(2.02, rel=0.05)


def test_computing_costs_almost_nothing(program, public_path):
    prediction = predict(users.CURRENT, public_path, "--", program("known"), "computes", 1000)
    assert 1 <= prediction["slowdown"]["estimate"] < 1.1
    assert prediction["counts"]["epc_faults"] == 0
