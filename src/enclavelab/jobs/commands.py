"""Turning a job's commands into processes, on a throw-away copy of the files if it asks."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.secrets import masking_errors
from enclavelab.jobs.job import Job, Load, Target
from enclavelab.jobs.launch import Launch
from enclavelab.jobs.tee import Tee
from enclavelab.processes.capture import Capture, LineFilter
from enclavelab.processes.copies.copy import IN_PLACE, in_place, throwaway_copy
from enclavelab.processes.inherited import has_terminal, inherited_descriptors
from enclavelab.processes.process import Process
from enclavelab.processes.spec import ProcessSpec

_STDERR = 2

_LIMITS_OF_A_COPY = (
    "This was an extra run, on a throw-away copy of your files. There the UNIX sockets of other "
    f"programs cannot be reached. Only if the job works by itself, set {IN_PLACE}=1, which lets "
    "extra runs change the real files."
)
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
    spec = ProcessSpec(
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
        errors = None
        if launch.sift_errors:
            errors = stack.enter_context(LineFilter(launch.sift_errors, stderr or _STDERR))
            stderr = errors.fd
        tee = None
        if capture and launch.watch_output:
            tee = stack.enter_context(Tee(launch.watch_output, capture.fd))
            stdout = tee.fd
        process = stack.enter_context(Process(spec, stdin, stdout, stderr, descriptors))
        if errors:
            errors.hand_over()
        if tee:
            tee.hand_over()
        if launch.watch_process:
            launch.watch_process(process)
        yield process


@contextmanager
def files_for(job: Job, launch: Launch) -> Iterator[None]:
    """The processes that are started in this block get a copy, if the launch asks for one."""
    if not launch.on_copy or in_place():
        yield
        return
    job.build_folder(), job.files()  # These are made once and kept, so not in the copy.
    with throwaway_copy(_named(job), launch.offline):
        try:
            yield
        except JobFailed as error:
            error.fix = f"{error.fix} {_LIMITS_OF_A_COPY}"
            error.args = (error.cause, error.fix, error.output)
            raise


def _named(job: Job) -> list[str]:
    """The folders that the job starts in, and the paths in its arguments and variables."""
    programs: list[Target | Load] = [job.target, *([job.load] if job.load else [])]
    paths = []
    for program in programs:
        cwd = job.folder / job.expand(program.cwd)
        words = [*job.command(program.command)[1:], *map(job.expand, program.env.values())]
        parts = (part for word in words for part in (word, word.partition("=")[2]) if part)
        paths += [str(cwd), *(os.path.join(cwd, part) for part in parts)]
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]
