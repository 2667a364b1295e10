"""What the backends share whose runtime runs a job from a file system image."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from enclavelab.core.cache import cache_folder
from enclavelab.jobs import Job, Progress
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.launching.base import RealRuntime
from enclavelab.runtimes.processors import usable

# The host's loader and shell mean nothing inside.
_NOT_PASSED = ("LD_", "SGXLKL_", "OCCLUM", "PWD", "OLDPWD")


def request_for(backend: RealRuntime, job: Job, progress: Progress) -> Request:
    """For a debug enclave on the processors that the job has here.

    Variables are passed in by name, so that no value is kept with the build. Only those that the
    job sets for the loader are fixed, since `occlum run` has its own.
    """
    cpus = len(usable(backend.launch.target_cpus))
    values = backend.settings.values | {"cores": cpus, "smt": 1}
    names = sorted({*job.environment(), *backend.launch.env})
    return Request(
        [backend.profile(job, progress)],
        backend.settings.model_copy(update={"values": values}),
        pass_env=[n for n in names if n.isidentifier() and not n.startswith(_NOT_PASSED)],
        env={n: text for n, text in job.variables().items() if n.startswith("LD_")},
        insecure=frozenset({"debug"}),
    )


def idle_program() -> str:
    """It ends at once, so its time in an enclave is the start-up."""
    return shutil.which("true", path=os.defpath) or "/bin/true"


def run_folder() -> Path:
    """A name for the folder that holds what one run at a time changes."""
    return cache_folder() / "runs" / secrets.token_hex(8)


@contextmanager
def made_afresh(folder: Path, fill: Callable[[], None]) -> Iterator[None]:
    folder.mkdir(0o700, parents=True)
    try:
        fill()
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
