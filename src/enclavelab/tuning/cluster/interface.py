"""What a set of nodes provides, and this machine as the only node."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Job, Launch

T = TypeVar("T")

ROLES = ("scheduler", "target", "load")
NAME = "local"


class Site:
    """The nodes that one task has for itself. This one is the machine that it runs on."""

    def adapt(self, job: Job, launch: Launch) -> tuple[Job, Launch]:
        """The job and its launch as they must be to run here."""
        return job, launch


@dataclass(frozen=True)
class Done(Generic[T]):
    key: int
    value: T
    node: str
    """The target node that ran it."""
    seconds: float


class Nodes(ABC, Generic[T]):
    """Leaving its `with` block ends whatever still runs."""

    @abstractmethod
    def names(self) -> list[str]:
        """The target nodes that are alive."""

    @abstractmethod
    def idle(self) -> list[str]:
        """The target nodes that could all start a task now."""

    @abstractmethod
    def submit(self, key: int, task: Callable[[Site], T], node: str | None = None) -> None:
        """Run it on an idle node, on `node` while that lives. A dead node's task runs elsewhere."""

    @abstractmethod
    def wait(self, timeout: float | None = None) -> list[Done[T]]:
        """The tasks that have ended, as soon as there is one. A task's exception is raised here."""

    def run(self, key: int, task: Callable[[Site], T], node: str | None = None) -> Done[T]:
        """Submit it and wait for it, while no other task runs."""
        self.submit(key, task, node)
        while not (ended := self.wait()):
            pass
        return ended[0]

    def arrived(self) -> list[Done[T]]:
        """The tasks that have ended already. It starts nothing, and raises no task's exception."""
        return []

    def settle_loads(self) -> bool:
        """Whether loads run on nodes of their own. The answer holds for every later task."""
        return False

    def exclude(self, node: str) -> None:
        """Choose this target node for no further task."""

    def close(self) -> None:
        """End the tasks that still run."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class TaskLost(JobFailed):
    """Raised by `Nodes.wait` once a task has had its attempts. The other tasks go on."""

    def __init__(self, key: int, node: str, attempts: int, why: str) -> None:
        super().__init__(
            f"A run was lost {attempts} times, the last because {why}.",
            "If the job uses up a node's memory, narrow its parameters.",
        )
        self.key, self.node = key, node


class LocalNode(Nodes[T]):
    """A task runs in the caller's thread while it waits, so nothing disturbs a measurement."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[int, Callable[[Site], T]]] = deque()

    def names(self) -> list[str]:
        return [NAME]

    def idle(self) -> list[str]:
        return [] if self._waiting else [NAME]

    def submit(self, key: int, task: Callable[[Site], T], node: str | None = None) -> None:
        self._waiting.append((key, task))

    def wait(self, timeout: float | None = None) -> list[Done[T]]:
        if not self._waiting:
            return []
        key, task = self._waiting.popleft()
        began = time.monotonic()
        value = task(Site())
        return [Done(key, value, NAME, time.monotonic() - began)]
