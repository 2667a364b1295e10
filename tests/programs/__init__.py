"""Small, awkward targets. Tests get them from the `program` fixture.

A C or C++ program holds several cases (see cases.h), and its first argument picks one.
"""

import os
import re
import subprocess
from pathlib import Path

from support import need

SOURCES = Path(__file__).parent
FAILED_CHECK = 99
"""The exit status of a case whose own check failed."""


def source(name: str) -> Path:
    (path,) = SOURCES.glob(f"{name}.*")
    return path


def cases(*names: str) -> list[tuple[str, str]]:
    """Every case of these programs, each with its program's name."""
    return [
        (name, case)
        for name in names
        for case in re.findall(r"^CASE\((\w+)\)", source(name).read_text(), re.MULTILINE)
    ]


def build(name: str, folder: Path, *, static: bool = False) -> Path:
    """Compile a program into `folder`, unless it is there. Go programs are always static."""
    path, output = source(name), folder / (f"{name}-static" if static else name)
    if not output.exists():
        if path.suffix == ".go":
            compiler = [need("go", "golang-go"), "build"]
        else:
            tool = "gcc" if path.suffix == ".c" else "g++"
            compiler = [need(tool, tool), "-O1", "-Wall", "-pthread", "-D_GNU_SOURCE"]
            compiler += ["-static"] * static + ["-shared", "-fPIC"] * name.startswith("lib")
            compiler += ["-fopenmp"] * ("<omp.h>" in path.read_text())
        environment = os.environ | {"CGO_ENABLED": "0"}
        subprocess.run([*compiler, "-o", output, path], check=True, env=environment)
        output.chmod(0o755)
    return output
