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


@dataclass(frozen=True)
class User:
    python: str
    options: dict

    def enclavelab(self, *arguments: object, cwd: Path) -> subprocess.CompletedProcess[str]:
        command = [self.python, "-m", "enclavelab", *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True, **self.options)


CURRENT = User(sys.executable, {})


def nobody(folder: Path) -> User:
    """What that user cannot read of this installation is copied to `folder`."""
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}

    def may(flag: str, path: Path | str) -> bool:
        return subprocess.run(["test", flag, path], cwd="/", **identity).returncode == 0

    def readable(path: Path) -> str:
        return str(path if may("-r", path) else shutil.copytree(path, folder / path.name))

    same_version = f"/usr/bin/python3.{sys.version_info.minor}"
    python = next((path for path in (sys.executable, same_version) if may("-x", path)), None)
    if python is None:
        pytest.skip(f"an ordinary user can run neither {sys.executable} nor {same_version}")
    libraries = [Path(enclavelab.__file__).parents[1], Path(sysconfig.get_path("purelib"))]
    environment = {
        "PATH": "/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "PYTHONPATH": os.pathsep.join(map(readable, libraries)),
    }
    return User(python, identity | {"env": environment})
