"""`check` on what `configure` wrote, whose key, data and start script may not be there."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from enclavelab.check import check
from enclavelab.jobs import Job, read_job
from enclavelab.profiles.job_file import JobFile
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine.data.encrypting import encrypt
from images import glibc, layer, write_layout
from runtimes import use_standins
from under_gramine import HAS_GRAMINE, needs_gramine


@pytest.fixture
def configured(tmp_path):
    """Gives the template. Data that is already there, or a variable, needs the user's key."""

    def make(on=None, has_data=True, **env):
        (tmp_path / "data").mkdir()
        (tmp_path / "conf").write_text("true\n")
        if has_data:
            (tmp_path / "data/log").write_text("old\n")
        configure("gramine", job(tmp_path, **env), directory=tmp_path / "out", on=on)
        return tmp_path / "out/app.manifest.template"

    return make


def job(cwd, **env):
    command = ["sh", "-c", ". ./conf && echo new >> data/log"]
    return Job(target={"command": command, "cwd": str(cwd), "stdin": os.devnull, "env": env})


def as_checked_out(template):
    for path in template.parent.iterdir():
        if path != template:
            path.unlink()


def assert_unconfirmed(result, why):
    assert (result.verdict, result.basis, result.confirmed_by) == ("runs", "emulated", None)
    (note,) = (note for note in result.notes if "not run with gramine-direct" in note)
    assert why in note


def test_another_manifest_that_needs_an_enclaves_key_is_only_tried(
    configured, tmp_path, monkeypatch
):
    if not HAS_GRAMINE:
        (tmp_path / "tools").mkdir()
        use_standins(tmp_path / "tools", monkeypatch, device=False)
    template = configured("gramine-sgx")
    template.write_text(template.read_text().replace('"/gramine/encrypted"', '"/mine"'))
    assert_unconfirmed(check(job(tmp_path), manifest=template), "only an enclave")


@needs_gramine
@pytest.mark.parametrize("on", [None, "gramine-direct", "gramine-sgx"])
@pytest.mark.parametrize("has_data", [True, False])
def test_a_template_is_confirmed_on_the_jobs_own_data(configured, tmp_path, on, has_data):
    template = configured(on, has_data)
    as_checked_out(template)
    result = check(job(tmp_path), manifest=template)
    assert (result.verdict, result.confirmed_by) == ("runs", "gramine-direct")
    assert list(template.parent.iterdir()) == [template]
    assert [path.read_text() for path in (tmp_path / "data").iterdir()] == ["old\n"] * has_data


def test_the_start_scripts_variables_reach_the_program(configured, tmp_path):
    env = {"TENANT": "a 'b'", "PATH": "/opt/tools:/usr/bin:/bin"}
    template = configured(**env)
    as_checked_out(template)
    (tmp_path / "conf").write_text(f'test "$TENANT $PATH" = "{" ".join(env.values())}"\n')
    result = check(job(tmp_path, **env), manifest=template)
    assert (result.verdict, result.disagreed) == ("runs", False)
    assert bool(result.confirmed_by) == HAS_GRAMINE


@pytest.mark.parametrize("env", [{}, {"TENANT": "acme"}])
def test_a_variable_that_came_after_the_manifest_is_named(configured, tmp_path, env):
    template = configured(**env)
    as_checked_out(template)
    (tmp_path / "conf").write_text('test -n "$REGION"\n')
    result = check(job(tmp_path, REGION="north", **env), manifest=template)
    assert (result.verdict, result.disagreed) == ("needs-changes", False)
    assert any("sets REGION and the manifest does not" in note for note in result.notes)


def test_a_system_file_that_came_after_the_manifest_fails_it(configured, tmp_path):
    template = configured(TENANT="acme")
    as_checked_out(template)
    (tmp_path / "conf").write_text("read line < /etc/group\n")
    result = check(job(tmp_path, TENANT="acme"), manifest=template)
    assert (result.verdict, result.disagreed) == ("needs-changes", False)
    assert result.findings[0].evidence[0].name == "/etc/group"


