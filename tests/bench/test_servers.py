"""The workloads with sockets, against real servers on loopback."""

import socket
import subprocess

import pytest

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.units import MIB
from enclavelab.jobs import Launch, run_job, serve
from enclavelab.measure.backends.registry import open_backend
from enclavelab.measure.sampling import take_sample
from enclavelab.platforms import SettingOptions
from enclavelab.research.suite.selection import all_workloads
from enclavelab.research.suite.servers import PROGRAMS, Traffic, server_job
from enclavelab.research.suite.workload import CaseRequest, installed

QUIET = Launch(output="capture")
SMALL = Traffic(operations=300, connections=3, records=20)


def require(*programs):
    if not all(map(installed, programs)):
        pytest.skip(f"needs {', '.join(programs)}")


def cases(name, folder, size="", epc=16 * MIB, quick=True):
    workload = all_workloads()[name]
    require(*workload.programs)
    return list(workload.cases(CaseRequest(size, epc, folder, quick=quick)))


def native_sample(case):
    if case.prepare:
        case.prepare()
    outcomes = []
    backend = open_backend("native", SettingOptions().resolve(), launch=QUIET)
    sample = take_sample(case.job, backend, on_outcome=outcomes.append)
    return case.read(sample, outcomes[0]) if case.read else sample


def run_load(job):
    words = job.command(job.load.command)
    return subprocess.run(words, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_server_answers_its_load(name, tmp_path):
    require(*PROGRAMS[name])
    job = server_job(name, tmp_path / "a folder", SMALL).with_parameters({"threads": 2})
    load = run_job(job, QUIET).load
    assert (load.operations, load.connections) == (300, 3)
    assert 0 < load.latency.percentiles["p50"] <= load.latency.percentiles["p99.9"]


def test_an_unknown_server_suggests_the_nearest(tmp_path):
    with pytest.raises(BadInput, match="no server") as error:
        server_job("ngnix", tmp_path)
    assert "nginx" in error.value.fix


def test_a_wrong_page_or_an_error_reply_fails_the_load(tmp_path):
    job = server_job("sse-server", tmp_path, SMALL)
    other = tmp_path / "other"
    other.write_bytes(bytes(SMALL.item_bytes))
    with serve(job, QUIET):
        for word, complaint in ((f"file={other}", "differs"), ("path=/missing", "404")):
            load = job.load.model_copy(update={"command": [*job.load.command, word]})
            result = run_load(job.model_copy(update={"load": load}))
            assert result.returncode == 1
            assert complaint in result.stderr


def test_a_missing_or_wrong_value_fails_the_load(tmp_path):
    job = server_job("sse-database", tmp_path, Traffic(50, records=1, reads=1, item_bytes=16))
    with serve(job, QUIET):
        assert "user0 could not be read" in run_load(job).stderr
        with socket.create_connection(("127.0.0.1", job.target.port), 60) as connection:
            connection.sendall(b"set user0 0 0 16\r\n" + bytes(16) + b"\r\n")
            assert connection.recv(100) == b"STORED\r\n"
        with pytest.raises(subprocess.CalledProcessError) as error:
            run_load(job).check_returncode()
        assert "wrong value for user0" in error.value.stderr


def test_a_failed_load_fails_the_job(tmp_path):
    job = server_job("sse-database", tmp_path, SMALL)
    unfilled = job.model_copy(update={"load": job.load.model_copy(update={"prepare": None})})
    with pytest.raises(JobFailed):
        run_job(unfilled, QUIET)


def test_memcached_takes_the_footprint_asked_for(tmp_path):
    (case,) = cases("gauge/memcached", tmp_path, "medium", 24 * MIB)
    assert native_sample(case).extra["footprint_bytes"] == pytest.approx(24 * MIB, rel=0.1)


def test_the_paper_sizes_are_table_2(tmp_path):
    (store,) = cases("gauge/memcached", tmp_path, "paper-high", quick=False)
    assert {"records=200000", "operations=800000"} <= set(store.job.load.command)
    (web,) = cases("gauge/lighttpd", tmp_path, "paper-medium", quick=False)
    assert "-n 60000 -c 16" in " ".join(web.job.load.command)


def test_a_sweep_runs_each_job_with_exits_and_without(tmp_path):
    sweep = cases("parallel/nginx", tmp_path, quick=False)
    points = [(case.job.parameters["threads"].value, case.changes["calling"]) for case in sweep]
    assert points == [(n, calling) for n in range(1, 9) for calling in ("exit", "exitless")]
    assert native_sample(cases("parallel/nginx", tmp_path)[0]).operations == 8


@pytest.mark.parametrize(("server", "calls"), [("sse-server", 10), ("sse-database", 2)])
def test_the_sse_programs_make_their_algorithms_calls(server, calls, tmp_path):
    found = {case.point["server"]: case for case in cases("sse/interactivity", tmp_path)}
    extra = native_sample(found[server]).extra
    assert extra["native_syscalls_per_operation"] == pytest.approx(calls, rel=0.05)
    assert 0 < extra["native_syscall_share"] < 1
