"""The nodes of a Dask cluster. We place each task ourselves, as it needs two nodes at once.

A task has a target node and a load node for itself, so there are as many at once as there are
pairs. When something dies:

- If it is a node, the task's processes end on both nodes, and the task runs again on others, three
  times in all. A node that falls silent counts as dead after 30 s.
- If it is the last target node or the last load node, the command waits a minute for another and
  then stops with an error. A node that joins is used at once.
- If it is the client, its running tasks end, and the nodes stay.
- If it is the scheduler, the command stops with an error, and the nodes end their tasks and exit.

What had finished is on the client's disk, and the same command resumes from it.
"""

import pickle
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

import cloudpickle
from distributed import KilledWorker

from enclavelab.core.errors import BadInput, EnclavelabError
from enclavelab.core.units import format_seconds
from enclavelab.tuning.cluster.connecting import host_of
from enclavelab.tuning.cluster.interface import Done, Nodes, Site, T, TaskLost
from enclavelab.tuning.cluster.members import Member, Members
from enclavelab.tuning.cluster.site import Placement
from enclavelab.tuning.cluster.worker import run_task

MOST_ATTEMPTS = 3
_POLL_SECONDS = 0.25
_FETCH_SECONDS = 15


@dataclass
class _Task:
    key: int
    pickled: bytes
    wanted: str | None
    attempts: int = 0
    last_node: str | None = None


@dataclass(frozen=True)
class _Running:
    task: _Task
    target: Member
    load: Member | None
    future: Any


