"""What a file under reproductions/ says about a published case."""

import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from enclavelab.jobs import Job
from enclavelab.platforms import SettingOptions

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "validation"
"""Holds the recordings, and whatever programs and data the reproductions make."""


@dataclass(frozen=True)
class Reproduction:
    case: str
    job: Callable[[], Job]
    """Builds and prepares what the job needs. Cases whose jobs are equal share one recording."""
    options: SettingOptions
    operations: float | None
    """How many of the case's operations the job does; of a whole run's time, what share.

    None for a stand-in whose work cannot be counted in those: see `comparison.slowdown`.
    """
    needs: Sequence[str] = ()
    """Programs that must be on the PATH."""
    needs_bytes: int = 0
    """Memory that must be free."""
    differs: str = ""
    """How the job is scaled down, or otherwise unlike the published one."""
    setup: Callable[[], Job] | None = None
    """A job that does only what the published time leaves out. Its times are taken off."""
    enclave_job: Callable[[], Job] | None = None
    """The build that ran in the published enclave, if it was not the native one."""
    percentile: str = ""
    """The case is a latency, and this is its field of `Latency`. It counts one operation."""
    rate: float | None = None
    """Of a percentile: operations a second, in the place of the recorded clients."""
    ssbd: bool = False
    """Measure the cost of disabling store bypass, as `--ssbd` does."""
    takes: int = 1
    """Record this often, and keep the one with the fastest calls. For a job that times the page
    cache, whose memory a virtual machine may first have to get from its host."""
    at_published_speed: bool = False
    """Predict with the `--cpu-speed` that gives the published native time."""
    emulate: bool = True
    client_limited: bool = False
    """The published native run was limited by its client."""
    in_view: bool = False
    """The published figure was in view when a mechanism or an assumed constant was chosen."""
    mean_of: Sequence["Reproduction"] = ()
    """The published figure is the geometric mean of these, which then stand in for `job`."""


def guest(case: str, vcpus: int, **settings: float) -> SettingOptions:
    """The confidential VM that a case's name starts with. No case says that it encrypted a disk."""
    platform = {"tdx": "tdx", "snp": "sev-snp"}[case.split("-")[0]]
    return SettingOptions(
        platform=platform, cores=vcpus, mounts={"/": "allowed"}, overrides=settings
    )


def compiled(source: str, *flags: str) -> str:
    """The executable of a C file in reproductions/programs. It needs `cc`."""
    path = Path(__file__).with_name("reproductions") / "programs" / source
    program = BUILD / "".join([path.stem, *(flag for flag in flags if flag.startswith("-D"))])
    changed = max(file.stat().st_mtime for file in (path, *path.parent.glob("*.h")))
    if not program.exists() or program.stat().st_mtime < changed:
        subprocess.run(["cc", "-o", program, path, *flags], check=True)
    return str(program)
