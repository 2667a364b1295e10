"""`simulate`: one workload, on the designs and the numbers of workers that were asked for."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.files import check_writable
from enclavelab.core.overwriting import check_replaceable
from enclavelab.jobs.launch import Progress, no_progress
from enclavelab.platforms.quantities import Value
from enclavelab.profiles import open_profile
from enclavelab.research.chip.cases import ChipCase, ChipSetup, ChipWorkload
from enclavelab.research.chip.caveats import (
    ahead_of_baseline,
    assumed_code,
    untimed_queues,
    unused_settings,
)
from enclavelab.research.chip.running import MOST_TRACED, run_cases, workers_placed
from enclavelab.research.chip.settings import known_name, read_setting
from enclavelab.results.simulation import Simulation

WORKLOAD_NAMES = ("server", "database")
BOUNDARIES = ("sgx", "sev")


def simulate(
    workload: str | None = None,
    *,
    profile: Path | str | None = None,
    boundary: str = "sgx",
    designs: Sequence[str] = (),
    workers: Sequence[int | str] = (),
    chip: Path | str | None = None,
    cores: int | None = None,
    overrides: Iterable[str] | Mapping[str, Value] = (),
    sweep: Mapping[str, Sequence[Value]] | None = None,
    platform: Path | str | None = None,
    seed: int = 0,
    trace: Path | str | None = None,
    progress: Progress = no_progress,
) -> Simulation:
    """Run every combination of `designs`, `workers` and `sweep`, on all processors.

    The workload is `server`, `database` or a `profile`. Without `designs` all are run, and without
    `workers` 4, 8 and so on up to the chip's cores. `chip` is a file of settings, and `overrides`
    (a mapping, or a list of 'NAME=VALUE') come over it. `platform` gives the cost of a transition.
    """
    setup = ChipSetup.read(chip, cores, overrides, platform, seed)
    chosen, gaps = _workload(workload, boundary, profile)
    swept = _swept(sweep or {})
    counts = list(dict.fromkeys(map(_worker_count, workers)))
    cases = setup.cases(chosen, designs, counts, swept)
    if designs and counts:
        _check_room(cases)
    if trace is not None:
        _check_trace(trace, len(cases), profile, chip, platform)
    results = run_cases(cases, progress, trace)
    unused = unused_settings([*setup.given, *swept], cases)
    notes = [*untimed_queues(results), *assumed_code(cases), *gaps, *unused]
    notes += ahead_of_baseline(results)
    return setup.document(results, chosen.profile, notes)


def _workload(
    name: str | None, boundary: str, profile: Path | str | None
) -> tuple[ChipWorkload, list[str]]:
    """With notes on what its recording lacks."""
    if boundary not in BOUNDARIES:
        raise BadInput(f"There is no boundary {boundary!r}.", suggest(boundary, BOUNDARIES))
    if profile is None:
        if name is not None and name not in WORKLOAD_NAMES:
            raise BadInput(f"There is no workload {name!r}.", suggest(name, WORKLOAD_NAMES))
        return ChipWorkload(name or WORKLOAD_NAMES[0], boundary), []
    if name is not None:
        raise BadInput("--profile and --workload both name the workload.", "Leave out one.")
    recorded = open_profile(profile)
    operations = recorded.run.load.operations if recorded.run.load else None
    gaps = [f"In the recording, {note}" for note in recorded.gap_notes()]
    return ChipWorkload("profile", boundary, os.fspath(profile), operations), gaps


def _worker_count(given: int | str) -> int:
    text = str(given)
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise BadInput(f"workers cannot be {text!r:.60}.", "Give whole numbers, such as 4,8,16.")
    return int(text)


def _swept(sweep: Mapping[str, Sequence[Value]]) -> dict[str, list[int | float]]:
    for name in ("workers", "design"):
        if name in sweep:
            raise BadInput(f"{name} has an option of its own.", f"Give the list to --{name}.")
    named = {known_name(name): values for name, values in sweep.items()}
    if len(named) < len(sweep) or not all(named.values()):
        raise BadInput("A swept setting needs exactly one list of values.", "Write NAME=1,2,4.")
    return {
        name: list(dict.fromkeys(read_setting(name, value) for value in values))
        for name, values in named.items()
    }


def _check_room(cases: Iterable[ChipCase]) -> None:
    """Where the user named both the design and its workers, fewer may not run in their place."""
    for case in cases:
        if (most := workers_placed(case)) < case.workers:
            raise BadInput(
                f"workers is {case.workers}, but {case.design} has room for {most} on "
                f"{case.values['cores']} cores: its responders need the others.",
                f"Give --workers {most} or fewer, or more --cores.",
            )


def _check_trace(trace: Path | str, cases: int, *inputs: Path | str | None) -> None:
    if cases > MOST_TRACED:
        raise BadInput(
            f"--trace holds at most {MOST_TRACED} cases, and these options give {cases}.",
            "Choose some, such as --design ex-l --workers 64.",
        )
    if os.fspath(trace) == "-":
        raise BadInput("--trace cannot be standard output.", "Name a file.")
    if any(path and os.path.realpath(path) == os.path.realpath(trace) for path in inputs):
        raise BadInput(f"--trace would overwrite {trace}.", "Name another file.")
    check_writable(trace)
    check_replaceable("--trace", trace)
