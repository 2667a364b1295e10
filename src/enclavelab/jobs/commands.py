"""Turning a job's commands into processes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from enclavelab.core.errors import BadInput
from enclavelab.core.secrets import masking_errors
from enclavelab.jobs.job import Job, Load
from enclavelab.jobs.launch import Launch
from enclavelab.processes.capture import Capture
from enclavelab.processes.failures import describe_exit
from enclavelab.processes.inherited import has_terminal, inherited_descriptors
from enclavelab.processes.line_filter import Sieve
from enclavelab.processes.process import Process
from enclavelab.processes.spec import Spec

__all__ = ["UNCOUNTED_CHILDREN", "describe_exit", "load_process", "target_process"]

_STDERR = 2
_LOAD_STOP_SECONDS = 1

UNCOUNTED_CHILDREN = (
    "The target ignores SIGCHLD, so the kernel drops the CPU time of its children as they exit. "
    "The CPU time may be too low."
)


@contextmanager
def target_process(job: Job, launch: Launch, capture: Capture | None) -> Iterator[Process]:
    """The target, ready to start. Its output goes to `capture` if there is one."""
    is_batch = job.target.port is None
    executable = job.executable()
    argv = [*launch.prefix, *(launch.command or job.command())]
    env = job.environment() | dict(launch.env)
    spec = Spec(
        executable=str(job.find(argv[0], job.target) if argv != job.command() else executable),
        argv=argv,
        cwd=str(launch.cwd or job.cwd()),
        env={name: value for name, value in env.items() if name not in launch.unset},
        cpus=launch.target_cpus,
        ssbd=launch.ssbd,
        # Only the terminal's process group may read from it. Elsewhere a group apart is safer,
        # because Apache, for one, signals its whole group as it stops.
        own_group=not (is_batch and has_terminal()),
        stop_seconds=job.target.stop_timeout,
    )
    secrets = job.secrets()
    if capture:
        capture.hide(secrets)
    stderr = capture.fd if capture else None
    stdout = _STDERR if capture is None and launch.output == "stderr" else stderr
    descriptors = {*inherited_descriptors(), *launch.pass_fds}
    with masking_errors(secrets), ExitStack() as stack:
        stdin = None
        if path := job.stdin() or (None if is_batch else os.devnull):
            try:
                stdin = stack.enter_context(open(path, "rb")).fileno()
            except OSError as error:
                raise BadInput(
                    f"Cannot read {path}: {error.strerror}.", "Correct 'stdin' under [target]."
                ) from error
        sieve = None
        if launch.sift_errors:
            sieve = stack.enter_context(Sieve(launch.sift_errors, stderr or _STDERR))
            stderr = sieve.fd
        process = stack.enter_context(Process(spec, stdin, stdout, stderr, descriptors))
        if sieve:
            sieve.hand_over()
        if launch.watch_process:
            launch.watch_process(process)
        yield process


@contextmanager
def load_process(
    job: Job, load: Load, words: Sequence[str], launch: Launch, stdout: Capture, stderr: Capture
) -> Iterator[Process]:
    """The load or its preparing step, ready to start."""
    command = job.command(words)
    spec = Spec(
        executable=str(job.find(command[0], load)),
        argv=command,
        cwd=str(job.cwd(load)),
        env=job.environment(load),
        cpus=launch.load_cpus,
        stop_seconds=_LOAD_STOP_SECONDS,
    )
    secrets = job.secrets()
    stdout.hide(secrets)
    stderr.hide(secrets)
    with (
        masking_errors(secrets),
        open(os.devnull) as null,
        Process(spec, null.fileno(), stdout.fd, stderr.fd) as process,
    ):
        yield process
