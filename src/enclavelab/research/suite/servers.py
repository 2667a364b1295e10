"""Servers on loopback, as jobs whose loads check the replies, and as cases of the suite.

The server runs on the backend, and its load runs outside. The parameter `threads` is redis's I/O
threads, memcached's worker threads, the worker processes of nginx and lighttpd, the threads of
Apache's one process, and the workers of the SSE paper's two servers.
"""

import random
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.units import MIB
from enclavelab.jobs import Job, Load, Target
from enclavelab.jobs.parameters import Parameter
from enclavelab.jobs.ports import require_free
from enclavelab.research.suite import web_servers as web
from enclavelab.research.suite.kernels import kernel_command
from enclavelab.research.suite.traffic import Traffic as Traffic
from enclavelab.research.suite.traffic import page_load, store_load
from enclavelab.research.suite.workload import Case, CaseRequest, installed

PROGRAMS: dict[str, tuple[str, ...]] = {
    "redis": ("redis-server",),
    "memcached": ("memcached",),
    "nginx": ("nginx",),
    "apache": ("apache2",),
    "lighttpd": ("lighttpd",),
    "sse-server": (),
    "sse-database": (),
}
"""The servers, and what each needs installed."""

_WEB = {"nginx": web.nginx, "apache": web.apache, "lighttpd": web.lighttpd}
# Redis and lighttpd run on one thread unless told otherwise. To lighttpd, that is 0 workers.
_USUAL_THREADS = {"redis": 1, "lighttpd": 0}
_MOST_THREADS = 8
_READY_SECONDS = 300
# Below the ports that Linux gives to clients, one of which could take ours before the job runs.
_PORTS = range(12_000, 32_000)
# Rough, for the plan's expected time.
_START_SECONDS = 0.2
_OPERATIONS_A_SECOND = 50_000
_CONNECTIONS_A_SECOND = 10_000


def server_job(
    name: str, folder: Path | str, traffic: Traffic | None = None, *, threads: int | None = None
) -> Job:
    """The server on a free loopback port, with a load that checks its replies.

    Its files are written in `folder`. It has one parameter, `threads`, and maximizes throughput.
    """
    if name not in PROGRAMS:
        raise BadInput(f"There is no server '{name}'.", suggest(name, PROGRAMS))
    folder, port = Path(folder).resolve(), _free_port()
    usual = _USUAL_THREADS.get(name, 4)
    fewest, threads = min(1, usual), usual if threads is None else threads
    if threads < fewest:
        raise BadInput(f"{name} cannot run with {threads} threads.", f"Give at least {fewest}.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        command, load = _command_and_load(name, folder, port, traffic or Traffic())
    except OSError as error:
        raise BadInput(
            f"Cannot write in {folder}: {error.strerror}.", "Give another folder."
        ) from error
    env = {"LIGHTTPD_WORKERS": "{threads}"} if name == "lighttpd" else {}
    parameter = Parameter(min=fewest, max=max(_MOST_THREADS, threads), step=1, default=threads)
    return Job(
        target=Target(command=command, port=port, env=env, ready_timeout=_READY_SECONDS),
        load=load,
        parameters={"threads": parameter},
        tune={"maximize": "throughput"},
    ).in_folder(folder)


def _command_and_load(
    name: str, folder: Path, port: int, traffic: Traffic
) -> tuple[list[str], Load]:
    program = [_program(each) for each in PROGRAMS[name]]
    own = {"port": "{port}", "workers": "{threads}"}
    if name == "redis":
        options = ["--bind", "{host}", "--port", "{port}", "--io-threads", "{threads}"]
        return [*program, *options, "--save", ""], store_load("redis", traffic)
    if name == "memcached":
        # Room for every record, as a miss fails the run. Only root heeds -u, and root needs it.
        megabytes = 64 + 2 * traffic.records * (traffic.item_bytes + 100) // MIB
        options = ["-l", "{host}", "-p", "{port}", "-t", "{threads}", "-m", str(megabytes)]
        return [*program, *options, "-u", "nobody"], store_load("memcached", traffic)
    if name == "sse-database":
        command = kernel_command("sse/database", {**own, "entries": traffic.records})
        return command, store_load("memcached", traffic)
    page = web.write_page(folder, traffic)
    load = page_load(page, traffic, _program("ab") if traffic.ab else None)
    if name == "sse-server":
        return kernel_command("sse/server", {**own, "root": str(page.parent)}), load
    return [*program, *_WEB[name](folder, page.parent, port)], load


def _program(name: str) -> str:
    if path := installed(name):
        return path
    raise BadInput(f"{name} is not installed.", "Install your system's package of it.")


def _free_port() -> int:
    for port in random.SystemRandom().sample(_PORTS, 100):
        with suppress(BadInput):
            require_free("127.0.0.1", port)
            return port
    raise BadInput("No free port was found on 127.0.0.1.", "Check that loopback is up.")


def server_case(
    name: str,
    request: CaseRequest,
    traffic: Traffic,
    threads: int | None = None,
    /,
    **point: object,
) -> Case:
    """The server in a folder of its own, with the request's seed."""
    folder = tempfile.mkdtemp(prefix=f"{name}-", dir=request.scratch)
    job = server_job(name, folder, replace(traffic, seed=request.seed), threads=threads)
    rate = _CONNECTIONS_A_SECOND if traffic.ab else _OPERATIONS_A_SECOND
    return Case(
        job,
        point={key: str(value) for key, value in point.items()},
        expected_seconds=_START_SECONDS + (traffic.operations + traffic.records) / rate,
    )


def calling_cases(case: Case) -> Iterator[Case]:
    """The case with exits, and without."""
    for calling in ("exit", "exitless"):
        yield replace(case, point={**case.point, "calling": calling}, changes={"calling": calling})


def thread_sweep(name: str, request: CaseRequest, traffic: Traffic) -> Iterator[Case]:
    """Each number of server threads, with exits and without. A quick sweep has the first."""
    for threads in (1,) if request.quick else range(1, _MOST_THREADS + 1):
        yield from calling_cases(server_case(name, request, traffic, threads, threads=threads))
