"""A profile's summary. `crates/profile/src/summary.rs` defines and documents the fields."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from enclavelab.core.errors import BadInput
from enclavelab.core.files import under
from enclavelab.core.working_set import WorkingSets
from enclavelab.jobs.root import HOST, AbsentImage, Root
from enclavelab.profiles.run import ProfilePart, RecordedRun

KERNEL_FOLDERS = ("/proc", "/sys", "/dev")
"""What is under these is no file of the job's. Each runtime has its own version of them."""


def is_kernel_path(path: str) -> bool:
    return path.startswith(KERNEL_FOLDERS) and any(under(path, top) for top in KERNEL_FOLDERS)


class SyscallUse(ProfilePart):
    number: int
    name: str
    calls: int
    errors: int
    bytes: int
    most_bytes: int = 0
    kernel_ns: int


class RawSource(ProfilePart):
    path: int
    calls: int


class EcallUse(ProfilePart):
    symbol: str
    path: int
    calls: int
    cpu_ns: int
    syscalls: int
    is_data: bool = False


class RunTotals(ProfilePart):
    elapsed_ns: int
    user_ns: int
    kernel_ns: int
    recorder_ns: int
    preempted_ns: int = 0
    disk_ns: int = 0
    disk_excess_ns: int = 0
    missed_bytes: int = 0
    syscalls: int
    raw_syscalls: int
    clock_reads: int
    by_syscall: list[SyscallUse]
    raw_sources: list[RawSource]
    ecalls: list[EcallUse] = Field(default_factory=list)


class RunPeaks(ProfilePart, WorkingSets):
    peak_mapped_bytes: int
    working_set_bytes: int
    total_working_set_bytes: int
    peak_threads: int
    peak_processes: int


class Sampling(ProfilePart):
    faults: int
    one_in: int
    floor_pages: int
    extrapolated_ns: int
    sees_writes: bool = False
    is_traced: bool = False


@dataclass(frozen=True, slots=True)
class FileUse:
    """Not a model, which takes six times the memory: a program can name very many files."""

    path: str
    found: bool
    directory: bool
    size: int
    opened: bool
    writable: bool
    written: bool
    created: bool
    removed: bool
    mapped: bool
    executed: bool
    bytes_read: int
    bytes_written: int
    listed_sizes: list[int]


@dataclass(frozen=True, slots=True)
class DataFolder:
    """It is encrypted whole for the sake of the paths that are written."""

    written: tuple[str, ...]
    only_read: frozenset[str]


class Mapping(ProfilePart):
    bytes: int
    count: int
    protection: int
    flags: int
    path: int


class ProcessUse(ProfilePart):
    parent: int | None
    executable: int
    peak_mapped_bytes: int
    working_set_bytes: int
    peak_threads: int
    threads_created: int
    peak_brk_bytes: int
    peak_stack_bytes: int
    highest_descriptor: int
    shared_at_fork_bytes: int
    shared_with_parent: list[Mapping] | None = None
    mappings: list[Mapping]


class SharedFile(ProfilePart):
    path: int
    through: Literal["position", "size", "cache", "contents", "mapping"]
    writes: bool
    processes: tuple[int, int]


class Gap(ProfilePart):
    kind: Literal["unrecorded-child", "io-uring", "sampling-stopped", "path-limit"]
    path: int | None = None
    limit: int | None = None


class Profile(ProfilePart):
    """The summary of one native run. `open_profile` reads it, and the events stay in the file."""

    path: Path
    run: RecordedRun
    events: int
    threads: int
    whole: RunTotals
    window: RunTotals | None
    sizing: RunPeaks
    sampling: Sampling
    files: list[FileUse]
    processes: list[ProcessUse]
    gaps: list[Gap]
    sees_devices: bool = False
    stacks_at: int | None = None
    """None if it has no stacks. `stacks.stack_table` reads them."""
    shared_files: list[SharedFile] | None = Field(default_factory=list)
    """None if the file lacks it. `opening.shared_files` gives it for any profile."""
    data_folders: tuple[DataFolder, ...] | None = Field(None, exclude=True)
    """None until they are worked out for pricing. They are not stored."""

    @property
    def root(self) -> Root:
        """Where its paths resolve. Look at no file that it names except through this."""
        return self.run.root

    def without_fetching(self) -> "Profile":
        """If its image has left the cache, the same with a root that has none of its files."""
        if not (image := self.run.image) or image.is_cached():
            return self
        absent = AbsentImage(**image.model_dump())
        return self.model_copy(update={"run": self.run.model_copy(update={"image": absent})})

    @property
    def lacks_image(self) -> bool:
        return isinstance(self.run.image, AbsentImage)

    @property
    def totals(self) -> RunTotals:
        """The load's window, or the whole run of a batch job."""
        return self.window or self.whole

    def gap_notes(self) -> list[str]:
        """What the recorder could not see, in words for the user."""
        return [self._describe(gap) for gap in self.gaps]

    def _describe(self, gap: Gap) -> str:
        match gap.kind:
            case "unrecorded-child":
                child = self.files[gap.path].path if gap.path and gap.path < len(self.files) else ""
                return (
                    f"{child or 'a child'} could not be recorded (setuid, unreadable or not "
                    "x86-64) and is priced as native."
                )
            case "io-uring":
                return "the program used io_uring, whose I/O no syscall shows."
            case "sampling-stopped":
                return "page sampling had to stop early, so later memory costs are missing."
            case "path-limit":
                return (
                    f"the program named more than {gap.limit or 0:,} paths, and the rest are "
                    "priced as unprotected files."
                )


def read_only_data(profile: Profile, mounts: Collection[str]) -> frozenset[str]:
    """The paths to price as if they were written. A write under a mount makes no data folder."""
    return frozenset[str]().union(
        *(
            folder.only_read
            for folder in profile.data_folders or ()
            if not all(any(under(path, top) for top in mounts) for path in folder.written)
        )
    )


def shared_root(profiles: Sequence[Profile]) -> Root:
    """Raises BadInput if a path could mean one file in one of them, and another in the next."""
    images = [each.run.image for each in profiles]
    places = [image and (image.digest, set(image.volumes)) for image in images]
    for profile, place in zip(profiles, places, strict=True):
        if place != places[0]:
            raise BadInput(
                f"{profiles[0].path} and {profile.path} were not recorded in the same image, "
                "with the same volumes.",
                "Leave one out, or record them again with the same --image and --volume.",
            )
    return profiles[0].root if profiles else HOST
