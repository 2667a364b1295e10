"""Running microbenchmarks. Times are all that leaves here: no counts, and no backend's settings."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from enclavelab.core.errors import JobFailed
from enclavelab.core.programs import workloads_path
from enclavelab.jobs import Job, Launch, Target, run_job
from enclavelab.jobs.launch import no_progress
from enclavelab.measure.backends.registry import open_backend
from enclavelab.measure.calibration.microbenchmarks import INPUTS, OUTPUT, Benchmark
from enclavelab.platforms import Platform, Settings, resolve_settings
from enclavelab.platforms.settings import CalibratedOn
from enclavelab.runtimes.backend import Backend

_TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class BenchmarkFiles:
    """A scratch folder with the files that the microbenchmarks use."""

    folder: Path

    def prepare(self) -> None:
        for name in (*INPUTS, OUTPUT):
            (self.folder / name).parent.mkdir(exist_ok=True)
        for name, size in INPUTS.items():
            (self.folder / name).write_bytes(os.urandom(size))

    def job(self, benchmark: Benchmark, part: str = "both") -> Job:
        """Good for one run, which must find no output of another."""
        (self.folder / OUTPUT).unlink(missing_ok=True)
        arguments: dict[str, object] = {"count": benchmark.count, "batches": benchmark.batches}
        arguments |= {"part": part, **benchmark.arguments}
        if "path" in arguments:
            arguments["path"] = self.folder / str(arguments["path"])
        words = [f"{name}={value}" for name, value in arguments.items()]
        command = [str(workloads_path()), "micro", benchmark.kernel, *words]
        return Job(target=Target(command=command, stdin=os.devnull, timeout=_TIMEOUT_SECONDS))

    def settings(self, platform: Platform, benchmark: Benchmark) -> Settings:
        kinds = {Path(name).parent.name for name in (*INPUTS, OUTPUT)}
        return resolve_settings(
            platform=platform,
            mounts={str(self.folder / kind): kind for kind in sorted(kinds)},
            overrides={"enclave_bytes": benchmark.enclave_bytes, "recovery": False},
        )


class Stopwatch:
    """Gives the nanoseconds of one operation on a backend, less those of its control."""

    def __init__(self, on: str, platform: Platform, files: BenchmarkFiles) -> None:
        self.on, self._platform, self.files = on, platform, files
        self._built: dict[str, Backend] = {}
        self._ran: set[Backend] = set()

    @property
    def basis(self) -> CalibratedOn:
        """A real runtime shows whether it builds enclaves only by running."""
        bases = {backend.basis for backend in self._ran}
        if bases == {"hardware"}:
            return "hardware"
        return "emulated" if "emulated" in bases else "no-enclave"

    def __call__(self, benchmark: Benchmark) -> float:
        backend = self._backend(benchmark)
        job = self.files.job(benchmark)
        start_ns = time.monotonic_ns()
        with backend.session(job) as session:
            outcome = run_job(job, session.launch)
            session.await_startup()
            elapsed_ns = time.monotonic_ns() - start_ns
        self._ran.add(backend)
        if benchmark.is_startup:
            return elapsed_ns
        for line in outcome.output.splitlines():
            if line.startswith('{"workload"'):
                return float(json.loads(line)["difference_ns"])
        raise JobFailed(
            f"{job.name} printed no result on {self.on}.",
            "Check that the backend passes on a program's standard output.",
            outcome.output,
        )

    def _backend(self, benchmark: Benchmark) -> Backend:
        if benchmark.name not in self._built:
            backend = open_backend(
                self.on,
                self.files.settings(self._platform, benchmark),
                launch=Launch(output="capture"),
                wait_startup=benchmark.is_startup,
            )
            backend.build(self.files.job(benchmark), no_progress)
            self._built[benchmark.name] = backend
        return self._built[benchmark.name]
