"""Of a Python's folders, a manifest trusts what the program may come to import."""

import subprocess

import pytest

import under_gramine
from enclavelab.jobs import Job, run_job
from enclavelab.runtimes.gramine.writing.python_packages import unused_folders
from enclavelab.runtimes.gramine.writing.usage import Use
from support import need

SITE = {
    "web/__init__.py": "",
    "web/late.py": "import helper",
    "web.libs/libweb.so": "",
    "Web_App-1.dist-info/RECORD": "web/__init__.py,,\nweb.libs/libweb.so,,\n../../../bin/web,,\n",
    "Web_App-1.dist-info/METADATA": "Requires-Dist: The.Helper>=1\nRequires-Dist: absent\n"
    'Requires-Dist: big; extra == "all"\n',
    "helper/__init__.py": "print('helped')",
    "the_helper.egg-info/top_level.txt": "helper\n",
    "the_helper.egg-info/PKG-INFO": "Requires-Dist: web-app\n",
    "big/__init__.py": "",
    "big-2.dist-info/RECORD": "big/__init__.py,,\nbig.pth,,\n",
    "big-2.dist-info/METADATA": "",
    "big.pth": "",
    "copied/__init__.py": "",
    "single.py": "",
}


def installed(site):
    for name, text in SITE.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    return site


@pytest.mark.parametrize(
    ("read", "left_out"),
    [
        (
            ["web/__init__.py", "big-2.dist-info/METADATA", "big.pth"],
            {"big", "big-2.dist-info", "copied", "test"},
        ),
        (["helper/__init__.py", "big/__init__.py", "copied/__init__.py", "../test/a.py"], set()),
    ],
)
def test_what_was_neither_imported_nor_required_is_left_out(tmp_path, read, left_out):
    site = installed(tmp_path / "site-packages")
    (tmp_path / "test").mkdir()
    uses = {str((site / name).resolve()): Use(opened=True) for name in read}
    uses[str(site / "big")] = Use(directory=True)
    found = unused_folders([str(tmp_path)], uses)
    assert {path.rpartition("/")[2] for path in found} == left_out


def test_a_site_that_python_did_not_look_at_is_left_out_whole(tmp_path):
    site = installed(tmp_path / "site-packages")
    uses = {str(tmp_path / "os.py"): Use(opened=True)}
    assert unused_folders([str(tmp_path)], uses) == {str(site)}


@under_gramine.needs_gramine
def test_gramine_imports_what_the_recording_did_not(public_path):
    python = need("/usr/bin/python3", "python3")
    subprocess.run([python, "-m", "venv", "--without-pip", public_path / "env"], check=True)
    site = installed(next(public_path.glob("env/lib/*/site-packages")))
    late = "import os, web\nif os.path.isdir('/gramine'): import web.late, single, decimal"
    command = [str(public_path / "env/bin/python"), "-Bc", late]
    job = Job(target={"command": command, "cwd": str(public_path), "timeout": 120})
    _, configuration = under_gramine.prepared(job, public_path)
    assert "helped" in run_job(job, under_gramine.launch(public_path)).output
    assert f"{site}/big/" not in configuration.files[0].text
    assert any(f"From {site}, Python can import only" in note for note in configuration.notes)
