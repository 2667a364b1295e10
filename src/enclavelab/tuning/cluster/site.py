"""What a job needs changed to run on a cluster's node: its address, its port, its load's place.

With a load node, {host} is the target node's address in the cluster. Without one it stays on
loopback. A server that ignores {host} listens wherever it chooses. Commands get the node's
environment and the job's `env`, and not the client's. Several nodes on one machine disturb each
other's timings, but do not collide on a port.
"""

import errno
import re
import socket
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Launch, Target
from enclavelab.tuning.cluster.agent import Channel
from enclavelab.tuning.cluster.connecting import is_loopback
from enclavelab.tuning.cluster.interface import Site
from enclavelab.tuning.cluster.remote_load import open_remote_client

_TURN_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Placement:
    node: str
    host: str
    """The target node's address in the cluster."""
    load_node: str | None = None


class NodeSite(Site, ExitStack):
    """It holds its ports against the machine's other nodes until its `with` block ends."""

    def __init__(self, placement: Placement, channel: Channel) -> None:
        super().__init__()
        self._placement, self._channel = placement, channel
        self._claimed: set[int] = set()
        self._moved: dict[int, int] = {}
        self.waited_seconds = 0.0
        """For its turn at a port."""

    def adapt(self, job: Job, launch: Launch) -> tuple[Job, Launch]:
        try:
            job.cwd()
        except BadInput as error:
            raise BadInput(
                f"On node {self._placement.node}: {error.cause}",
                "No files are sent to a node. Share or copy the job's folder, at the same path.",
            ) from error
        if job.target.port is None or job.load is None:
            return job, launch
        bare = Target(command=["true"], port=job.target.port)
        sides = [_words(job.model_copy(update=u)) for u in ({"load": None}, {"target": bare})]
        host, port = self._host(job.target, *sides), self._port(job.target.port, *sides)
        target = job.target.model_copy(update={"host": host, "port": port})
        if load_node := self._placement.load_node:
            elsewhere = partial(open_remote_client, self._channel, load_node)
            launch = replace(launch, load_elsewhere=elsewhere)
        return job.model_copy(update={"target": target}), launch

    def _host(self, target: Target, server: set[str], load: set[str]) -> str:
        own = self._placement.host
        if self._placement.load_node is None:
            return target.host if is_loopback(target.host) else own
        if is_loopback(own):
            movable = "host" in server & load
            return own if movable or not is_loopback(target.host) else target.host
        if "host" not in load:
            raise BadInput(
                "The load runs on another machine, and is not told where the server is.",
                "Write {host} for the server's address, in the load and where the server listens.",
            )
        return own

    def _port(self, own: int, server: set[str], load: set[str]) -> int:
        """The job's own unless another node has it. Then a free one, or else its own in turn."""
        port, movable = own, "port" in server & load and str(own) not in server | load
        if movable and port in self._moved:
            return self._moved[port]
        while not self._claim(port):
            if movable:
                with socket.socket() as probe:
                    probe.bind(("127.0.0.1", 0))
                    port = self._moved[own] = probe.getsockname()[1]
            else:
                time.sleep(_TURN_POLL_SECONDS)
                self.waited_seconds += _TURN_POLL_SECONDS
        return port

    def _claim(self, port: int) -> bool:
        """An abstract socket's name is shared exactly as far as ports are, and dies with us."""
        if port not in self._claimed:
            claim = socket.socket(socket.AF_UNIX)
            try:
                claim.bind(f"\0enclavelab-port-{port}")
            except OSError as error:
                claim.close()
                if error.errno != errno.EADDRINUSE:
                    raise
                return False
            self.enter_context(claim)
            self._claimed.add(port)
        return True


def _words(job: Job) -> set[str]:
    """The names in braces, and the numbers, in its commands and in the templates that they use."""
    names = job.names_used()
    texts = [*job.target.texts(), *map(job.template_text, names & job.templates.keys())]
    if job.load:
        texts += [*job.load.texts(), *(job.load.prepare or ())]
    return names.union(*(re.findall(r"\d+", text) for text in texts))
