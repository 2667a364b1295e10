"""The target starts as it would from a shell, and nothing of a job outlives enclavelab."""

import os
import pty
import signal
import subprocess
import sys

import psutil
import pytest

from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Job, run_job
from enclavelab.processes import tree
from support import eventually, is_gone

DRIVER = """
import sys
from enclavelab.jobs import run_job
from enclavelab.cli.options import JobFlags
run_job(JobFlags(sys.argv[1:]).read())
"""
ENCLAVELAB = [sys.executable, "-c", DRIVER]
# A daemon in a session of its own that ignores every polite signal, and writes its pid to $1.
STUBBORN = """
trap '' TERM INT HUP
(setsid sh -c 'echo $$ > "$0.new"; mv "$0.new" "$0"; exec sleep 600' "$1" &)
until [ -e "$1" ]; do sleep 0.01; done
shift
exec "$@"
"""


@pytest.mark.parametrize(
    "command",
    [["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"], ["env"], ["cat"]],
    ids=["signals", "descriptors", "environment", "input"],
)
def test_the_target_inherits_what_it_would_natively(command):
    def unusual_signals():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGCHLD])

    with open(os.devnull) as extra:
        options = {
            "env": {b"PATH": os.environb[b"PATH"], b"ODD": b"\xff"},
            "input": b"typed",
            "pass_fds": [extra.fileno()],
            "preexec_fn": unusual_signals,
        }
        native = subprocess.check_output(command, **options)
        assert subprocess.check_output([*ENCLAVELAB, *command], **options) == native


def test_the_target_can_read_the_terminal():
    ours, theirs = pty.openpty()
    command = [*ENCLAVELAB, "sh", "-c", 'read a; read b < /dev/tty; echo "$a+$b"']
    with subprocess.Popen(
        ["setsid", "--ctty", *command], stdin=theirs, stdout=subprocess.PIPE
    ) as process:
        os.write(ours, b"one\ntwo\n")
        assert process.stdout.read() == b"one+two\n"
    os.close(ours)
    os.close(theirs)


def test_a_daemon_left_by_a_batch_job_is_stopped_by_force(tmp_path):
    command = ["sh", "-c", STUBBORN, "sh", str(tmp_path / "pid"), "true"]
    outcome = run_job(Job(target={"command": command, "stop_timeout": 0.1}))
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))
    assert "left processes running" in outcome.warnings[0]


def test_a_target_that_signals_its_group_does_not_reach_enclavelab():
    command = [*ENCLAVELAB, "sh", "-c", "trap '' TERM; kill 0"]
    assert subprocess.run(command, start_new_session=True).returncode == 0


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL), (os.killpg, signal.SIGKILL)],
    ids=["ctrl-c", "kill-9", "kill-9-group"],
)
def test_nothing_outlives_enclavelab(tmp_path, free_port, send, number):
    (tmp_path / "stubborn.sh").write_text(STUBBORN)
    (tmp_path / "job.toml").write_text(f"""
        [target]
        command = "sh stubborn.sh target {sys.executable} -m http.server -b {{host}} {{port}}"
        port = {free_port}
        [load]
        command = "sh stubborn.sh load sleep 600"
    """)
    with subprocess.Popen(
        [*ENCLAVELAB, tmp_path / "job.toml"],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        started = eventually((tmp_path / "load").exists)
        family = psutil.Process(process.pid).children(recursive=True)
        send(process.pid, number)
    assert started
    daemons = {int((tmp_path / name).read_text()) for name in ("target", "load")}
    assert daemons < {member.pid for member in family}
    assert eventually(lambda: all(map(is_gone, family)))


@pytest.mark.parametrize("victim", ["supervisor", "guard"])
def test_nothing_outlives_a_killed_supervisor(tmp_path, victim):
    parent = "$PPID" if victim == "supervisor" else "$(cut -d' ' -f4 /proc/$PPID/stat)"
    script = f"[ {parent} != {os.getpid()} ] && kill -9 {parent} && sleep 600"
    command = ["sh", "-c", STUBBORN, "sh", str(tmp_path / "pid"), "sh", "-c", script]
    with pytest.raises(JobFailed, match="supervises the job was killed"):
        run_job(Job(target={"command": command}))
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def test_the_tree_can_be_found_without_the_kernels_lists_of_children():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        assert child.pid in tree.children_by_parent()[os.getpid()]
