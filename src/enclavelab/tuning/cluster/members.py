"""The connection to a scheduler, and which of its workers are fit to be nodes.

Any Dask worker with enclavelab installed is a node. One with the resource `load` is a load node,
and any other is a target. Its Python (to the minor version), enclavelab and Dask must be the
client's. A node that differs stops the command as it connects; one that joins later is left out,
with a warning.

Dask's launchers need these options for one worker on each machine, and for a load node's role. None
of them has been run:

- `distributed.SSHCluster`: `worker_options={"n_workers": 1, "resources": {"load": 1}}`.
- `dask_jobqueue.SLURMCluster`: `processes=1, job_extra_directives=["--exclusive"],
  worker_extra_args=["--resources", "load=1"]`.
- The Kubernetes operator: a `DaskWorkerGroup` for each role, with `--resources load=1` in the load
  group's arguments.

Give each the certificates through Dask's `distributed.comm.tls` settings, on loopback too, and give
its workers a host or an interface. Dask's own scheduler waits five minutes for a silent node,
unless DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL=30s is set. tests/clusters.py shows a plain `dask
worker`, with its TLS options.
"""

import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import distributed

import enclavelab
from enclavelab.core.errors import BadInput, EnclavelabError
from enclavelab.tuning.cluster import connecting, worker
from enclavelab.tuning.cluster.certificates import security_settings

_CONNECTING_SECONDS = 10
_ANSWER_SECONDS = 30
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Member:
    name: str
    address: str
    role: str


class Members:
    def __init__(self, address: str, tls: Path | None, patience: float) -> None:
        self.address, self._tls = connecting.scheduler_address(address, tls), tls
        security = distributed.Security(**security_settings(tls, "client"))
        self.alive: dict[str, Member] = {}
        """By address."""
        self._refused: set[str] = set()
        for name in ("distributed", "distributed.client"):  # a lost scheduler prints tracebacks
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self.client: Any = distributed.Client(
                self.address,
                security=security,
                timeout=min(patience, _CONNECTING_SECONDS),
                set_as_default=False,
                direct_to_workers=False,
            )
        except OSError as error:
            raise BadInput(
                f"The scheduler at {self.address} does not answer, or refuses this client.",
                "Check that it runs, and that --tls holds the set of certificates that it uses. "
                "Without --tls, it must be an 'enclavelab node' of the same user.",
            ) from error

    def having(self, role: str) -> list[Member]:
        return sorted((m for m in self.alive.values() if m.role == role), key=lambda m: m.name)

    def refresh(self, strict: bool = False) -> None:
        """An unfit worker is left out with a warning, or if `strict` raises BadInput."""
        try:
            if self.client.status != "running":
                raise ConnectionResetError
            workers = self._call(self.client.scheduler.identity, n_workers=-1)["workers"]
        except OSError as error:
            raise EnclavelabError(
                f"Lost the scheduler at {self.address}.",
                "Start it and its nodes again. The same command then resumes.",
            ) from error
        self.alive = {address: m for address, m in self.alive.items() if address in workers}
        for address in workers.keys() - self.alive.keys() - self._refused:
            info = workers[address]
            role = "load" if info["resources"].get("load") else "target"
            member = Member(str(info["name"]).rpartition("://")[2], address, role)
            try:
                with suppress(OSError, KeyError):  # it is dying
                    self._admit(member)
            except BadInput as error:
                if strict:
                    raise
                self._refused.add(address)
                _log.warning("%s It is left out.", error.cause)

    def close(self) -> None:
        with suppress(OSError):
            self.client.close(timeout=_CONNECTING_SECONDS)

    def _admit(self, member: Member) -> None:
        connecting.require_tls_beyond_loopback(connecting.host_of(member.address), self._tls)
        ask = {"op": "versions", "packages": ["enclavelab"]}
        answers = self._call(self.client.scheduler.broadcast, msg=ask, workers=[member.address])
        check_versions(member.name, answers[member.address]["packages"])
        self._call(self.client.run, worker.prepare, workers=[member.address])
        self.alive[member.address] = member

    def _call(self, function: Callable[..., Any], *arguments: object, **options: object) -> Any:
        async def call() -> Any:
            return await function(*arguments, **options)

        return self.client.sync(call, callback_timeout=_ANSWER_SECONDS)


def check_versions(node: str, theirs: dict[str, str | None]) -> None:
    """Tasks travel as pickles, and figures of two versions are not comparable."""
    found = theirs | {"python": ".".join(str(theirs.get("python")).split(".")[:2])}
    ours = {
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "enclavelab": enclavelab.__version__,
        "distributed": version("distributed"),
    }
    for package, own in ours.items():
        if found.get(package) != own:
            has = f"{package} {found[package]}" if found.get(package) else f"no {package}"
            raise BadInput(
                f"Node {node} has {has}, and this machine has {own}.",
                "Install the same version on both, and start the node again.",
            )
