"""From what the user typed to workloads, sizes and forms."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from enclavelab.core.discovery import modules_with
from enclavelab.core.errors import BadInput, nearest, suggest
from enclavelab.jobs import read_job
from enclavelab.jobs.server import require_load
from enclavelab.research.suite.workload import (
    ALL_FORMS,
    Case,
    CaseRequest,
    Form,
    Unavailable,
    Workload,
)


@cache
def all_workloads() -> dict[str, Workload]:
    files = modules_with(f"{__package__}.workloads", "WORKLOADS").values()
    return dict(sorted((each.name, each) for file in files for each in file.WORKLOADS))


def select(names: Sequence[str] = ()) -> list[Workload]:
    """The workloads that names, groups, globs, job files and folders mean. No name means all."""
    chosen: dict[str, Workload] = {}
    files: set[Path] = set()
    for name in names or ["*"]:
        if matches := _matching(name):
            chosen |= {each.name: each for each in matches}
            continue
        for path in _job_files(name):
            if path.resolve() not in files:
                files.add(path.resolve())
                own = _own_workload(path)
                chosen[own.name] = own
    return list(chosen.values())


def choose_forms(given: Sequence[str], ported: bool, calling: str | None) -> list[Form]:
    """The forms that --form, --ported and --calling ask for, if any."""
    for form in given:
        if form not in ALL_FORMS:
            raise BadInput(f"There is no form '{form}'.", suggest(form, ALL_FORMS))
    only_ported = ported or (given and "whole" not in given)
    if only_ported and calling not in (None, "exit", "switchless"):
        raise BadInput(
            f"A ported workload has no {calling} calls.",
            "Use --calling exit or --calling switchless, or run the whole program.",
        )
    if only_ported and not ported and calling == "switchless" and "switchless" not in given:
        raise BadInput("--form ported makes no switchless calls.", "Use --form switchless.")
    implied = ["switchless" if calling == "switchless" else "ported"] if ported else []
    return [form for form in ALL_FORMS if form in (*given, *implied)]


def _matching(name: str) -> list[Workload]:
    patterns = (name, f"{name.rstrip('/')}/*")
    return [
        each
        for each in all_workloads().values()
        if any(fnmatchcase(each.name, pattern) for pattern in patterns)
    ]


def _job_files(name: str) -> list[Path]:
    if os.path.isdir(name):
        if files := sorted(Path(name).glob("*.toml")):
            return files
        raise BadInput(f"The folder {name} has no job files.", "Their names must end in .toml.")
    if name.lower().endswith(".toml") or os.path.isfile(name):
        return [Path(name)]
    raise BadInput(f"There is no workload '{name}'.", _nearest(name))


def _nearest(name: str) -> str:
    known = list(all_workloads())
    groups = [each.partition("/")[0] for each in known]
    short = nearest(name, [*groups, *(each.partition("/")[2] for each in known)])
    if "/" in name or not short:
        matches = [match] if (match := nearest(name, known)) else []
    else:
        matches = [short] if short in groups else [e for e in known if e.endswith(f"/{short}")]
    if not matches:
        return "See 'enclavelab bench --list', or give the path of a job file."
    return f"Did you mean {' or '.join(map(repr, matches))}?"


def _own_workload(path: Path) -> Workload:
    job = read_job(path)
    if job.target.port is not None:
        require_load(job)
    elif job.target.stdin is None:
        target = job.target.model_copy(update={"stdin": os.devnull})
        job = job.model_copy(update={"target": target})

    def cases(_: CaseRequest) -> Iterator[Case]:
        try:
            job.executable()
        except BadInput as error:
            raise Unavailable(error.cause) from None
        yield Case(job)

    return Workload(str(path), "your own job", cases, own=True)
