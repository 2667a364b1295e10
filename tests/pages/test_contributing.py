"""docs/contributing.md. The commands that would run these tests again are only planned."""

import os
import re
import subprocess

import pytest

from manual import DOCS, code_spans
from support import ROOT, need

PAGE = DOCS / "contributing.md"
SPANS = code_spans(PAGE)
PLANNED = {
    "make build": ["build_rust"],
    "make lint": ["ruff check", "mypy", "cargo fmt", "cargo clippy"],
    "make test": ["ruff check", "build_rust", "cargo test", "pytest"],
    "make reference": ["-m reference"],
    "make check-wheel": ["-m build", "check_package.py --quick"],
    "make lock": ["pip freeze", "requirements.lock"],
    "make check-package": ["check_package.py"],
    "make validate": ["-m validation"],
}


def test_the_page_can_be_followed(run_page, tmp_path, monkeypatch):
    (tmp_path / "validation").symlink_to(ROOT / "validation")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:cacheprovider")
    printed = run_page("contributing", swaps={"tests/core/": f"{ROOT}/tests/core/"})
    assert " passed" in printed
    assert "--no-emulator" in printed


@pytest.mark.parametrize("command", sorted({span for span in SPANS if span.startswith("make ")}))
def test_make_would_do_what_the_page_says(command):
    need("make", "make")
    words = [*command.split(), "--dry-run", "--always-make"]
    plan = subprocess.run(words, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert not [step for step in PLANNED[command] if step not in plan]


def test_ci_installs_packages_and_runs_the_tests():
    script = ROOT / ".ci/run"
    assert ".ci/run" in SPANS
    assert os.access(script, os.X_OK)
    assert "apt-get install" in script.read_text()
    assert re.search(r"\bmake test$", script.read_text(), re.M)


def test_every_path_that_it_names_exists():
    paths = [span for span in SPANS if re.fullmatch(r"[\w.-]+/[\w./-]*|\w+\.py", span)]
    folders = [ROOT, ROOT / "src/enclavelab", ROOT / "benchmarks"]
    assert len(paths) > 40
    assert not [path for path in paths if not any((each / path).exists() for each in folders)]


def test_every_crate_is_listed():
    assert {crate.name for crate in (ROOT / "crates").iterdir()} <= set(SPANS)
