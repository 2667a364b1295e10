"""What a file under `workloads/` describes. Its sizes follow the EPC, whatever that is."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from enclavelab.core.programs import SYSTEM_PATH
from enclavelab.core.units import MIB, PAGE_BYTES
from enclavelab.jobs import Job, Outcome
from enclavelab.platforms.quantities import Value
from enclavelab.results.measurement import Sample

# SGXGauge's hash join takes 61, 91 and 122 MB of a 92 MB EPC.
_SHARE_OF_EPC = {"low": 2 / 3, "medium": 1.0, "high": 4 / 3}

SIZES = tuple(_SHARE_OF_EPC)
PAPER_SIZES = tuple(f"paper-{size}" for size in SIZES)
ALL_SIZES = (*SIZES, *PAPER_SIZES)
QUICK_SIZES = ("high",)
QUICK_EPC_BYTES = 16 * MIB

Form = Literal["whole", "ported", "switchless"]
ALL_FORMS: tuple[Form, ...] = ("whole", "ported", "switchless")

Program = Literal["original", "rewrite"]
ALL_PROGRAMS: tuple[Program, ...] = ("original", "rewrite")


def footprint(size: str, epc_bytes: int) -> int:
    """The bytes that 'low', 'medium' or 'high' asks for, in whole pages."""
    return max(1, round(_SHARE_OF_EPC[size] * epc_bytes / PAGE_BYTES)) * PAGE_BYTES


def streaming_seconds(size: int, passes: int) -> float:
    """Roughly how long it takes to fill and check so many bytes, and to pass over them."""
    return 0.01 + size / 1e9 + passes * size / 15e9


@dataclass(frozen=True)
class CaseRequest:
    """What is asked of a workload. It is the same for every backend."""

    size: str
    """One of the workload's `sizes`, or empty if it has none."""
    epc_bytes: int
    scratch: Path
    """An empty folder of this request's own, removed afterwards."""
    form: Form = "whole"
    quick: bool = False
    cores: int = 1
    seed: int = 0

    @property
    def level(self) -> str:
        """'low', 'medium' or 'high', with or without 'paper-' before it."""
        return self.size.removeprefix("paper-")

    @property
    def paper(self) -> bool:
        """Whether the size is the paper's own, and so does not follow the EPC."""
        return self.size.startswith("paper-")

    def by_level(self, low: int, medium: int, high: int) -> int:
        return (low, medium, high)[SIZES.index(self.level)]

    @property
    def footprint_bytes(self) -> int:
        """What the level asks for: below, at or above the EPC."""
        return footprint(self.level, self.epc_bytes)


@dataclass(frozen=True)
class Case:
    """One job to measure. Making it must be cheap, as a dry run does that too."""

    job: Job
    point: Mapping[str, str] = field(default_factory=dict)
    """Its place in the workload's sweep, which tells it from the other cases."""
    changes: Mapping[str, Value] = field(default_factory=dict)
    """Settings that it decides, such as {'calling': 'exitless'}. Cases that differ in nothing
    else share one native run."""
    mounts: Mapping[str, str] = field(default_factory=dict)
    """How the files under a path are protected, on top of the user's mounts."""
    footprint_bytes: int | None = None
    """The memory that it is asked to use."""
    disk_bytes: int = 0
    expected_seconds: float = 1.0
    """Of one native run, from start to end."""
    prepare: Callable[[], object] | None = None
    """Called before each run, untimed, to make what is too costly for a dry run."""
    read: Callable[[Sample, Outcome], Sample] | None = None
    """Adds what the target printed to the sample. A wrong answer fails by its exit status."""
    original: str | None = None
    """The name and version of the published program that it runs. `originals/` sets this."""


@dataclass(frozen=True)
class Workload:
    name: str
    """GROUP/NAME."""
    stresses: str
    """A few words for the list."""
    cases: Callable[[CaseRequest], Iterable[Case]]
    """Raises Unavailable to be skipped."""
    forms: tuple[Form, ...] = ("whole",)
    sizes: tuple[str, ...] = ()
    """`SIZES` or `ALL_SIZES`. A workload with none runs once, whatever sizes are asked for."""
    programs: tuple[str, ...] = ()
    """What must be installed, as `installed` finds it."""
    own: bool = False
    """Whether it is a job file of the user's, whose time cannot be foreseen."""
    description: str = ""
    """A sentence or two for the reference, on what it runs and on its limits."""


class Unavailable(Exception):
    """This machine lacks something that a workload needs. The text says what."""


def installed(program: str) -> str | None:
    """The program's path, on the PATH or where servers are kept."""
    folders = [os.environ.get("PATH", os.defpath), SYSTEM_PATH]
    return shutil.which(program, path=os.pathsep.join(folders))
