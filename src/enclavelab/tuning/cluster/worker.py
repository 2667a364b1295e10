"""What runs inside a Dask worker, on its event loop: it only looks after the node's agent.

A task takes its target node and then its load node, always in that order, so that two clients of
one cluster take turns and cannot block each other.
"""

import asyncio
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import dask
from distributed import get_worker
from distributed.comm.core import connect
from distributed.core import Status

from enclavelab.tuning.cluster import agent as agent_module
from enclavelab.tuning.cluster.agent import HEADER, LOAD, RESULT, TASK, TIDYING_SECONDS
from enclavelab.tuning.cluster.site import Placement

_OPERATION = "enclavelab_load"
_POLL_SECONDS = 0.2
_PING_SECONDS = 5
_SILENCE_SECONDS = 30
_GONE = (OSError, EOFError)


class _Agent:
    """One client's. It is kept between that client's tasks, so that Python starts only once."""

    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self._turn = asyncio.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._owner = ""
        self.clean = False
        """Whether the work came to its end. If not, the process is ended."""

    @asynccontextmanager
    async def taken(self, role: str, owner: str) -> AsyncIterator[None]:
        async with self._turn:
            if not self._process or self._process.poll() is not None or self._owner != owner:
                await self._end()
                await self._start(role)
            self._owner, self.clean = owner, False
            try:
                yield
            finally:
                if not self.clean:
                    await asyncio.shield(self._end())

    def send(self, kind: bytes, data: bytes) -> None:
        self._writer.write(HEADER.pack(kind, len(data)) + data)

    async def receive(self) -> tuple[bytes, bytes]:
        kind, length = HEADER.unpack(await self._reader.readexactly(HEADER.size))
        return kind, await self._reader.readexactly(length)

    async def _start(self, role: str) -> None:
        # A nanny limits threads and tunes malloc for Dask's sake, which would change a target.
        unset = dask.config.get("distributed.nanny.pre-spawn-environ") if self._worker.nanny else ()
        ours, theirs = socket.socketpair()
        self._reader, self._writer = await asyncio.open_connection(sock=ours)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", agent_module.__name__, role, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                env={name: value for name, value in os.environ.items() if name not in unset},
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    async def _end(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        self._writer.transport.abort()
        try:
            await asyncio.to_thread(process.wait, TIDYING_SECONDS + 1)
        except subprocess.TimeoutExpired:
            process.kill()
            await asyncio.to_thread(process.wait)
        with suppress(ProcessLookupError):  # what it left behind, if it crashed
            os.killpg(process.pid, signal.SIGTERM)


def prepare(dask_worker: Any) -> None:
    """Make any Dask worker a node, whoever started it."""
    if _OPERATION in dask_worker.handlers:
        return
    agent = dask_worker.enclavelab_agent = _Agent(dask_worker)

    async def lend(comm: Any, owner: str) -> Status:
        with suppress(*_GONE):
            async with agent.taken("load", owner):
                await comm.write({})
                await _first(_from_target(comm, agent), _to_peer(agent, comm))
        comm.abort()
        return Status.dont_reply

    dask_worker.handlers[_OPERATION] = lend
    for name in ("profile", "profile-cycle"):
        if profiler := dask_worker.periodic_callbacks.get(name):
            profiler.stop()
    if dask_worker.monitor.monitor_gil_contention:
        dask_worker.monitor.close()
        dask_worker.monitor.monitor_gil_contention = False


async def run_task(
    key: bytes, owner: str, placement: Placement, load_address: str | None, task: bytes
) -> bytes | str:
    """The agent's result, still pickled, or why there is none through no error of the task's.

    Its own `key` as text would be a dependency.
    """
    worker: Any = get_worker()
    prepare(worker)
    agent: _Agent = worker.enclavelab_agent

    async def work() -> bytes:
        async with agent.taken("target", owner), AsyncExitStack() as stack:
            comm, beside = None, []
            if load_address:
                comm = await connect(load_address, _PING_SECONDS, **worker.connection_args)
                stack.callback(comm.abort)
                await comm.write({"op": _OPERATION, "owner": owner})
                if await comm.read():
                    raise ConnectionResetError  # it was restarted, and is not prepared
                beside = [_from_load(comm, agent), _ping(comm)]
            agent.send(TASK, pickle.dumps((placement, task)))
            result: bytes = await _first(_to_the_end(agent, comm), *beside)
            return result

    try:
        outcome: bytes | str = await _first(work(), _until_unwanted(worker, key.decode()))
        return outcome
    except _GONE as error:
        if load_address and not isinstance(error, EOFError):
            return f"load node {placement.load_node} was lost"
        return f"its process on node {placement.node} died"


async def _to_the_end(agent: _Agent, comm: Any) -> bytes:
    """Relay a target's task, and tell the load node that it is done.

    That must come before `_from_load` is cancelled, since Dask then aborts the connection.
    """
    result = await _to_peer(agent, comm)
    agent.clean = True
    if comm:
        with suppress(OSError):
            await comm.write({"done": True})
            await comm.close()
    return result


async def _to_peer(agent: _Agent, comm: Any) -> bytes:
    """Relay what the agent says to the other node, until it gives a result."""
    while (frame := await agent.receive())[0] != RESULT:
        await comm.write({"data": frame[1]})
    return frame[1]


async def _from_load(comm: Any, agent: _Agent) -> None:
    while True:
        agent.send(LOAD, bytes((await comm.read())["data"]))


async def _from_target(comm: Any, agent: _Agent) -> None:
    while "done" not in (message := await asyncio.wait_for(comm.read(), _SILENCE_SECONDS)):
        if "data" in message:
            agent.send(LOAD, bytes(message["data"]))
    agent.clean = True


async def _ping(comm: Any) -> None:
    while True:
        await asyncio.sleep(_PING_SECONDS)
        await comm.write({})


async def _until_unwanted(worker: Any, key: str) -> str:
    """Dask stops no task. It marks one whose client has cancelled it, closed or died."""
    while worker.status in (Status.running, Status.paused):
        task = worker.state.tasks.get(key)
        if task is None or task.state == "cancelled":
            break
        await asyncio.sleep(_POLL_SECONDS)
    return f"node {worker.name} was stopped"


async def _first(*steps: Coroutine[Any, Any, Any]) -> Any:
    """The result of the first to end, once the others have been cancelled and have tidied up."""
    tasks = [asyncio.create_task(step) for step in steps]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    return next(task for task in tasks if task in done).result()
