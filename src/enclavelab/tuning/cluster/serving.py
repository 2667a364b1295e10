"""Being a cluster's scheduler, or one of its nodes."""

import asyncio
import logging
import signal
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask
from distributed import Scheduler, Security, Worker
from distributed.utils import get_ip, get_ipv6

from enclavelab.core.errors import BadInput, EnclavelabError, suggest
from enclavelab.tuning.cluster.certificates import security_settings
from enclavelab.tuning.cluster.connecting import (
    host_of,
    is_loopback,
    require_tls_beyond_loopback,
    scheduler_address,
)
from enclavelab.tuning.cluster.interface import ROLES

_JOINING_SECONDS = 60
_SETTINGS = {
    "distributed.scheduler.worker-ttl": "30s",
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.http.routes": [],
    # Each of these would wake a measured machine fifty times a second, or more.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.worker.http.routes": [],
}


class _WithoutHttp:
    """Dask opens an HTTP port, which asks for no certificate, even with its dashboard off."""

    def start_http_server(self, *_: object, **__: object) -> None:
        pass


class _Scheduler(_WithoutHttp, Scheduler):
    pass


class _Worker(_WithoutHttp, Worker):
    pass


def serve_node(
    role: str,
    address: str,
    tls: Path | None = None,
    *,
    name: str | None = None,
    host: str | None = None,
    ready: Callable[[str], None] = lambda _: None,
) -> None:
    """Serve until SIGINT or SIGTERM. `address` is the scheduler's; `ready` is told our own."""
    if role not in ROLES:
        raise BadInput(f"There is no role '{role}'.", suggest(role, ROLES))
    address = scheduler_address(address, tls)
    if role == "scheduler" and (name or host):
        raise BadInput("A scheduler takes no --name or --host.", "It listens on ADDRESS.")
    if not host:  # Dask would listen on every interface.
        host = host_of(address) if role == "scheduler" else _facing(host_of(address))
    require_tls_beyond_loopback(host, tls)
    holder = "scheduler" if role == "scheduler" else "node"
    security = Security(**security_settings(tls, holder))

    def server() -> Any:
        if role == "scheduler":
            return _Scheduler(host=address, security=security, dashboard=False)
        return _Worker(
            address,
            host=f"[{host}]" if ":" in host else host,
            name=name,
            nthreads=1,
            resources={role: 1},
            memory_limit=0,
            security=security,
            death_timeout=_JOINING_SECONDS,
        )

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    # Dask imports modules from its scratch folder, whose usual name any user could take first.
    with (
        tempfile.TemporaryDirectory(prefix="enclavelab-node-") as scratch,
        dask.config.set(_SETTINGS | {"temporary-directory": scratch}),
    ):
        asyncio.run(_serve(server, role, address, ready))


def _facing(scheduler: str) -> str:
    """This machine's address on the way to the scheduler."""
    if is_loopback(scheduler):
        return scheduler
    return str((get_ipv6 if ":" in scheduler else get_ip)(scheduler))


async def _serve(
    make: Callable[[], Any], role: str, address: str, ready: Callable[[str], None]
) -> None:
    try:
        server = await make()
    except (OSError, RuntimeError, ValueError) as error:
        why = str(error.__cause__ or error).rstrip(".")
        if role == "scheduler":
            raise BadInput(
                f"Cannot listen on {address}: {why}.", "Give a free port of this machine."
            ) from error
        raise BadInput(
            f"Cannot join the scheduler at {address}: {why}.",
            "Check that it runs, that --tls holds its set of certificates, that --name is not "
            "taken, and that --host is this machine's. Without --tls, the same user must run both.",
        ) from error
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    ready(server.address)
    endings = [asyncio.create_task(stop.wait()), asyncio.create_task(server.finished())]
    await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    await server.close()
    if not stop.is_set():
        raise EnclavelabError(
            f"The scheduler at {address} has gone, or has dropped this node.", "Start it again."
        )
