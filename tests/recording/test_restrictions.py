"""A program that restricts or inspects itself works under the interposer, or is told why not."""

import subprocess

import pytest

from emulation import emulate, quick
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import Launch
from support import ENCLAVELAB


@pytest.fixture(params=["record", "emulator"])
def run(request, recorded):
    if request.param == "record":
        return recorded
    return lambda *command: emulate(quick("exit"), *command)


@pytest.mark.parametrize(
    ("role", "cause"),
    [
        ("strict", "enters strict seccomp mode"),
        ("filter_of_few_calls", "seccomp filter that forbids rt_sigreturn"),
        ("filter_of_clocks", "seccomp filter that forbids clock_gettime"),
        ("filter_then_exec", "seccomp filter that forbids execveat"),
        ("filter_then_fork", "seccomp filter that forbids timer_create"),
        ("no_time_stamps", "turns off the time-stamp counter"),
        ("traced_child", "uses ptrace"),
        ("attaching", "uses ptrace"),
    ],
)
def test_refused_by_the_real_cause(run, program, role, cause):
    command = program("restricted"), role
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("this machine does not allow it natively")
    with pytest.raises(BadInput, match=cause):
        run(*command)


def test_a_shell_with_a_low_limit(run, tmp_path):
    run("sh", "-c", f"ulimit -v 50000; sh -c 'ulimit -v; seq 2' > {tmp_path}/out")
    assert (tmp_path / "out").read_text() == "50000\n1\n2\n"


@pytest.mark.parametrize("kibibytes", [100_000, 430_000])
def test_a_hard_limit_from_outside_that_only_the_interposer_exceeds(recorded, program, kibibytes):
    limited = Launch(prefix=["sh", "-c", f'ulimit -v {kibibytes}; exec "$@"', "sh"])
    with pytest.raises(JobFailed, match="no room for restricted beside the interposer"):
        recorded(program("restricted"), "use_the_address_space", launch=limited)


def test_a_soft_limit_from_outside_is_the_target_s_own(recorded, program, capfd):
    limited = Launch(prefix=["sh", "-c", 'ulimit -S -v 150000; exec "$@"', "sh"])
    recorded(program("restricted"), "use_the_address_space", launch=limited)
    assert f"limits {150_000 * 1024} -1\n" in capfd.readouterr().out


def test_the_command_under_a_limit_with_room(tmp_path):
    command = ["sh", "-c", 'ulimit -v 4000000; exec "$@"', "sh", *ENCLAVELAB, "record", "-o", "p"]
    done = subprocess.run(
        [*command, "--", "sh", "-c", "ulimit -v"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "4000000")
