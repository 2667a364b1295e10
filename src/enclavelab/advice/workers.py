"""Running replays side by side. They release the GIL."""

import os
import threading
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each replay holds up to 50 MB of events.
_MOST_AT_ONCE = 4
_PROGRESS_SECONDS = 0.1


class Workers:
    def __init__(self, progress: Callable[..., None]) -> None:
        self._progress = progress
        self._stop = threading.Event()

    def check(self, share: float) -> None:
        """The progress callback for a replay: it ends one whose result is no longer wanted."""
        if self._stop.is_set():
            raise CancelledError

    def map(
        self, message: str, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Result]:
        with ThreadPoolExecutor(min(_MOST_AT_ONCE, len(os.sched_getaffinity(0)))) as pool:
            try:
                futures = [pool.submit(work, item) for item in items]
                for index, future in enumerate(futures):
                    while not wait([future], _PROGRESS_SECONDS).done:
                        self._progress(message, index / len(futures))
                    future.result()
            except BaseException:
                self._stop.set()
                pool.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]


class Once(Generic[Result]):
    """Makes each key's value once, however many threads ask for it."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._values: dict[Hashable, Result] = {}

    def get(self, key: Hashable, make: Callable[[], Result]) -> Result:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = make()
            return self._values[key]
