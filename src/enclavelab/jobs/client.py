"""One run of a command against a server: the load, or its preparing step."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from enclavelab.core.errors import JobFailed
from enclavelab.core.secrets import masking_errors
from enclavelab.core.units import MIB
from enclavelab.jobs.job import Job
from enclavelab.jobs.launch import Launch, LoadUsage
from enclavelab.jobs.loads.custom import Metric
from enclavelab.jobs.loads.metrics import LoadMetrics
from enclavelab.jobs.loads.reader import LoadReader
from enclavelab.jobs.programs import Load
from enclavelab.processes.capture import Capture
from enclavelab.processes.process import Process
from enclavelab.processes.spec import ProcessSpec, describe_exit

PREPARING = "preparing step"
_OUTPUT_BYTES = 32 * MIB
_STOP_SECONDS = 1
_TOO_SLOW = "If it needs longer, raise --timeout. Otherwise check that the server answers it."


@dataclass(frozen=True)
class Client:
    title: str
    process: Process
    reader: LoadReader
    timeout: float
    stdout: Capture
    stderr: Capture
    check_server: Callable[[], None]

    def run(self) -> None:
        """Start it, and return the moment that it exits successfully."""
        self.process.start()
        status = self.process.wait(self.timeout, self._check)
        if status != 0:
            fix = "Check its arguments and the server." if status else _TOO_SLOW
            raise self._failure(f"{self.title} {describe_exit(status, self.timeout)}.", fix)

    def finish(self, metrics: Mapping[str, Metric]) -> LoadMetrics:
        """Stop what is left of it and read its report. Raises JobFailed if that shows errors."""
        self._stop()
        seconds = (self.process.exited_ns - self.process.started_ns) / 1e9
        try:
            figures = self.reader.read(self.stdout.text(), self.stderr.text(), seconds, metrics)
        except JobFailed as error:
            raise self._failure(error.cause, error.fix) from error
        self.reader.verify()
        return figures

    def usage(self) -> LoadUsage:
        load = self.process
        return LoadUsage(load.started_ns, load.exited_ns, load.cpu_seconds(), load.peaks.threads)

    def _check(self) -> None:
        self.check_server()
        if line := self.reader.stuck(self.stderr.last_lines()):
            raise JobFailed(
                f"{self.title} cannot reach the server: {line}.",
                "Check the host and port that it is given.",
            )

    def _stop(self) -> None:
        self.process.stop()
        self.stdout.close()
        self.stderr.close()

    def _failure(self, cause: str, fix: str) -> JobFailed:
        self._stop()
        return JobFailed(cause, fix, self.stderr.last_lines() or self.stdout.last_lines())


@contextmanager
def open_client(
    role: str,
    job: Job,
    load: Load,
    words: Sequence[str],
    launch: Launch,
    check_server: Callable[[], None],
) -> Iterator[Client]:
    """A client that is ready to run `words`. Leaving the block stops its whole tree."""
    command = job.command(words)
    title = f"The {role} ({os.path.basename(command[0])})"
    program, cwd, secrets = str(job.find(command[0], load)), str(job.cwd(load)), job.secrets()
    env = job.environment(load)
    spec = ProcessSpec(program, command, cwd, env, _STOP_SECONDS, launch.load_cpus)
    with (
        Capture(_OUTPUT_BYTES) as stdout,
        Capture(_OUTPUT_BYTES) as stderr,
        masking_errors(secrets),
        open(os.devnull) as null,
        Process(spec, null.fileno(), stdout.fd, stderr.fd) as process,
    ):
        stdout.hide(secrets)
        stderr.hide(secrets)
        reader = LoadReader(command, needs_result=role != PREPARING, redirects=load.redirects)
        yield Client(title, process, reader, load.timeout, stdout, stderr, check_server)
