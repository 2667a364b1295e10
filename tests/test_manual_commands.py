"""The README's and the tutorial's commands, as they are written but on a free port."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from enclavelab.jobs import read_job
from enclavelab.results import read_result
from enclavelab.runtimes.gramine.manifest.reading import read_manifest
from manual import DOCS, README, blocks
from support import ROOT, need

PORT = "6390"
TUTORIAL = DOCS / "tutorial.md"


@pytest.fixture
def shell(tmp_path, free_port):
    """Runs a block in an empty folder, with the environment activated, and gives its output."""
    need("redis-server", "redis-server")
    need("redis-benchmark", "redis-tools")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def run(block: str) -> str:
        command = ["sh", "-ec", block.replace(PORT, str(free_port))]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{block}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    return run


def test_the_readme_sets_up_as_ci_does():
    """Running this block would run this test, so make only says what it would do."""
    demo, test = re.findall(r"^make (\w+)", blocks(README, "sh")[0], re.MULTILINE)
    assert (ROOT / ".ci/run").read_text().endswith(f" make {test}\n")
    for target, expected in ((demo, r"enclavelab predict .*examples/orders\.py"), (test, "pytest")):
        plan = subprocess.check_output(["make", "--dry-run", target], cwd=ROOT, text=True)
        assert re.search(expected, plan)


def test_the_readme_runs(shell, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    predictions, others = map(shell, blocks(README, "sh")[1:])
    assert len(re.findall(r"^Slowdown .* predicted", predictions, re.MULTILINE)) == 2
    assert "orders.py" in (tmp_path / "orders.html").read_text()
    assert "(emulated)" in others
    assert "(simulated)" in others


def test_the_tutorial_ends_with_a_tuned_manifest_and_a_report(shell, tmp_path, free_port):
    (job,) = blocks(TUTORIAL, "toml")
    (tmp_path / "redis.toml").write_text(job.replace(PORT, str(free_port)))
    screens = "".join(map(shell, blocks(TUTORIAL, "sh")))
    for promised in ("Verdict   runs in", "Best      exitless", "Secure ", "Latency, p99"):
        assert promised in screens
    assert "Note      thread-slots" in screens
    assert "Breaks" not in screens

    best = read_result(tmp_path / "study.json").best
    tuned = read_job(tmp_path / "redis.tuned/best.toml")
    assert {name: parameter.value for name, parameter in tuned.parameters.items()} == best
    path = tmp_path / "tuned/redis.manifest.template"
    manifest = read_manifest(path)
    assert tomllib.loads(path.read_text())["loader"]["argv"][-2:] == ["--hz", str(best["hz"])]
    assert bool(manifest.rpc_threads) == (best["calling"] == "exitless")
    assert manifest.get("libos.check_invalid_pointers", True) == best["check_pointers"]
    assert "Redis in SGX" in (tmp_path / "redis.html").read_text()
