"""A running server, which can be loaded any number of times before it is stopped."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.units import format_seconds
from enclavelab.jobs import ports
from enclavelab.jobs.client import PREPARING, open_client
from enclavelab.jobs.commands import (
    files_for,
    low_port,
    needs_own_network,
    target_process,
    warnings_about,
)
from enclavelab.jobs.job import Job
from enclavelab.jobs.launch import Launch, LoadClient, Outcome, Progress, no_progress
from enclavelab.jobs.loads.reader import LoadReader
from enclavelab.jobs.programs import Load
from enclavelab.jobs.reach import must_reach
from enclavelab.processes.capture import Capture
from enclavelab.processes.copies.reaching import connect
from enclavelab.processes.counters import Counters
from enclavelab.processes.crowding import Usage
from enclavelab.processes.process import Process
from enclavelab.processes.spec import describe_exit

_READY_POLL_SECONDS = 0.02
_HOLD_POLL_SECONDS = 0.05
# A load notices a crash before the crashed server has been reaped.
_CRASH_NEWS_SECONDS = 0.2
# Longer than the second for which a master such as gunicorn's sleeps between looks at its workers.
_IDLE_SECONDS = 2
_MAYBE_WAITING = (
    "The server was idle but had taken no connection when the load began, so it may still have "
    "been starting. If so, give a 'prepare' command that waits for an answer."
)
_STILL_STARTING = (
    "The server had opened its port but taken no connection when the load began, so it may still "
    "have been starting. Raise 'ready_timeout' under [target]."
)


@contextmanager
def serve(
    job: Job,
    launch: Launch | None = None,
    progress: Progress = no_progress,
    listening: Callable[[], None] = lambda: None,
) -> Iterator["RunningServer"]:
    """Start the job's target, and wait until it takes connections on its port.

    `listening` is called before that, as soon as the port is open. Leaving the block stops all of
    the target's processes. The server's `prepare()` runs the load's preparing step, and each
    `run_load()` runs the load and gives its `Outcome`.
    """
    launch = launch or Launch()
    port = check_server(job, launch)
    if needs_own_network(job):
        launch = replace(launch, offline=True)
    with (
        files_for(job, launch),
        Capture() as output,
        target_process(job, launch, output) as target,
        closing(Counters(target.pid, launch.events)) as counters,
    ):
        progress(f"Waiting for {job.name} to listen on port {port}")
        target.start()
        server = RunningServer(job, launch, progress, target, output, counters)
        server.wait_until_listening(port)
        listening()
        server.wait_until_accepting(port)
        yield server
        progress(f"Stopping {job.name}")
    launch.raise_if_aborted()


def check_server(job: Job, launch: Launch | None = None) -> int:
    """The job's port. Raises BadInput for what would keep the server or its load from starting."""
    if job.target.port is None:
        raise BadInput("A server needs a port.", "Add --port N, or 'port' under [target].")
    job.executable()
    if not needs_own_network(job):
        ports.require_free(job.target.host, job.target.port)
    elif launch and launch.load_elsewhere:
        raise low_port(job, "which a load on another machine cannot reach")
    if load := job.load:
        if not (launch and launch.load_elsewhere):
            for words in filter(None, (load.prepare, load.command)):
                job.find(job.command(words)[0], load)
        if (port := LoadReader(job.command(load.command)).port()) not in (None, job.target.port):
            raise BadInput(
                f"The load connects to port {port}, but the server's port is {job.target.port}.",
                "Give both the same port; in a command, {port} stands for the server's.",
            )
    return job.target.port


def require_load(job: Job) -> Load:
    if job.load is None:
        raise BadInput(
            "The job has a port but no load, so there is nothing to measure.",
            "Add --load 'COMMAND' for a server, or remove the port for a batch job.",
        )
    return job.load


