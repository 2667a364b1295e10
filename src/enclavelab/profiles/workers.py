"""Running replays side by side, and each only once. They release the GIL."""

import os
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar, cast

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each replay holds up to 50 MB of events.
_MOST_AT_ONCE = 4
_PROGRESS_SECONDS = 0.1


class Workers:
    """One pool of threads and one cache. Get it from `working`."""

    def __init__(self) -> None:
        # More threads than cores, so that no core idles while the last of a batch finishes.
        self._pool = ThreadPoolExecutor(min(_MOST_AT_ONCE, len(os.sched_getaffinity(0)) + 2))
        self._stop = threading.Event()
        self._locks: dict[Hashable, threading.Lock] = {}
        self._values: dict[Hashable, Any] = {}

    def check(self, share: float) -> None:
        """The progress callback for a replay: it ends one whose result is no longer wanted."""
        if self._stop.is_set():
            raise CancelledError

    def once(self, key: Hashable, make: Callable[[], Result]) -> Result:
        """Makes each key's value once, however many threads ask for it."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = make()
            return cast(Result, self._values[key])

    def identity(self, thing: object) -> int:
        """For a key. It keeps the thing alive, so that no other gets the same number."""
        self._values["alive", id(thing)] = thing
        return id(thing)

    def start(self, work: Callable[[], Result]) -> Future[Result]:
        """`work` must not wait for other work in the pool."""
        return self._pool.submit(copy_context().run, work)

    def map(
        self, work: Callable[[Item], Result], items: Iterable[Item], tell: Callable[[float], None]
    ) -> list[Result]:
        futures = [self.start(partial(work, item)) for item in items]
        return finish(futures, tell)

    def close(self) -> None:
        self._stop.set()
        self._pool.shutdown(cancel_futures=True)


_current: ContextVar[Workers | None] = ContextVar("workers", default=None)


@contextmanager
def working() -> Iterator[Workers]:
    """Everything inside the outermost such block shares its threads and its replays."""
    if workers := _current.get():
        yield workers
        return
    workers = Workers()
    token = _current.set(workers)
    try:
        yield workers
    finally:
        _current.reset(token)
        workers.close()


def finish(futures: list[Future[Result]], tell: Callable[[float], None]) -> list[Result]:
    """Their results. Meanwhile `tell` is told what share of them is done."""
    for index, future in enumerate(futures):
        while not wait([future], _PROGRESS_SECONDS).done:
            tell(index / len(futures))
        future.result()
    return [future.result() for future in futures]
