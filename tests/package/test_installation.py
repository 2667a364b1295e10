"""What messages say about the installation. `make check-package` runs their commands."""

import shlex
import sys
from importlib import metadata

import pytest

from enclavelab.cli.app import run
from enclavelab.core.errors import BadInput
from enclavelab.core.installation import require_extra
from enclavelab.platforms.resolve import read_overrides
from support import ROOT

METADATA = """Name: enclavelab
Requires-Dist: numpy>=1
Requires-Dist: altair>=5; extra == "report"
Requires-Dist: markupsafe>=2; extra == "report"
Requires-Dist: dask>=2; extra == "cluster"
"""
PYTHON = "/my tools/bin/python"
LIBRARIES = ["altair>=5", "markupsafe>=2"]


@pytest.mark.parametrize(
    ("installer", "by_pipx", "command"),
    [
        ("pip", False, [PYTHON, "-m", "pip", "install", "enclavelab[report]"]),
        ("uv", False, ["uv", "pip", "install", "--python", PYTHON, *LIBRARIES]),
        ("pip", True, ["pipx", "inject", "--force", "enclavelab-2", *LIBRARIES]),
        ("uv", True, ["pipx", "inject", "--force", "enclavelab-2", *LIBRARIES]),
    ],
)
def test_a_missing_extra_is_added_by_the_same_installer(
    installer, by_pipx, command, tmp_path, monkeypatch
):
    folder = tmp_path / "enclavelab-2"
    folder.mkdir()
    (folder / "METADATA").write_text(METADATA)
    (folder / "INSTALLER").write_text(f"{installer}\n")
    if by_pipx:
        (folder / "pipx_metadata.json").touch()
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.Distribution.at(folder))
    monkeypatch.setattr(sys, "prefix", str(folder))
    monkeypatch.setattr(sys, "executable", PYTHON)
    with pytest.raises(BadInput, match="needs no_such_module") as error:
        require_extra("report", "A report", "json", "no_such_module")
    assert shlex.split(error.value.fix) == ["Run:", *command]


def test_a_fix_gives_the_whole_path_of_a_page():
    with pytest.raises(BadInput) as error:
        read_overrides(["zzzzzz=1"])
    assert str(ROOT.resolve() / "docs/reference/settings.md") in error.value.fix


def test_a_python_built_for_an_old_glibc_runs_a_job(monkeypatch, capsys):
    for name in ("memfd_create", "pidfd_open", "copy_file_range"):
        monkeypatch.delattr(f"os.{name}", raising=False)
    assert run(["predict", "--", "true"]) == 0
    assert "predicted" in capsys.readouterr().out
