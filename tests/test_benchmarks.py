"""The benchmarks are too slow to run here, but each must still find what it imports."""

import subprocess
import sys

import pytest

from support import ROOT

FOLDER = ROOT / "benchmarks"


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.py")))
def test_a_benchmark_imports(name):
    """In a process of its own, since some share a name with a module of the tests."""
    command = [sys.executable, "-c", f"import {name}"]
    done = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
