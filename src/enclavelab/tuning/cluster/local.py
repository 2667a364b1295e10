"""This machine as the only node."""

import time
from collections import deque
from collections.abc import Callable

from enclavelab.tuning.cluster.interface import Done, Nodes, Site, T

NAME = "local"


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
