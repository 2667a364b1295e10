"""The LMbench, port and threaded-copy kernels. Each exits 1 if its own check fails."""

import json
import subprocess

import pytest

from enclavelab.core.units import MIB
from enclavelab.research.suite.kernels import kernel_command
from enclavelab.research.suite.running import bench
from enclavelab.research.suite.selection import all_workloads
from enclavelab.research.suite.workload import CaseRequest

FORMS = ("whole", "ported")


def start(name, **arguments):
    return subprocess.run(
        kernel_command(name, arguments), capture_output=True, text=True, timeout=120
    )


def figures(name, **arguments):
    done = start(name, **arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("operation", ["read", "write", "read-write", "bzero", "copy", "bcopy"])
def test_bandwidth_counts_one_buffer(operation, form):
    got = figures("lmbench/bandwidth", operation=operation, form=form, bytes=5200, passes=3, seed=9)
    assert got["footprint_bytes"] == (10240 if "copy" in operation else 5120)
    assert got["bytes_per_second"] * got["seconds"] == pytest.approx(3 * 5120)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("operation", ["drand48", "lrand48"])
def test_random_numbers_are_the_c_librarys(operation, form):
    got = figures("lmbench/rand", operation=operation, form=form, count=999, seed=2**40 + 7)
    assert got["operations"] == 999


@pytest.mark.parametrize("form", [*FORMS, "switchless"])
@pytest.mark.parametrize("operation", ["getppid", "read", "write", "stat", "fstat", "open-close"])
def test_syscalls_leave_no_file(operation, form, tmp_path):
    got = figures("lmbench/syscall", operation=operation, form=form, count=9, folder=str(tmp_path))
    assert got["operations"] == 9
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("name", "arguments", "reads", "calls"),
    [
        ("read", {"bytes": 400, "loops": 3}, 300, 1),
        ("read", {"bytes": 400, "loops": 3, "access": "read-write"}, 300, 1),
        ("split", {"bytes": 400, "inside_loops": 0, "outside_loops": 5}, 500, 1),
        ("ecalls", {"bytes": 400, "loops": 2, "ints_per_read": 7}, 200, 30),
        # The paper's fewest ECALLs in Figures 11 and 12.
        ("ecalls", {"ints_per_read": 262144}, 10 * MIB, 40),
        ("combined", {"outside_bytes": 4, "ints_per_read": 262144}, 5 * MIB + 1000, 20),
    ],
)
def test_the_algorithms_read_and_call_as_often_as_asked(name, arguments, reads, calls, form):
    got = figures(f"port/{name}", form=form, **arguments)
    assert (got["operations"], got["kernel_calls"]) == (reads, calls)


def test_threads_share_an_uneven_copy(tmp_path):
    plan = {"bytes": 1001, "threads": 3, "iterations": 10, "calls": 2, "every": 4}
    got = figures("parallel/copy", folder=str(tmp_path), **plan)
    assert got["syscalls"] == 3 * 2 * 2
    assert got["bytes_per_second"] * got["seconds"] == pytest.approx(10010)
    assert got["thread_latency_ns"] <= got["latency_ns"]


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("parallel/copy", {"bytes": 2, "threads": 3}, "threads cannot be over"),
        ("parallel/copy", {"bytes": 2**60}, "not enough memory"),
        ("lmbench/bandwidth", {"bytes": 100}, "bytes cannot be under 512"),
        ("lmbench/syscall", {"operation": "fork"}, "operation cannot be 'fork'"),
        ("port/ecalls", {"ints_per_read": 0}, "ints_per_read cannot be 0"),
    ],
)
def test_bad_arguments_are_refused(name, arguments, cause):
    done = start(name, **arguments)
    assert done.returncode == 1
    assert cause in done.stderr


@pytest.mark.parametrize("name", ["port/read", "port/split", "port/combined", "lmbench/bcopy"])
def test_the_points_of_a_sweep_differ(name, tmp_path):
    cases = list(all_workloads()[name].cases(CaseRequest("", 92 * MIB, tmp_path)))
    assert len({tuple(case.point.items()) for case in cases}) == len(cases) > 1


def test_each_syscall_of_the_copy_leaves_the_enclave():
    measurement = bench(["parallel/copy"], on=["emulator"], quick=True, runs=1)
    measurement.raise_if_failed()
    assert len(measurement.results) == 4
    for entry in measurement.results:
        (sample,) = entry.samples
        assert sample.counts["ocalls"] >= sample.extra["syscalls"] >= 1000
