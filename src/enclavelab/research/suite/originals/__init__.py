"""The published programs that our kernels stand for. A file with an `ORIGINAL` adds one.

An original runs over its rewrite's sweep. The sizes low, medium and high allow for its own layout
in memory, so its input differs from the rewrite's, whereas the paper's sizes give both the same
input. The seed chooses the input of OpenSSL and LIBSVM only. For a server's workload, the original
is the load, since the server is the same either way.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from enclavelab.core.discovery import modules_with
from enclavelab.core.errors import BadInput, suggest
from enclavelab.research.suite.originals.original import Original
from enclavelab.research.suite.originals.versions import stated, unknown
from enclavelab.research.suite.workload import (
    ALL_PROGRAMS,
    Case,
    CaseRequest,
    Program,
    Unavailable,
    Workload,
    installed,
)

__all__ = ["as_program", "choose_program", "installed_original", "only_original", "original_of"]

_AB = "ab"
"""The load of some workloads. They have no rewrite, and are skipped without it."""


def choose_program(given: str | None) -> Program | None:
    for program in (None, *ALL_PROGRAMS):
        if program == given:
            return program
    raise BadInput(f"There is no program '{given}'.", suggest(str(given), ALL_PROGRAMS))


def original_of(workload: Workload) -> Original | None:
    return None if workload.own else _originals().get(workload.name)


def installed_original(workload: Workload) -> str | None:
    """Its name and version."""
    original = original_of(workload)
    path = original and original.find(original.command)
    return _named(original, path, _stamp(path)) if original and path else None


def only_original(workload: Workload) -> str | None:
    """The name of the program that a workload with no rewrite runs."""
    if _AB not in workload.programs:
        return None
    path = installed(_AB)
    return _ab(path, _stamp(path)) if path else "ApacheBench"


def as_program(workload: Workload, program: Program | None, ported: bool = False) -> Workload:
    """The workload as it is to run. Raises Unavailable if that is an original that is lacking.

    With no `program`, that is the original if it is installed, unless a form is `ported`: only
    the kernel has a port, and forms are compared with each other.
    """
    if workload.own:
        return workload
    original = original_of(workload)
    path = original and original.find(original.command)
    if original and path and (program == "original" or not (program or ported)):
        path = os.path.abspath(path)
        cases = partial(_original_cases, workload, original, path)
        return replace(workload, cases=cases, programs=(*workload.programs, path))
    if program == "original" and not only_original(workload):
        if original:
            raise Unavailable(f"{original.name}'s {original.command} is not installed")
        raise Unavailable("there is only our rewrite of it")
    return replace(workload, cases=partial(_usual_cases, workload))


@cache
def _originals() -> dict[str, Original]:
    found = [file.ORIGINAL for file in modules_with(__name__, "ORIGINAL").values()]
    return {name: original for original in found for name in original.workloads}


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_ino, status.st_mtime_ns


@cache
def _named(original: Original, path: str, _: object) -> str:
    return f"{original.name} {original.version(path) or unknown(path)}"


def _original_cases(
    workload: Workload, original: Original, path: str, request: CaseRequest
) -> Iterator[Case]:
    if request.form != "whole":
        raise Unavailable(f"{original.name} itself has no {request.form} form")
    name = _named(original, path, _stamp(path))
    for case in workload.cases(request):
        yield replace(original.case(path, case, request), original=name)


def _usual_cases(workload: Workload, request: CaseRequest) -> Iterator[Case]:
    for case in workload.cases(request):
        load = case.job.load.command[0] if case.job.load else ""
        is_ab = os.path.basename(load) == _AB
        yield replace(case, original=_ab(load, _stamp(load))) if is_ab else case


@cache
def _ab(path: str, _: object) -> str:
    version = stated(r"ApacheBench, Version (\S+)", path, "-V")
    return f"ApacheBench {version or unknown(path)}"
