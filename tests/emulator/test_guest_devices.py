"""What a confidential VM pays for devices and sleeps, as predicted and as emulated."""

import os
import resource
import socket
import subprocess
import threading

import pytest

from emulation import emulate
from enclavelab.jobs import Job, Target
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.profiles.recording import record

BLOCKS, BLOCK, PAGE = 64, 64 * 1024, 4096
ALL = BLOCKS * BLOCK
# Starting a program can fetch a little that was not cached.
SLACK = ALL / 20


def guest(**overrides):
    return resolve_settings(platform="tdx", cores=2, overrides={"bounce_byte_ns": 1} | overrides)


@pytest.fixture
def devices(program):
    path = program("devices")
    path.read_bytes()
    return path


@pytest.fixture(params=["predicted", "emulated"])
def copied(request, devices, tmp_path):
    """`copied(*arguments)` gives the bytes that passed through bounce buffers."""

    def run(*arguments, **overrides):
        settings, command = guest(**overrides), [str(word) for word in (devices, *arguments)]
        if request.param == "emulated":
            done = emulate(settings, *command, cwd=tmp_path)
            assert done.status == 0, done.output
            return done.totals.added_cpu_seconds["copies"] * 1e9
        job = Job(target=Target(command=command, cwd=str(tmp_path)))
        profile = record(job, tmp_path / "run.profile")
        return predict(profile, settings).added_cpu_seconds.get("copies", 0) * 1e9

    return run


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(b"\1" * ALL)
    return path


@pytest.fixture
def uncached(data):
    def evict():
        with data.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    evict()
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_inblock
    data.read_bytes()
    if (resource.getrusage(resource.RUSAGE_THREAD).ru_inblock - before) * 512 < ALL:
        pytest.skip("the temporary folder is not on a disk")
    evict()


@pytest.fixture
def stranger():
    """The port of a server that is no part of the job, and reads one connection to its end."""

    def drain():
        with listener.accept()[0] as connection:
            while connection.recv(BLOCK):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drain, daemon=True).start()
        yield listener.getsockname()[1]


def test_cached_reads_are_free(copied, data):
    assert copied("buffered") < SLACK


@pytest.mark.parametrize("role", ["buffered", "direct", "aio"])
def test_reads_from_the_disk_are_copied(copied, uncached, role):
    assert copied(role) == pytest.approx(ALL, abs=SLACK)


def test_mapped_faults_fetch_their_pages(copied, uncached):
    assert BLOCKS * PAGE * 0.99 <= copied("mapped") < BLOCKS * PAGE + SLACK


@pytest.mark.parametrize(
    ("role", "missed"), [("buffered", ALL), ("mapped", BLOCKS * PAGE), ("direct", 0), ("synced", 0)]
)
def test_a_profile_sums_what_the_page_cache_lacked(devices, uncached, tmp_path, role, missed):
    job = Job(target=Target(command=[str(devices), role], cwd=str(tmp_path)))
    found = record(job, tmp_path / "run.profile").totals.missed_bytes
    assert missed * 0.99 <= found < missed + SLACK


def test_a_page_that_is_written_twice_is_copied_once(copied):
    assert copied("synced") == pytest.approx(ALL, abs=SLACK)


def test_traffic_within_the_job_is_free(copied):
    assert copied("to_parent") < SLACK


@pytest.mark.parametrize(("load_inside", "expected"), [(False, ALL), (True, 0)])
def test_other_traffic_is_copied_unless_its_peer_is_inside(copied, stranger, load_inside, expected):
    found = copied("to_stranger", stranger, load_inside=load_inside)
    assert found == pytest.approx(expected, abs=SLACK)


def test_only_a_call_that_slept_pays_for_a_wake_up(devices):
    settings = guest()
    busy, naps = (emulate(settings, devices, role).totals for role in ("busy", "naps"))
    assert busy.counts["syscalls"] > 10_000
    assert busy.counts["timers"] == busy.counts["ocalls"] == busy.added_cpu_seconds["timers"] == 0
    assert BLOCKS - 2 <= naps.counts["timers"] <= BLOCKS
    four_exits = 4 * settings.values["vm_exit_ns"] / 1e9
    assert naps.added_cpu_seconds["timers"] == pytest.approx(naps.counts["timers"] * four_exits)
    assert naps.counts["halts"] >= naps.counts["timers"]


def test_a_polling_guest_never_halts(devices):
    assert emulate(guest(idle_poll_ns="1000s"), devices, "naps").totals.counts["halts"] == 0


def test_each_direct_read_is_a_notification_and_a_halt(devices, uncached, tmp_path):
    counts = emulate(guest(), devices, "direct", cwd=tmp_path).totals.counts
    assert BLOCKS <= counts["notifications"] < BLOCKS + 8
    assert BLOCKS <= counts["halts"] < BLOCKS + 8


def test_io_uring_runs_with_a_warning(program):
    if subprocess.run([program("known"), "io_uring"]).returncode != 0:
        pytest.skip("this kernel does not allow io_uring")
    done = emulate(guest(), program("known"), "io_uring")
    assert done.status == 0
    assert any("io_uring" in warning for warning in done.totals.warnings)


def test_a_fresh_guest_accepts_each_page_once(devices):
    def pages(fresh_guest):
        settings = guest(fresh_guest=fresh_guest, accept_page_ns="1us")
        return emulate(settings, devices, "fresh").totals.added_cpu_seconds["allocation"] * 1e6

    assert pages(False) == 0
    assert pages(True) == pytest.approx(32 * 2**20 / PAGE, rel=0.5)
