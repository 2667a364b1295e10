"""Real services, each from its job file to its load under Gramine, with the manifest unedited.

A service is a folder beside this file. It is copied, with @PORT@ and @HERE@ filled in, and holds:

    job.toml       the job
    setup.sh       if needed, run once in the copy. With status 77 the service is skipped
    beside.toml    if needed, a job whose server runs natively all the while
    observed.toml  `needs`: programs, each with its Debian package
                   `serves`: whether the job succeeded under gramine-direct 1.9
                   `verdict`: what `check` must say
                   `applied`: words that the notes of `configure` must have
                   `unseen`: a command that must also succeed there, and that no recording has seen
                   `optional`: true if CI does not install what it needs
"""

import json
import os
import re
import shutil
import subprocess
import tomllib
from contextlib import nullcontext
from pathlib import Path

import pytest

from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Launch, read_job, run_job, serve
from enclavelab.results.configuration import Configuration
from support import enclavelab, find_free_port, need
from under_gramine import follow, needs_gramine

HERE = Path(__file__).parent
SERVICES = sorted(path.parent.name for path in HERE.glob("*/observed.toml"))
PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


@pytest.fixture(params=SERVICES)
def service(request, public_path, monkeypatch):
    """The copy's job file, and what was observed."""
    monkeypatch.setenv("PATH", PATH)
    source, folder = HERE / request.param, public_path / request.param
    needs = tomllib.loads((source / "observed.toml").read_text())
    for program, package in needs["needs"].items():
        if needs.get("optional") and not shutil.which(program):
            pytest.skip(f"{program} is missing: install {package}")
        need(program, package)
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__"))
    port = str(find_free_port()).encode()
    for path in filter(Path.is_file, folder.rglob("*")):
        filled = path.read_bytes().replace(b"@PORT@", port).replace(b"@HERE@", bytes(folder))
        path.write_bytes(filled)
    if (folder / "setup.sh").exists():
        done = subprocess.run(["sh", "-e", "setup.sh"], cwd=folder, capture_output=True, text=True)
        if done.returncode == 77:
            pytest.skip(done.stdout)
        assert done.returncode == 0, done.stdout + done.stderr
    beside = folder / "beside.toml"
    with serve(read_job(beside)) if beside.exists() else nullcontext():
        yield folder / "job.toml", tomllib.loads((folder / "observed.toml").read_text())


def configured(job_file: Path, on: str) -> Configuration:
    out = job_file.parent.with_name(on)
    done = enclavelab("configure", "gramine", job_file, "-o", out, "--on", on, "--json", "-")
    assert done.stdout, done.stderr
    return Configuration.model_validate_json(done.stdout)


@needs_gramine
def test_gramine_does_what_was_observed(service):
    job_file, observed = service
    job, configuration = read_job(job_file), configured(job_file, "gramine-direct")
    follow(configuration, slice(-1))
    command, cwd = configuration.next_commands[-1], Path(configuration.directory)
    launch = Launch(command=command, cwd=cwd, output="capture")
    if not observed["serves"]:
        with pytest.raises(JobFailed):
            run_job(job, launch)
        return
    try:
        if job.target.port is None:
            run_job(job, launch)
            return
        with serve(job, launch) as server:
            server.prepare()
            server.run_load()
            if unseen := observed.get("unseen"):
                subprocess.run(unseen, cwd=job_file.parent, check=True, timeout=60)
    except JobFailed as error:
        pytest.fail(f"{error}\n{error.output}")


@pytest.mark.skipif(not shutil.which("gramine-sgx-sign"), reason="gramine-sgx-sign is not on PATH")
def test_it_signs(service, tmp_path):
    configuration = configured(service[0], "gramine-sgx")
    follow(configuration, slice(-1), env=os.environ | {"XDG_CONFIG_HOME": str(tmp_path)})
    assert Path(configuration.directory, "app.sig").stat().st_size == 1808  # a SIGSTRUCT


def test_configure_says_what_it_applied(service):
    job_file, observed = service
    notes = [n for n in configured(job_file, "gramine-direct").notes if re.match("For [^:,]+: ", n)]
    assert [words for words in observed["applied"] if words not in " ".join(notes)] == []
    assert bool(notes) == bool(observed["applied"]), notes


def test_check_agrees_without_gramine(service):
    job_file, observed = service
    path = ":".join(f for f in PATH.split(":") if not shutil.which("gramine-direct", path=f))
    done = enclavelab("check", job_file, "--json", "-", env=os.environ | {"PATH": path})
    assert done.stdout, done.stderr
    result = json.loads(done.stdout)
    assert result["verdict"] == observed["verdict"], result["findings"]
    assert (result["verdict"] == "runs") == observed["serves"]
