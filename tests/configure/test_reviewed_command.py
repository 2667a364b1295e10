"""The review notices a manifest that no longer starts the job's command, and only that."""

import json
import os
import shutil
from pathlib import Path

import pytest

from enclavelab.jobs import Job
from enclavelab.predict.reviewing import check
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure

TRUE = os.path.realpath(shutil.which("true"))
UNCHECKED = "Whether it starts the job's command"


def recorded(folder, *command):
    job = Job(target={"command": list(map(str, command)), "cwd": str(folder)})
    return record(job, folder / f"{len(os.listdir(folder))}.profile")


def given(profile, *arguments):
    run = profile.run.model_copy(update={"command": [profile.run.command[0], *arguments]})
    return profile.model_copy(update={"run": run})


def written(profile, folder):
    configure("gramine", profile, directory=folder / "out", on="gramine-direct")
    return folder / "out/app.manifest.template"


def outcome(manifest, *profiles):
    review = check(manifest, profiles)
    found = [each.id for each in review.findings if each.id in ("arguments", "entrypoint")]
    assert review.fails or "entrypoint" not in found
    assert all(each.severity == "warning" for each in review.findings if each.id == "arguments")
    return " ".join([*found, *["unchecked"] * any(UNCHECKED in one for one in review.unchecked)])


def script(path):
    path.write_text("#!/bin/sh -e\n")
    path.chmod(0o755)
    return path


@pytest.fixture(scope="module")
def true(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("true"), TRUE)


def test_any_change_of_the_arguments_is_a_warning(true, tmp_path):
    words = ["-n", "1", "{{ a }} 'b'", ""]
    manifest = written(given(true, *words), tmp_path)
    assert outcome(manifest, given(true, *words)) == ""
    for other in (["-n", "2", *words[2:]], words[:-1], [*words, "-v"], words[::-1], []):
        assert outcome(manifest, given(true, *other)) == "arguments"
    assert outcome(manifest, true, given(true, *words)) == ""
    assert outcome(manifest, recorded(tmp_path, "echo", *words)) == "entrypoint"


def test_a_script_is_compared_as_its_interpreter_gets_it(tmp_path):
    old = recorded(tmp_path, script(tmp_path / "old.sh"), "a")
    manifest = written(old, tmp_path)
    assert outcome(manifest, old) == ""
    assert outcome(manifest, given(old, "b")) == "arguments"
    assert outcome(manifest, recorded(tmp_path, script(tmp_path / "new.sh"), "a")) == "arguments"


def test_what_a_known_programs_fix_adds_is_no_difference(tmp_path):
    java = recorded(tmp_path, shutil.copy(TRUE, tmp_path / "java"), "App")
    manifest = written(java, tmp_path)
    assert '"-Xmx1G", "App"' in manifest.read_text()
    assert outcome(manifest, java) == ""
    manifest.write_text(manifest.read_text().replace("-Xmx1G", "-Xmx3G"))
    assert outcome(manifest, java) == outcome(manifest, given(java, "-Xmx3G", "App")) == ""
    assert outcome(manifest, given(java, "-Xmx2G", "App")) == "arguments"
    assert outcome(manifest, given(java, "Other")) == "arguments"


def test_the_start_script_is_compared_but_for_its_secrets_and_never_quoted(true, tmp_path):
    manifest = written(given(true, "--password", "tulip99", "-n", "old"), tmp_path)
    assert outcome(manifest, given(true, "--password", "crocus77", "-n", "old")) == ""
    for words in (["--password", "crocus77", "-n", "new"], ["-v", "--password=crocus77"], []):
        assert outcome(manifest, given(true, *words)) == "arguments"
        text = check(manifest, [given(true, *words)]).model_dump_json()
        assert "tulip99" not in text
        assert "crocus77" not in text
    (tmp_path / "out/app.start").unlink()
    assert outcome(manifest, true) == "unchecked"


@pytest.mark.parametrize(
    ("entrypoint", "line", "expected"),
    [
        (TRUE, 'loader.argv = ["any name", "in", "--file=in"]', ""),
        (TRUE, 'loader.argv = ["true", "/app/in", "--file=/app/in"]', ""),
        ("/app/copy", 'loader.argv = ["true", "in", "--file=in"]', ""),
        (TRUE, 'loader.argv = ["true", "/app/other", "--file=in"]', "arguments"),
        (TRUE, 'loader.argv = ["true", "in", "--list=/app/in"]', "arguments"),
        (TRUE, "", "arguments"),
        (TRUE, "loader.insecure__use_cmdline_argv = true", ""),
        (TRUE, 'loader.argv_src_file = "file:arguments"', "unchecked"),
        (TRUE, 'loader.argv = ["true", "{{ input }}"]', "unchecked"),
        ("{{ program }}", "", "unchecked"),
        ("/bin/sh", 'loader.argv = ["sh", "-c", "true in --file=in"]', "unchecked"),
        ("/bin/echo", "loader.insecure__use_cmdline_argv = true", "entrypoint"),
    ],
)
def test_a_manifest_written_by_hand(true, tmp_path, entrypoint, line, expected):
    shutil.copy(TRUE, Path(true.run.cwd, "copy"))
    manifest = tmp_path / "app.manifest.template"
    manifest.write_text(
        f'libos.entrypoint = {json.dumps(entrypoint)}\n{line}\nfs.root.uri = "file:/"\n'
        f'fs.mounts = [{{ path = "/app", uri = "file:{true.run.cwd}" }}]\n'
        'sgx.trusted_files = ["file:/", "file:/bin/"]\n'
    )
    assert outcome(manifest, given(true, "in", "--file=in")) == expected


def test_a_job_whose_wrapper_starts_the_manifests_program_is_no_error(true, tmp_path):
    assert outcome(written(true, tmp_path), recorded(tmp_path, "env", TRUE)) == "unchecked"
