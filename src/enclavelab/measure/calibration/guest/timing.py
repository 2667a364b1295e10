"""Timing the microbenchmarks of a guest, here or on the emulator."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

from enclavelab.core.files import under
from enclavelab.core.units import KIB, MIB
from enclavelab.jobs import Job, Progress, Target, run_job
from enclavelab.measure.repeats import schedule
from enclavelab.runtimes.backend import Backend

Rounds = dict[str, list[float]]
"""By benchmark, the nanoseconds of one operation in each round."""

_SCRIPT = Path(__file__).with_name("kernels.py")
_TIMEOUT_SECONDS = 120
# Unlike /tmp, this is on a disk almost everywhere.
_USUAL_FOLDER = "/var/tmp"
_NO_DISK = ("tmpfs", "ramfs")


class GuestBenchmark(NamedTuple):
    name: str
    kernel: str
    operations: int
    size: int = 0
    held_out: bool = False


CONTROL = GuestBenchmark("arithmetic", "arithmetic", 500)
"""It shows only whether two processors are equally fast."""
BENCHMARKS = (
    GuestBenchmark("waking another vCPU", "ping-pong", 2000),
    GuestBenchmark("1 ms sleep", "sleep", 200),
    GuestBenchmark("256 KiB disk read", "direct-read", 300, 256 * KIB),
    GuestBenchmark("4 KiB disk read", "direct-read", 1000, 4 * KIB, held_out=True),
    GuestBenchmark("64 KiB disk read", "direct-read", 500, 64 * KIB, held_out=True),
)


class Bench(NamedTuple):
    """A scratch folder, with a file to read."""

    folder: Path

    @property
    def file_system(self) -> str:
        mounts = [m for m in psutil.disk_partitions(True) if under(str(self.folder), m.mountpoint)]
        return max(reversed(mounts), key=lambda m: len(m.mountpoint)).fstype if mounts else ""

    def job(self, benchmark: GuestBenchmark) -> Job:
        words = (benchmark.kernel, benchmark.operations, benchmark.size, self.folder / "data")
        command = [sys.executable, "-I", "-S", str(_SCRIPT), *map(str, words)]
        return Job(target=Target(command=command, stdin=os.devnull, timeout=_TIMEOUT_SECONDS))

    def obstacle(self, benchmark: GuestBenchmark) -> str | None:
        """Why it cannot run here."""
        if benchmark.kernel == "ping-pong" and len(os.sched_getaffinity(0)) < 2:
            return "it needs 2 vCPUs"
        if benchmark.kernel == "direct-read" and not self._reads_a_disk():
            return (
                f"{self.folder.parent} has no disk to read directly (TMPDIR names another folder)"
            )
        return None

    def _reads_a_disk(self) -> bool:
        try:
            os.close(os.open(self.folder / "data", os.O_RDONLY | os.O_DIRECT))
        except OSError:
            return False
        return self.file_system not in _NO_DISK

    def time(
        self, backends: Mapping[str, Backend], runs: int, seed: int, progress: Progress
    ) -> dict[str, Rounds]:
        """By the key of each backend. They take turns, so that a drift falls on all alike."""
        possible = [each for each in (CONTROL, *BENCHMARKS) if not self.obstacle(each)]
        taken: dict[str, Rounds] = {key: {} for key in backends}
        for order, turn in enumerate(schedule(len(possible), runs, seed)):
            progress("Timing the microbenchmarks", order / (runs * len(possible)))
            job = self.job(possible[turn])
            for key, backend in backends.items():
                with backend.session(job) as session:
                    printed = run_job(job, session.launch).output
                taken[key].setdefault(possible[turn].name, []).append(float(printed.split()[-1]))
        return taken


@contextmanager
def bench() -> Iterator[Bench]:
    usual = "TMPDIR" not in os.environ and os.access(_USUAL_FOLDER, os.W_OK)
    parent = _USUAL_FOLDER if usual else None
    with tempfile.TemporaryDirectory(prefix="enclavelab-", dir=parent) as folder:
        with open(Path(folder, "data"), "wb") as file:
            file.write(os.urandom(MIB))
            os.fsync(file.fileno())
        yield Bench(Path(folder).resolve())
