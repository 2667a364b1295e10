"""Checks that run programs. Each has a process group of its own, so that it can be given up."""

import multiprocessing
import os
import signal
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

from enclavelab.core.errors import EnclavelabError
from enclavelab.results.diagnosis import Check, Group


class Found(NamedTuple):
    detail: str
    version: str | None = None
    ok: bool | None = True


class TrialCheck(NamedTuple):
    group: Group
    name: str
    attempt: Callable[[], Found]
    """Raises EnclavelabError with the cause and the fix."""

    def failed(self, cause: str, fix: str) -> Check:
        return Check(group=self.group, name=self.name, ok=False, detail=cause, fix=fix)

    def run(self) -> Check:
        try:
            found = self.attempt()
        except EnclavelabError as error:
            last = error.output.rpartition("\n")[2]
            return self.failed(error.cause + (f" It said: {last}" if last else ""), error.fix)
        except OSError as error:
            return self.failed(f"The check failed: {error}.", "")
        return Check(group=self.group, name=self.name, **found._asdict())


def run_trials(trials: Sequence[TrialCheck], patience: float) -> list[Check]:
    """Run them all at once. Those that take over `patience` seconds are killed, and fail."""
    context = multiprocessing.get_context("fork")
    with ExitStack() as held:
        scratch = held.enter_context(tempfile.TemporaryDirectory(prefix="enclavelab-"))
        answers = []
        for trial in trials:
            reader, writer = context.Pipe(duplex=False)
            answers.append(held.enter_context(reader))
            with writer:
                child = context.Process(target=_answer, args=(trial, writer, scratch))
                child.start()
            held.callback(child.join)
            held.callback(_kill_group, child.pid)
            held.callback(child.kill)  # first, for it may not have made its group yet
        deadline = time.monotonic() + patience
        return [
            _receive(trial, answer, deadline, patience)
            for trial, answer in zip(trials, answers, strict=True)
        ]


def _answer(trial: TrialCheck, writer: Connection, scratch: str) -> None:
    os.setsid()
    tempfile.tempdir = scratch  # which is removed even if this process is killed
    writer.send(trial.run())
    writer.close()


def _receive(trial: TrialCheck, answer: Connection, deadline: float, patience: float) -> Check:
    if not answer.poll(max(deadline - time.monotonic(), 0)):
        return trial.failed(
            f"It gave no answer in {patience:g} s.",
            "Install it again, or on a busy machine raise --timeout.",
        )
    try:
        check: Check = answer.recv()
    except EOFError:
        return trial.failed("The check crashed.", "This is a bug in enclavelab. Please report it.")
    return check


def _kill_group(leader: int | None) -> None:
    if leader:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