def test_doing_without_a_file_of_its_own_leaves_it_unsure(configured, tmp_path):
    template = configured()
    (tmp_path / "blocklist").write_text("x\n")
    (tmp_path / "conf").write_text("{ read line < blocklist; } 2>&- || true\n")
    result = check(job(tmp_path), manifest=template)
    assert (result.verdict, result.succeeded) == ("unsure", True)
    assert any(f"{tmp_path}/blocklist natively" in each.message for each in result.findings)


def test_an_images_unlisted_file_is_there_but_cannot_be_opened(tmp_path):
    shell, script = Path("/bin/bash"), "! test -e /etc/new || read line < /etc/new"

    def built(name, more):
        files = [layer(glibc(shell) | {"bin/bash": shell} | more)]
        image = write_layout(tmp_path / name, files, Cmd=["/bin/bash", "-c", script])
        return Job(target={"image": image, "stdin": os.devnull})

    configure("gramine", built("old", {}), directory=tmp_path / "out")
    result = check(
        built("new", {"etc/new": b"x\n"}), manifest=tmp_path / "out/app.manifest.template"
    )
    assert (result.verdict, result.findings[0].id) == ("needs-changes", "file-unlisted")


@needs_gramine
def test_a_rendered_one_is_confirmed_only_while_the_copy_is_there(configured, tmp_path):
    template = configured("gramine-direct")
    encrypt(tmp_path / "out/app")
    rendered = template.with_suffix("")
    subprocess.run(["gramine-manifest", template, rendered], check=True, cwd=template.parent)
    result = check(job(tmp_path), manifest=rendered)
    assert (result.verdict, result.confirmed_by) == ("runs", "gramine-direct")
    (copy,) = (tmp_path / "out/app.encrypted").rglob("log")
    shutil.copy(tmp_path / "data/log", copy)
    assert_unconfirmed(check(job(tmp_path), manifest=rendered), "data/log has not been encrypted")
    shutil.rmtree(tmp_path / "out/app.encrypted")
    assert_unconfirmed(check(job(tmp_path), manifest=rendered), "app.encrypted")


def test_a_manifest_from_a_profile_gets_the_variables_of_its_job_file(tmp_path):
    path = tmp_path / "job.toml"
    path.write_text(
        '[target]\ncommand = ["sh", "-c", "test $TENANT$MODE = acmeon"]\n'
        'env = { TENANT = "acme" }\n'
        'stdin = "/dev/null"\n[parameters.mode]\nenv = "MODE"\nchoices = ["on"]\ndefault = "on"\n'
    )
    profile = record(read_job(path), tmp_path / "p")
    configure("gramine", profile, directory=tmp_path / "out")
    assert "export TENANT=acme" in (tmp_path / "out/app.start").read_text()
    assert check(read_job(path), manifest=tmp_path / "out/app.manifest.template").verdict == "runs"
    path.write_text("another job")
    notes = configure("gramine", profile, directory=tmp_path / "other").notes
    assert "set TENANT, MODE, and the program will not get that" in notes[0].replace(
        " and M", ", M"
    )


def test_a_job_file_gives_the_recorded_port_and_builds_nothing(tmp_path):
    path = tmp_path / "job.toml"
    path.write_text(
        '[target]\ncommand = ["true"]\nport = 1\nenv = { ADDRESS = ":{port}", LIB = "{build}" }\n'
        '[build]\ncommand = ["false"]\n'
    )
    assert JobFile.of(read_job(path)).variables(2) == ({"ADDRESS": ":2"}, {})


@needs_gramine
@pytest.mark.parametrize("line", ["libtinfo", 'path = "/gramine/start"'])
def test_a_template_whose_shell_cannot_start_fails(configured, tmp_path, line):
    template = configured(TENANT="acme")
    kept = [each for each in template.read_text().split("\n") if line not in each]
    template.write_text("\n".join(kept))
    assert check(job(tmp_path, TENANT="acme"), manifest=template).verdict == "needs-changes"


@needs_gramine
def test_a_key_of_another_name_is_not_confirmed(configured, tmp_path):
    template = configured()
    template.write_text(template.read_text().replace('key_name = "data"', 'key_name = "dta"'))
    assert_unconfirmed(check(job(tmp_path), manifest=template), "does not provide: dta")
