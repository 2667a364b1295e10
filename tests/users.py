"""Running the command line as an ordinary user, from tests that root runs."""

import os
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest

import enclavelab

NOBODY = 65534
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []}


@dataclass(frozen=True)
class User:
    python: str
    options: dict

    def enclavelab(self, *arguments: object, cwd: Path) -> subprocess.CompletedProcess[str]:
        command = [self.python, "-m", "enclavelab", *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True, **self.options)


CURRENT = User(sys.executable, {})


def _may(flag: str, path: Path | str) -> bool:
    return subprocess.run(["test", flag, path], cwd="/", **AS_NOBODY).returncode == 0


def python_for_nobody() -> str | None:
    same_version = f"/usr/bin/python3.{sys.version_info.minor}"
    return next((path for path in (sys.executable, same_version) if _may("-x", path)), None)


def nobody(folder: Path) -> User:
    """What that user cannot read of this installation is copied to `folder`."""
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")

    def readable(path: Path) -> str:
        return str(path if _may("-r", path) else shutil.copytree(path, folder / path.name))

    python = python_for_nobody()
    if python is None:
        pytest.skip("an ordinary user can run no Python of this version")
    libraries = [Path(enclavelab.__file__).parents[1], Path(sysconfig.get_path("purelib"))]
    environment = {
        "PATH": "/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "PYTHONPATH": os.pathsep.join(map(readable, libraries)),
    }
    return User(python, AS_NOBODY | {"env": environment})
