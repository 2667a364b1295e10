"""Turning a job's commands into processes, on a throw-away copy of the files if it asks."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from enclavelab.core.cache import cache_folder, make_cache_folder
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.files import cannot_write
from enclavelab.core.programs import find_program
from enclavelab.core.secrets import masking_errors
from enclavelab.jobs.accounts import account_in
from enclavelab.jobs.job import Job
from enclavelab.jobs.launch import Launch
from enclavelab.jobs.programs import Load, Target
from enclavelab.jobs.root import ImageRoot
from enclavelab.jobs.tee import Tee
from enclavelab.processes.capture import Capture, LineFilter
from enclavelab.processes.copies.copy import IN_PLACE, holder, in_place, own_network, throwaway_copy
from enclavelab.processes.copies.mounting import FIRST_OPEN_PORT
from enclavelab.processes.inherited import has_terminal, inherited_descriptors
from enclavelab.processes.perf_maps import keep_perf_maps
from enclavelab.processes.process import Process
from enclavelab.processes.spec import Inside, ProcessSpec

_STDERR = 2

_LIMITS_OF_A_COPY = (
    "This was an extra run, on a throw-away copy of your files. There the UNIX sockets of other "
    f"programs cannot be reached. Only if the job works by itself, set {IN_PLACE}=1, which lets "
    "extra runs change the real files."
)
# How programs report what a copy denies them: a socket, another user's file, a rename, or room.
_SIGNS_OF_A_COPY = re.compile(
    r"(?i:refused|\.sock(et)?\b|unix[ -](domain )?socket|(not|n't|unable to|failed to) connect"
    r"|permission denied|not permitted|read-?only|cross-device|no space left|no such device)"
    r"|\bE(CONNREFUSED|ACCES|PERM|ROFS|XDEV|NOSPC|NXIO)\b"
)
_LIMITS_OF_A_NETWORK = (
    "To have its low port, the image shared a network with its load alone. If it needs other "
    "servers, make it listen on a port from 1024 up."
)
UNCOUNTED_CHILDREN = (
    "The target ignores SIGCHLD, so the kernel drops the CPU time of its children as they exit. "
    "The CPU time may be too low."
)
_ASKS_FOR_IDS = (
    "The target keeps reading or setting its user and group ids. In an image that starts as root "
    "those calls are slow, so the times may be too high. Give the image another USER."
)


def warnings_about(target: Process) -> list[str]:
    doubts = {UNCOUNTED_CHILDREN: target.peaks.ignores_children, _ASKS_FOR_IDS: target.slowed}
    return [text for text, applies in doubts.items() if applies]


@contextmanager
def target_process(job: Job, launch: Launch, capture: Capture | None) -> Iterator[Process]:
    """The target, ready to start. Its output goes to `capture` if there is one."""
    is_batch = job.target.port is None
    executable, inside = job.executable(), _inside(job, launch)
    argv = [*launch.prefix, *(launch.command or job.command())]
    env = job.environment() | dict(launch.env)
    cwd = job.folder if job.target.image and not inside else job.cwd()
    if job.target.image and (launch.prefix or not inside):
        executable = find_program(argv[0], job.folder, os.environ.get("PATH", os.defpath))
    elif argv != job.command():
        executable = job.find(argv[0], job.target)
    spec = ProcessSpec(
        executable=str(executable),
        argv=argv,
        cwd=str(launch.cwd or cwd),
        inside=inside,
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


def _inside(job: Job, launch: Launch) -> Inside | None:
    image, root = job.image(), job.root()
    if launch.outside_image or not (image and isinstance(root, ImageRoot)):
        return None
    account = account_in(ImageRoot(root.tree), image.user)
    volumes = [(each.source, each.target, each.read_only) for each in root.mounts.values()]
    layer = os.path.join(_layers_folder(), os.urandom(8).hex())
    return Inside(
        root.tree, layer, account.uid, account.gid, volumes, bool(launch.prefix), launch.perf_maps
    )


def _layers_folder() -> str:
    """On a disk, as a container's writable layer is."""
    folder = cache_folder() / "writable-layers"
    try:
        if not folder.is_dir():
            make_cache_folder(folder)
    except OSError as error:
        raise cannot_write(folder, error) from error
    return os.path.realpath(folder)


def needs_own_network(job: Job) -> bool:
    """Whether its image listens on a port that a user namespace may not use on ours."""
    if not (job.target.image and job.target.port):
        return False
    try:
        return job.target.port < int(Path(FIRST_OPEN_PORT).read_text())
    except OSError:
        return job.target.port < 1024


def low_port(job: Job, trouble: str) -> BadInput:
    port = job.target.port
    return BadInput(
        f"To listen on port {port} the image needs a network of its own, {trouble}.",
        "Make it listen on a port from 1024 up, or run "
        f"`sudo sysctl net.ipv4.ip_unprivileged_port_start={port}`.",
    )


@contextmanager
def files_for(job: Job, launch: Launch) -> Iterator[None]:
    """The processes that are started in this block get a copy, if the launch asks for one.

    They get a network of their own too, if the launch or the job's port calls for it.
    """
    is_apart = needs_own_network(job) and not holder.get()
    is_copy = launch.on_copy and not in_place()
    with ExitStack() as stack:
        if is_copy:
            job.build_folder(), job.files()  # These are made once and kept, so not in the copy.
            root = job.root()
            image = (root.tree, _layers_folder()) if isinstance(root, ImageRoot) else ("", "")
            offline = launch.offline or needs_own_network(job)
            stack.enter_context(throwaway_copy(_named(job), offline, image))
            if launch.perf_maps:
                # The supervisor saves an image's maps, but it too runs on the copy.
                written = launch.perf_maps if job.target.image else "/tmp"
                folder = Path(f"/proc/{holder.get()}/root{written}")
                since = time.time() - 1  # A file's time comes from a clock that lags.
                stack.callback(keep_perf_maps, folder, launch.perf_maps, since)
        elif is_apart:
            refused = "and this machine allows no namespace for one"
            stack.enter_context(own_network(lambda why: low_port(job, f"{refused} ({why})")))
        try:
            yield
        except JobFailed as error:
            limits = [_LIMITS_OF_A_COPY] if is_copy and _may_be_the_copy(error) else []
            limits += [_LIMITS_OF_A_NETWORK] if is_apart else []
            error.fix = " ".join([error.fix, *limits])
            error.args = (error.cause, error.fix, error.output)
            raise


def _may_be_the_copy(error: JobFailed) -> bool:
    """The way round a copy puts real data at risk, so it is offered only for a reason.

    That is a sign in what was printed, or a target that failed and gave no reason of its own.
    """
    is_unexplained = not (error.of_load or error.output)
    return is_unexplained or bool(_SIGNS_OF_A_COPY.search(f"{error.output}\n{error.server_output}"))


def _named(job: Job) -> list[str]:
    """The folders that the job starts in, and the paths in its arguments and variables."""
    programs: list[Target | Load] = [] if job.target.image else [job.target]
    programs += [job.load] if job.load else []
    paths = [volume.source for volume in job.volumes() if not volume.read_only]
    for program in programs:
        cwd = job.folder / job.expand(program.cwd)
        words = [*job.command(program.command)[1:], *map(job.expand, program.env.values())]
        parts = (part for word in words for part in (word, word.partition("=")[2]) if part)
        paths += [str(cwd), *(os.path.join(cwd, part) for part in parts)]
    return [path for path in dict.fromkeys(paths) if os.path.exists(path)]
