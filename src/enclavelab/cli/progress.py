"""A line on standard error that says what is going on. Only a terminal gets it."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


@contextmanager
def progress_display() -> Iterator[Callable[..., None]]:
    """Yield `show(message, fraction=None)`. Each message replaces the one before.

    `show(None)` clears the line until the next message. The job runner does that while a batch
    target has the terminal, so that the target's own output is never drawn over.
    """
    line = _Line()
    try:
        yield line.show
    finally:
        line.clear()


class _Line:
    def __init__(self) -> None:
        self._display: Progress | None = None
        self._message: str | None = None

    def show(self, message: str | None, fraction: float | None = None) -> None:
        if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
            return
        if message != self._message:
            self.clear()
        if message is None:
            return
        if self._display is None:
            self._message, self._display = message, _display(message, fraction is not None)
            self._display.start()
            self._display.console.show_cursor()  # or kill -9 would leave it hidden
        if fraction is not None:
            self._display.update(self._display.task_ids[0], total=1, completed=fraction)

    def clear(self) -> None:
        if self._display:
            self._display.stop()
        self._message = self._display = None


def _display(message: str, with_bar: bool) -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    display = Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        *([BarColumn()] if with_bar else []),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,  # drawing competes with the job for the processor
    )
    display.add_task(message, total=None)
    return display