@dataclass(eq=False, repr=False)
class RunningServer:
    """Made by `serve`."""

    _job: Job
    _launch: Launch
    _progress: Progress
    _target: Process
    _output: Capture
    _counters: Counters
    _doubts: tuple[str, ...] = ()

    def check(self, when: str = "while it was serving") -> None:
        """Raise if the server has died, or the launch asks for an abort."""
        self._target.poll()
        self._launch.poll(self._counters)
        # A daemon's first process exits with 0 and leaves the others running.
        if self._target.exit_status or self._target.ended:
            self._target.stop()
            self._output.close()
            raise JobFailed(
                f"{self._job.name} {describe_exit(self._target.last_status)} {when}.",
                "Check that the server's command works by itself.",
                self._output.last_lines(),
            )

    def wait_until_listening(self, port: int) -> None:
        target = self._job.target
        timeout = target.ready_timeout + self._launch.startup_allowance
        deadline = time.monotonic() + timeout
        while not self._listens(port):
            self._target.wait_for_tree(_READY_POLL_SECONDS)
            self.check(f"before it listened on port {port}")
            if time.monotonic() > deadline:
                elsewhere = ", ".join(ports.listening_addresses(self._target.pids()))
                raise JobFailed(
                    f"{self._job.name} did not listen on {target.host}:{port} "
                    f"within {format_seconds(timeout)}.",
                    f"It listens on {elsewhere}: correct the job's port or host."
                    if elsewhere
                    else "Check the port, or raise 'ready_timeout' under [target] in a job file.",
                    self._output.last_lines(),
                )

    def wait_until_accepting(self, port: int) -> None:
        """Wait until the server takes the connection that we made to its port.

        The kernel completes a connection as soon as a port listens. A master such as gunicorn's
        listens before its workers have loaded the application, so a short load would get no reply,
        and a long one would measure the start-up. Some servers never take a connection, such as
        one for UDP that listens only to be seen. So the wait also ends once the server is idle.
        """
        if self._launch.offline:
            with suppress(OSError):
                connect(self._job.target.host, port, _IDLE_SECONDS).close()
        most, cpu, idle_since = 1, 0.0, time.monotonic()
        deadline = idle_since + self._job.target.ready_timeout + self._launch.startup_allowance
        # Other clients may keep the queue from ever being empty, but it shrinks only by an accept.
        while (waiting := ports.waiting_connections(port)) >= most:
            most, now = waiting, time.monotonic()
            if (used := self._target.cpu_seconds()) != cpu:
                cpu, idle_since = used, now
            if now > idle_since + _IDLE_SECONDS:
                is_prepared = self._job.load and self._job.load.prepare
                self._doubts = () if is_prepared else (_MAYBE_WAITING,)
                return
            if now > deadline:
                self._doubts = (_STILL_STARTING,)
                return
            self._target.wait_for_tree(_READY_POLL_SECONDS)
            self.check(f"before it took a connection on port {port}")

    def prepare(self) -> None:
        """Run the load's preparing step, if it has one."""
        load = require_load(self._job)
        if load.prepare is None:
            return
        with self._client(PREPARING, load, load.prepare) as client:
            client.run()
            client.finish({})

    def run_load(
        self, load: Load | None = None, at_edge: Callable[[], None] = lambda: None
    ) -> Outcome:
        """Run the job's load, or another one, and measure the server meanwhile.

        `at_edge` is called as the measured window opens, and again as it closes.
        """
        load = load or require_load(self._job)
        with (
            self._client("load", load, load.command) as client,
            must_reach(self._job, self._target, self._launch.offline),
        ):
            self._counters.restart()
            before, cpu_before = Usage.now(), self._target.cpu_seconds()
            at_edge()
            client.run()
            cpu_after, counts = self._target.cpu_seconds(), self._counters.read()
            at_edge()
            after = Usage.now()
            self._target.sample()
            metrics = client.finish(load.metrics)
            usage = client.usage()
        stated = load.model_dump(include={"connections", "pipeline"}, exclude_none=True)
        return replace(
            self._outcome(usage.started_ns, usage.exited_ns, cpu_after - cpu_before, counts),
            load=metrics.model_copy(update=stated),
            load_cpu_seconds=usage.cpu_seconds,
            load_threads=max(1, usage.threads),
            crowding=before.crowding(after, cpu_after - cpu_before + usage.cpu_seconds),
        )

    def hold(self, opened: Callable[[], None], done: Callable[[], bool]) -> Outcome:
        """Measure the server under someone else's load, until Ctrl-C or until `done` says so."""
        self._counters.restart()
        start_ns, cpu_before = time.monotonic_ns(), self._target.cpu_seconds()
        with suppress(KeyboardInterrupt):
            opened()
            while not done():
                self._target.wait_for_tree(_HOLD_POLL_SECONDS)
                self.check()
        self._target.sample()
        end_ns, cpu = time.monotonic_ns(), self._target.cpu_seconds() - cpu_before
        return self._outcome(start_ns, end_ns, cpu, self._counters.read())

    def _outcome(self, start_ns: int, end_ns: int, cpu: float, counts: dict[str, int]) -> Outcome:
        return Outcome(
            exit_status=0,
            window_start_ns=start_ns,
            window_end_ns=end_ns,
            cpu_seconds=max(0.0, cpu),
            peak_resident_bytes=self._target.peaks.resident_bytes or None,
            counters=counts,
            output=self._output.last_lines(),
            warnings=(*warnings_about(self._target), *self._doubts),
        )

    def _listens(self, port: int) -> bool:
        if self._launch.offline:
            return ports.listens_beside(port)
        return ports.accepts(self._job.target.host, port)

    @contextmanager
    def _client(self, role: str, load: Load, words: Sequence[str]) -> Iterator[LoadClient]:
        """A client of this server. If both fail, the server's failure is the cause."""
        self._progress(f"Running the {role} against {self._job.name}")
        check = partial(self.check, f"during the {role}")
        opener = self._launch.load_elsewhere or open_client
        try:
            with opener(role, self._job, load, words, self._launch, check) as client:
                yield client
        except JobFailed as error:
            self._target.wait_for_tree(_CRASH_NEWS_SECONDS)
            check()
            error.of_load, error.server_output = True, self._output.last_lines()
            error.fix = " ".join([*self._doubts, error.fix])
            error.args = (error.cause, error.fix, error.output)
            raise
        check()
