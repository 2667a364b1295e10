"""The blocks that install need a package index, so `make check-package` runs those."""

import re
import subprocess
from pathlib import Path

import enclavelab
from installing import BUILD, FROM_SOURCE, FROM_WHEEL


def test_the_page(run_page, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    elsewhere = dict.fromkeys([*FROM_WHEEL.values(), *FROM_SOURCE, BUILD], "true")
    # The reader types it in a shell of their own.
    in_bash = {"enclavelab --install-completion": "bash -c 'enclavelab --install-completion; exit'"}
    printed = run_page("install", swaps=elsewhere | in_bash)
    assert "emulator" in printed
    folder = re.search(r"^Manual .*\n +(.+)", printed, re.MULTILINE)[1]
    assert (Path(folder) / "docs/install.md").is_file()
    tab = ["bash", "-c", ". ~/.bashrc; complete -p enclavelab"]
    assert subprocess.run(tab, capture_output=True).returncode == 0


def test_the_files_are_named_for_this_version():
    for block in (*FROM_WHEEL.values(), FROM_SOURCE[1]):
        assert f"/enclavelab-{enclavelab.__version__}" in block