class Cluster(Nodes[T]):
    """`patience` is how many seconds to wait for a node when there is none."""

    def __init__(self, address: str, tls: Path | None = None, patience: float = 60) -> None:
        self._members, self.patience = Members(address, tls, patience), patience
        self._owner = secrets.token_hex(8)
        self._queued: list[_Task] = []
        self._running: list[_Running] = []
        self._done: list[Done[T]] = []
        self._errors: list[BaseException] = []
        self._excluded: set[str] = set()
        self._news = threading.Event()
        self._empty_since: float | None = None
        self._loads_apart: bool | None = None
        """Settled by the first task at the latest, since a load's place changes the figures."""
        try:
            self._members.refresh(strict=True)
            while not self._members.having("target"):
                self._check_patience()
                time.sleep(_POLL_SECONDS)
                self._members.refresh(strict=True)
        except BaseException:
            self.close()
            raise

    def names(self) -> list[str]:
        self._update()
        return [member.name for member in self._usable("target")]

    def idle(self) -> list[str]:
        self._update()
        return self._idle()

    def settle_loads(self) -> bool:
        self._loads_apart = self._needs_load_node()
        return self._loads_apart

    def submit(self, key: int, task: Callable[[Site], T], node: str | None = None) -> None:
        try:
            pickled = cloudpickle.dumps(task)
        except (pickle.PicklingError, TypeError) as error:
            raise BadInput(
                f"The task cannot be sent to a node: {error}.",
                "Open files, locks and connections inside the function, not outside it.",
            ) from error
        self._queued.append(_Task(key, pickled, node))
        self._dispatch()

    def wait(self, timeout: float | None = None) -> list[Done[T]]:
        """It also returns, with nothing, when there is a new node to give work to."""
        deadline = time.monotonic() + (inf if timeout is None else timeout)
        idle = len(self._idle())
        while not self._done:
            self._news.clear()
            self._update()
            if self._done:
                break
            if self._errors:
                raise self._errors.pop(0)
            self._check_patience()
            left, now_idle = deadline - time.monotonic(), len(self._idle())
            if left <= 0 or now_idle > idle or (now_idle and not (self._running or self._queued)):
                break
            self._news.wait(min(left, _POLL_SECONDS))
        done, self._done = self._done, []
        return done

    def arrived(self) -> list[Done[T]]:
        self._collect()
        done, self._done = self._done, []
        return done

    def exclude(self, node: str) -> None:
        self._excluded.add(node)

    def close(self) -> None:
        self._members.close()

    def _update(self) -> None:
        self._collect()
        if not self._done:  # what has finished is handed over even if the scheduler has gone
            self._members.refresh()
        for run in list(self._running):
            lost = [m for m in (run.target, run.load) if m and m.address not in self._members.alive]
            if lost and not run.future.done():
                run.future.cancel()
                self._running.remove(run)
                self._again(run, f"node {lost[0].name} was lost")
        self._dispatch()

    def _collect(self) -> None:
        for run in [run for run in self._running if run.future.done()]:
            try:
                # A result stays on its node until it is fetched, and that node may die first.
                result = run.future.result(timeout=_FETCH_SECONDS)
            except (KilledWorker, OSError, CancelledError):
                run.future.cancel()
                result = f"node {run.target.name} was lost"
            self._running.remove(run)  # only now, so that Ctrl-C during the fetch loses nothing
            if isinstance(result, str):
                if run.load:
                    self._members.alive.pop(run.load.address, None)  # until it answers again
                self._again(run, result)
            elif isinstance(answer := pickle.loads(result), BaseException):
                self._errors.append(answer)
            else:
                self._done.append(Done(run.task.key, answer[0], run.target.name, answer[1]))

    def _again(self, run: _Running, why: str) -> None:
        task = run.task
        if task.attempts < MOST_ATTEMPTS:
            task.wanted, task.last_node = None, run.target.name
            self._queued.insert(0, task)
        else:
            self._errors.append(TaskLost(task.key, run.target.name, task.attempts, why))

    def _dispatch(self) -> None:
        if self._members.client.status != "running":
            return  # the next refresh says so
        alive = {member.name for member in self._usable("target")}
        for task in list(self._queued):
            targets, loads = self._free("target"), self._free("load")
            if task.wanted in alive:
                targets = [member for member in targets if member.name == task.wanted]
            apart = self._needs_load_node()
            if not targets or (apart and not loads):
                continue
            self._loads_apart = apart
            target = min(targets, key=lambda member: member.name == task.last_node)
            load = None
            if apart:  # the same pairs as far as possible, as a node's speed includes its load's
                every = self._members.having("load")
                usual = every[self._members.having("target").index(target) % len(every)]
                load = usual if usual in loads else loads[0]
            self._queued.remove(task)
            self._start(task, target, load)

    def _start(self, task: _Task, target: Member, load: Member | None) -> None:
        task.attempts += 1
        name = f"enclavelab-{secrets.token_hex(8)}"
        placement = Placement(target.name, host_of(target.address), load.name if load else None)
        future = self._members.client.submit(
            run_task,
            *(name.encode(), self._owner, placement, load and load.address, task.pickled),
            key=name,
            workers=[target.address],
            pure=False,
        )
        future.add_done_callback(lambda _: self._news.set())
        self._running.append(_Running(task, target, load, future))

    def _usable(self, role: str) -> list[Member]:
        return [m for m in self._members.having(role) if m.name not in self._excluded]

    def _free(self, role: str) -> list[Member]:
        busy = {member for run in self._running for member in (run.target, run.load)}
        return [member for member in self._usable(role) if member not in busy]

    def _idle(self) -> list[str]:
        names = [member.name for member in self._free("target")]
        return names[: len(self._free("load"))] if self._needs_load_node() else names

    def _needs_load_node(self) -> bool:
        if self._loads_apart is None:
            return bool(self._members.having("load"))
        return self._loads_apart

    def _check_patience(self) -> None:
        roles = ["target", "load"] if self._needs_load_node() else ["target"]
        lacking = next((role for role in roles if not self._usable(role)), None)
        if lacking is None:
            self._empty_since = None
            return
        self._empty_since = self._empty_since or time.monotonic()
        if time.monotonic() - self._empty_since > self.patience:
            address = self._members.address
            raise EnclavelabError(
                f"The cluster has had no {lacking} node for {format_seconds(self.patience)}.",
                f"Start one with 'enclavelab node --role {lacking} {address}', and run this again.",
            )
