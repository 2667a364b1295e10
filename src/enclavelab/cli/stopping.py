"""A service manager or `timeout` stops a long command as Ctrl-C does, keeping what is finished."""

import signal
from types import FrameType


def interrupt_on_sigterm() -> None:
    """Through Ctrl-C's handler of the moment, so that it too waits for an `uninterrupted` block."""

    def interrupt(_: int, frame: FrameType | None) -> None:
        handler = signal.getsignal(signal.SIGINT)
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)

    signal.signal(signal.SIGTERM, interrupt)
