"""Finding the workloads, and the programs that they need."""

import os
import shutil
from functools import cache
from importlib import import_module
from pathlib import Path

from enclavelab.core.programs import SYSTEM_PATH
from enclavelab.research.suite.workload import Workload


@cache
def all_workloads() -> dict[str, Workload]:
    """Each `WORKLOAD`, and each of `WORKLOADS`, in the files workloads/GROUP/NAME.py."""
    found: list[Workload] = []
    for path in (Path(__file__).parent / "workloads").glob("*/[a-z]*.py"):
        module = import_module(f"{__package__}.workloads.{path.parent.name}.{path.stem}")
        found += [module.WORKLOAD] if hasattr(module, "WORKLOAD") else []
        found += getattr(module, "WORKLOADS", ())
    return {each.name: each for each in sorted(found, key=lambda each: each.name)}


def installed(program: str) -> str | None:
    """The program's path, on the PATH or where servers are kept."""
    folders = [os.environ.get("PATH", os.defpath), SYSTEM_PATH]
    return shutil.which(program, path=os.pathsep.join(folders))
