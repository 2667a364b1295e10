"""Putting Ctrl-C off."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uninterrupted(*, drop: bool = False) -> Iterator[None]:
    """Ctrl-C waits for the end of the block, or with `drop` is ignored, so that no work is lost."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    pressed = []
    signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if pressed and not drop:
        handler(signal.SIGINT, None)
