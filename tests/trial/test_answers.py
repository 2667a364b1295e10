"""A trial gives the answers that real Gramine gave to programs/answers.c, which answers.txt keeps.

To observe a new case, add its heading to answers.txt, and copy what the test under Gramine shows.
"""

import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

import programs
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Launch
from enclavelab.profiles.recording import record
from enclavelab.profiles.trial import FileRules, refusals_in, try_job
from under_gramine import needs_gramine

CASES = [case for _, case in programs.cases("answers")]
KEPT = Path(__file__).with_name("answers.txt").read_text()
OBSERVED = dict(re.findall(r"^\[(\w+)\]\n(.*?)(?:\n\n|\n\Z)", KEPT, re.MULTILINE | re.DOTALL))
KINDS = {
    "plain": "allowed",
    "sealed": "encrypted",
    "memory": "tmpfs",
    "fixed": "trusted",
    "unlisted": "unlisted",
}
MANIFEST = """
libos.entrypoint = "/answers"
loader.insecure__use_cmdline_argv = true
loader.env.LD_LIBRARY_PATH = "/lib"
fs.start_dir = "/work"
fs.insecure__keys.default = "00112233445566778899aabbccddeeff"
fs.mounts = [
  { path = "/lib", uri = "file:{{ gramine.runtimedir() }}" },
  { path = "/answers", uri = "file:{{ program }}" },
  { path = "/work/plain", uri = "file:plain" },
  { path = "/work/sealed", uri = "file:sealed", type = "encrypted", enable_recovery = true },
  { path = "/work/memory", type = "tmpfs" },
  { path = "/work/fixed", uri = "file:fixed" },
  { path = "/work/unlisted", uri = "file:unlisted" },
]
sgx.trusted_files = ["file:{{ program }}", "file:fixed/"]
sgx.allowed_files = ["file:plain/", "file:{{ gramine.runtimedir() }}/"]
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in (*KINDS, "absent"):
        (tmp_path / name).mkdir()
    for name in ("memory", "fixed", "unlisted", "absent"):
        (tmp_path / name / "file").write_text("text")
    (tmp_path / "plain/link").symlink_to("../fixed/file")
    os.mkfifo(tmp_path / "plain/fifo")
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind("plain/daemon")
        daemon.listen()
        yield tmp_path


@pytest.fixture
def files(folder):
    kinds = {f"{folder}/{name}": kind for name, kind in KINDS.items()}
    return FileRules(kinds, mounts=list(kinds))


@pytest.fixture
def job(program, folder):
    def job(case):
        command = [str(program("answers")), case]
        return Job(target={"command": command, "cwd": str(folder), "timeout": 30})

    return job


@pytest.fixture
def tried(job, files):
    def tried(case, rules="gramine", **options):
        return try_job(job(case), rules, files, **{"launch": Launch()} | options)

    return tried


def by_id(refusals):
    return {refusal.id: refusal for refusal in refusals}


def printed(tried, case, **options):
    """The whole of the output, which a trial keeps only the end of."""
    prefix = ["sh", "-c", '"$@" | cat > printed', "sh"]
    result = tried(case, launch=Launch(prefix=prefix), **options)
    return Path("printed").read_text().strip(), result


@pytest.mark.parametrize("case", CASES)
def test_a_trial_answers_as_gramine_did(tried, case):
    assert printed(tried, case)[0] == OBSERVED[case]


@needs_gramine
@pytest.mark.parametrize("case", CASES)
def test_gramine_still_answers_so(program, folder, case):
    Path("app.template").write_text(MANIFEST)
    render = ["gramine-manifest", f"-Dprogram={program('answers')}", "app.template", "app.manifest"]
    subprocess.run(render, check=True, timeout=60)
    run = subprocess.run(["gramine-direct", "app", case], capture_output=True, timeout=60)
    assert run.stdout.decode().strip() == OBSERVED[case]


@pytest.mark.parametrize("case", CASES)
def test_waiving_every_refusal_gives_the_kernels_answers(
    tried, job, folder, tmp_path_factory, case
):
    """So each difference has an id, by which a search for the fatal one can find it."""
    fresh = tmp_path_factory.mktemp("fresh")
    subprocess.run(["cp", "-a", f"{folder}/.", fresh], check=True)

    def restore():
        made = {path.relative_to(folder) for path in folder.rglob("*")}
        made -= {path.relative_to(fresh) for path in fresh.rglob("*")}
        subprocess.run(["rm", "-rf", *made], check=True)

    native = subprocess.run(job(case).command(), capture_output=True, text=True).stdout.strip()
    waived = set()
    while True:
        restore()
        output, result = printed(tried, case, waived=waived)
        if not result.refusals:
            break
        assert waived.isdisjoint(by_id(result.refusals))
        waived.update(by_id(result.refusals))
    assert output == native


def test_a_failure_comes_with_the_output_and_the_refusals_in_order(tried):
    result = tried("needs_a_timer")
    assert "status 99" in result.failure.cause
    assert "errno 38" in result.output
    errors = [(each.id, each.errno, each.count) for each in result.refusals if not each.silent]
    assert errors[-2:] == [("syscall-getrusage", 38, 1), ("syscall-timerfd_create", 38, 1)]
    assert tried("needs_a_timer", waived=["syscall-getrusage"]).failure
    assert not tried("needs_a_timer", waived=["syscall-timerfd_create"]).failure
    assert not tried("needs_a_timer", mocked=["timerfd_create"]).failure
    assert tried("needs_a_timer", mocked={"timerfd_create": -1}).failure


def test_one_example_can_be_waived(tried):
    refusal = by_id(tried("own_files", waived=["proc-file /proc/loadavg"]).refusals)["proc-file"]
    assert refusal.example == "/proc/sys/vm/overcommit_memory"
    assert refusal.examples[1:] == ("/proc/self/mounts", "/proc/self/smaps", "/proc/self/auxv")


def test_a_file_that_two_processes_map_is_reported_though_not_imitated(tried):
    result = tried("counter_in_file")
    refusal = by_id(result.refusals)["shared-file-mapping"]
    assert (result.failure, refusal.silent, refusal.imitated) == (None, True, False)
    assert refusal.example.endswith("plain/a")


def test_by_default_the_files_are_a_copy(tried, folder):
    assert not tried("attributes", launch=None).failure
    assert not (folder / "plain/a").exists()


def test_occlum_spawns_but_does_not_fork(tried):
    assert "fork" in by_id(tried("memory_after_fork", "occlum").refusals)
    spawning = Job(target={"command": ["sh", "-c", "/bin/true; /bin/true"]})
    assert not try_job(spawning, "occlum", FileRules(), launch=Launch()).failure
    output, _ = printed(tried, "missing_syscalls", rules="occlum")
    assert "timerfd_create(CLOCK_MONOTONIC, 0): ok" in output
    assert 'memfd_create("name", 0): ENOSYS' in output


@pytest.mark.parametrize(
    ("case", "ids"),
    [
        ("missing_syscalls", {"syscall-getrusage", "syscall-link", "syscall-utimensat"}),
        ("daemon_outside", {"unix-socket-outside"}),
        ("socket_options", {"socket-option"}),
        ("descriptor_commands", {"ofd-lock", "fcntl-command", "ioctl-request", "seek-hole"}),
        ("own_files", {"proc-file", "sys-file", "dev-file"}),
        ("mounts", {"write-trusted-file", "file-unlisted", "file-absent", "tmpfs-private"}),
        ("names", {"open-tmpfile", "rename-directory", "rename-across-mounts"}),
        ("memory_after_fork", {"shared-anonymous-memory"}),
        ("fallbacks_of_glibc", {"syscall-statx"}),
    ],
)
def test_a_profile_shows_some_of_the_refusals_and_no_others(
    job, tried, files, folder, tmp_path_factory, case, ids
):
    live = by_id(tried(case, launch=Launch(on_copy=True)).refusals)
    path = tmp_path_factory.mktemp("profile") / "profile"
    profile = record(job(case), path, launch=Launch(output="capture"))
    assert ids <= set(by_id(refusals_in(profile, "gramine", files))) <= set(live)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rules": "other"}, "'other' is no runtime"),
        ({"mocked": ["utimens"]}, "'utimens' is no syscall"),
        ({"files": FileRules({"data": "allowed"})}, "'data' is no absolute path"),
    ],
)
def test_a_bad_plan_is_explained(job, options, words):
    with pytest.raises(BadInput, match=words):
        try_job(job("memory"), **{"rules": "gramine", "files": FileRules()} | options)
