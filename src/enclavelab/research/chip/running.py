"""Running cases on all of this machine's processors, and writing their timelines."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from threading import Event
from typing import Any

from enclavelab import _native
from enclavelab.core.errors import BadInput
from enclavelab.core.files import write_text
from enclavelab.core.units import counted
from enclavelab.jobs.launch import Progress, no_progress
from enclavelab.research.chip.cases import ChipCase
from enclavelab.research.chip.outcomes import result_of
from enclavelab.results.simulation import Result

MOST_TRACED = 10

_REPORT_SECONDS = 0.1
_FIXES = {
    "workers": "Give other --workers, or more --cores",
    "profile": "Record the job again",
    "word_bytes": "Set word_bytes to line_bytes or less",
}


def workers_placed(case: ChipCase) -> int:
    """How many of its workers the design has room for. An impossible case is refused."""
    with _explained():
        return _native.chip_workers(case.request())


def run_cases(
    cases: Sequence[ChipCase], progress: Progress = no_progress, trace: Path | str | None = None
) -> list[Result]:
    """A result for each, in order. All are checked before any runs, and equal ones run once."""
    placed = (replace(case, workers=workers_placed(case)) for case in cases)
    requests = [case.request(trace is not None) for case in placed]
    distinct = dict(zip(requests, cases, strict=True))
    shares = dict.fromkeys(distinct, 0.0)
    stop = Event()

    def run(request: str) -> dict[str, Any]:
        def report(share: float) -> None:
            if stop.is_set():
                raise CancelledError
            shares[request] = share

        with _explained():
            outcome: dict[str, Any] = json.loads(_native.simulate_chip(request, report))
        shares[request] = 1.0
        return outcome

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        longest_first = sorted(distinct, key=lambda each: _length(distinct[each]), reverse=True)
        futures = {request: pool.submit(run, request) for request in longest_first}
        waiting = set(futures.values())
        while waiting:
            done, waiting = wait(waiting, _REPORT_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
            progress(f"Simulating {counted(len(futures), 'case')}", fmean(shares.values()))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    ran = [(case, futures[each].result()) for case, each in zip(cases, requests, strict=True)]
    if trace is not None:
        _write_trace(trace, [(case.label, outcome["trace"]) for case, outcome in ran])
    return [result_of(case, outcome) for case, outcome in ran]


def _length(case: ChipCase) -> tuple[object, ...]:
    """Ranks cases by the time they take: a responder doubles the copies, and hops add to each."""
    has_responders = case.design not in ("bl", "ex-b")
    return case.values["cores"], case.workload.name != "database", has_responders, case.workers


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except _native.ChipError as error:
        key, problem = error.args
        cause, _, fix = problem.partition(". ")
        fix = fix or _FIXES.get(key, f"Give another value for {key}")
        raise BadInput(f"{key} {cause.rstrip('.')}.", f"{fix.rstrip('.')}.") from error


def _write_trace(path: Path | str, timelines: Sequence[tuple[str, str]]) -> None:
    """In the trace-event format. Each is a process, named by its label, that starts at zero."""
    events, truncated = [], []
    for process, (label, text) in enumerate(timelines, 1):
        timeline = json.loads(text)
        for event in timeline["traceEvents"]:
            event["pid"] = process
            if event["name"] == "process_name":
                event["args"]["name"] = f"{label} (simulated)"
            events.append(event)
        if timeline["otherData"]["truncated"]:
            truncated.append(label)
    trace = {
        "displayTimeUnit": "ns",
        "otherData": {"basis": "simulated", "truncated": truncated},
        "traceEvents": events,
    }
    write_text(path, json.dumps(trace, separators=(",", ":")) + "\n")
