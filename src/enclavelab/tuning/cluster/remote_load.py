"""A load that runs on a load node: the target's end of the conversation, and the load's.

Each request has one answer. A load is opened, run, finished and closed as a local one is, so it
is started and held before the measured window opens, and its report is read after that closes.

The target's CPU time and counts are read on the target node, just before the word to start and just
after the news of the end. So they take in one more round trip of the network than the load's time
does. If the load node lacks the job's folder, the load runs in an empty one.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from queue import Empty
from typing import Any

from enclavelab.core.errors import EnclavelabError, JobFailed
from enclavelab.jobs import Job, Launch, Load
from enclavelab.jobs.client import Client, open_client
from enclavelab.jobs.commands import files_for
from enclavelab.jobs.launch import LoadUsage
from enclavelab.jobs.loads.custom import Metric
from enclavelab.jobs.loads.metrics import LoadMetrics
from enclavelab.jobs.products import BUILD
from enclavelab.tuning.cluster.agent import LOAD, Channel

_CHECK_SECONDS = 0.05
_NO_TARGET: dict[str, object] = {"command": ("true",), "cwd": ".", "env": {}, "stdin": None}


class RemoteClient:
    def __init__(self, channel: Channel, node: str, check_server: Callable[[], None]) -> None:
        self._channel, self._node, self._check_server = channel, node, check_server
        self._unanswered = 0
        self._exited_ns = 0

    def run(self) -> None:
        self.ask("run", check=self._check_server)
        self._exited_ns = time.monotonic_ns()

    def finish(self, metrics: Mapping[str, Metric]) -> LoadMetrics:
        figures: LoadMetrics = self.ask("finish", metrics)
        return figures

    def usage(self) -> LoadUsage:
        """The window is as long as the load node found it. No two machines' clocks are compared."""
        usage: LoadUsage = self.ask("usage")
        length = usage.exited_ns - usage.started_ns
        return replace(usage, started_ns=self._exited_ns - length, exited_ns=self._exited_ns)

    def ask(self, step: str, *arguments: object, check: Callable[[], None] = lambda: None) -> Any:
        self._channel.send(LOAD, (step, arguments))
        self._unanswered += 1
        while self._unanswered:  # an abandoned run's answer comes first
            try:
                answer = self._channel.receive(_CHECK_SECONDS)
                self._unanswered -= 1
            except Empty:
                check()
        if isinstance(answer, EnclavelabError):
            cause = f"On load node {self._node}: {answer.cause}"
            raise type(answer)(cause, answer.fix, answer.output)
        return answer


@contextmanager
def open_remote_client(
    channel: Channel,
    node: str,
    role: str,
    job: Job,
    load: Load,
    words: Sequence[str],
    launch: Launch,
    check_server: Callable[[], None],
) -> Iterator[RemoteClient]:
    """`open_client`, on the load node."""
    client = RemoteClient(channel, node, check_server)
    try:
        if job.target.image:  # The load's node has no need of it.
            bare = {"image": None, "volumes": (), "command": job.target.command or (job.name,)}
            bare["entrypoint"] = None
            job = job.model_copy(update={"target": job.target.model_copy(update=bare)})
        there = Launch(load_cpus=launch.load_cpus, on_copy=launch.on_copy)
        client.ask("open", role, job, load, words, there)
        yield client
    except Exception:  # not on an interrupt, when nobody is left to answer
        client.ask("close")
        raise
    client.ask("close")


def serve_loads(channel: Channel) -> None:
    """Answer for one load, from its opening to its closing."""

    def check_still_wanted() -> None:
        if not channel.inbox.empty():
            raise JobFailed("The load was stopped.")

    with ExitStack() as stack:
        client: Client | None = None
        while (request := channel.receive())[0] != "close":
            step, arguments = request
            answer: object = None
            try:
                if step == "open":
                    client = stack.enter_context(_opened(check_still_wanted, *arguments))
                else:
                    answer = getattr(client, step)(*arguments)
            except EnclavelabError as error:
                answer = error
            channel.send(LOAD, answer)
    channel.send(LOAD, None)


@contextmanager
def _opened(
    check: Callable[[], None], role: str, job: Job, load: Load, words: Sequence[str], launch: Launch
) -> Iterator[Client]:
    with tempfile.TemporaryDirectory(prefix="enclavelab-load-") as empty:
        if load.cwd == ".":
            try:
                job.cwd(load)
            except EnclavelabError:  # most generators need no files, so none need be copied
                job = job.in_folder(Path(empty))
        # The target's build and templates are not this node's to make, unless the load names them.
        alone = job.model_copy(update={"target": job.target.model_copy(update=_NO_TARGET)})
        if not alone.names_used() & {*job.templates, BUILD}:
            alone = alone.model_copy(update={"build": None, "templates": {}})
        with files_for(alone, launch), open_client(role, job, load, words, launch, check) as client:
            yield client
