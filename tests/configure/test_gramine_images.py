"""A manifest for an image: its files, secrets, volumes, environment and C library."""

import errno
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Launch, run_job
from enclavelab.measure.backends.registry import open_backend
from enclavelab.measure.checking.flow import check
from enclavelab.predict import reviewing
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine.data.encrypting import encrypt
from enclavelab.runtimes.gramine.data.extracting import extract
from images import PATH, busybox, glibc, layer, script, symlink, write_layout
from support import need
from under_gramine import HAS_GRAMINE, SETTINGS, contents, follow, needs_gramine, rendered

KEY = b"-----BEGIN PRIVATE KEY-----\n" + b"A" * 64 + b"\n-----END PRIVATE KEY-----\n"
# Only the shell's own commands, so that one process does it all.
ENTRY = b"""#!/bin/sh
set -e
read link < /app/link; read key < /tls/key.pem; read input < /in/input; read n < /state/count
echo $((n + 1)) > /state/count; read n < /state/count
read m < /var/app/runs; echo $((m + 1)) > /var/app/runs; read m < /var/app/runs
echo "$link $input $n $m $GREETING $PWD ${#key}"
"""
PRINTED = "image's given 8 1 {{ hello }} /app 27"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """A job and its profile. The image has a link whose target is a file of the host's too."""
    folder = tmp_path_factory.mktemp("app")
    for name, text in {"in/input": "given", "state/count": "7", "bait": "host's"}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    own = {
        "entry.sh": script(ENTRY),
        "app/link": symlink(folder / "bait"),
        "app/unused": b"never read",
        f"{folder}/bait"[1:]: b"image's\n",
        "tls/key.pem": KEY,
        "var/app/runs": b"0\n",
    }
    variables = [PATH, "GREETING={{ hello }}", "DB_PASSWORD=hunter2hunter2"]
    config = {"Entrypoint": ["/entry.sh"], "WorkingDir": "/app", "User": "app", "Env": variables}
    image = write_layout(folder / "image", [layer(busybox() | own)], **config)
    volumes = [f"{folder}/in:/in:ro", f"{folder}/state:/state"]
    job = Job(target={"image": image, "volumes": volumes})
    launch = Launch(output="capture", on_copy=True)
    return job, record(job, folder / "job.profile", launch=launch)


def in_its_container(text):
    """Less the line that reads the data key, which is not made yet."""
    return rendered(re.sub(r"(?m)^fs\.insecure__keys\.data.*", "", text))


def test_it_has_the_images_user_folder_and_variables_but_no_secret(app, tmp_path):
    configuration = configure("gramine", app[1], SETTINGS, tmp_path, on="gramine-direct")
    text = (tmp_path / "app.manifest.template").read_text()
    manifest = in_its_container(text)
    loader = manifest["loader"]
    assert (loader["uid"], loader["gid"], manifest["fs"]["start_dir"]) == (101, 101, "/app")
    assert (loader["env"]["GREETING"], loader["env"]["HOME"]) == ("{{ hello }}", "/srv")
    assert loader["env"]["DB_PASSWORD"] == {"passthrough": True}
    assert manifest["fs"]["root"]["uri"] == "file:/"
    assert not any("hunter2" in path.read_text() for path in tmp_path.iterdir())
    assert configuration.encrypted == ["/state", "/tls/key.pem", "/var/app"]
    assert configuration.host_readable == ["/app/link", "/in/input"]
    assert any("DB_PASSWORD" in note and "/tls/key.pem" in note for note in configuration.notes)


def test_only_listed_files_are_extracted_and_no_link_leads_to_the_host(app, tmp_path):
    configure("gramine", app[1], SETTINGS, tmp_path, on="gramine-direct")
    extract(tmp_path / "app")
    (tmp_path / "app.root/app/link").write_text("changed")
    extract(tmp_path / "app")
    assert (tmp_path / "app.root/app/link").read_text() == "image's\n"
    assert not {"app/unused", "tls/key.pem", "state/count"} & contents(tmp_path / "app.root").keys()


def test_extract_replaces_only_its_own_folder(app, tmp_path):
    with pytest.raises(BadInput, match=r"no \S+app\.image\.json"):
        extract(tmp_path / "app")
    configure("gramine", app[1], SETTINGS, tmp_path, on="gramine-direct")
    (tmp_path / "app.root/mine").mkdir(parents=True)
    with pytest.raises(BadInput, match="holds other files"):
        extract(tmp_path / "app")


def test_a_failed_extract_leaves_the_folder_as_it_was(app, tmp_path, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    configure("gramine", app[1], SETTINGS, tmp_path, on="gramine-direct")
    extract(tmp_path / "app")
    before = contents(tmp_path)
    monkeypatch.setattr(shutil, "copyfile", no_room)
    with pytest.raises(BadInput, match=r"app\.root:"):
        extract(tmp_path / "app")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["layout", "image.tar"])
def test_no_step_takes_the_old_build_of_a_rebuilt_image_from_the_cache(tmp_path, name):
    def build(text):
        command = ["sh", "-c", "read line < /var/app/data; echo new > /var/app/data"]
        write_layout(tmp_path / "layout", [layer(busybox() | {"var/app/data": text})], Cmd=command)
        shutil.make_archive(str(tmp_path / "image"), "tar", tmp_path / "layout")

    build(b"old\n")
    profile = record(Job(target={"image": str(tmp_path / name)}), tmp_path / "profile")
    out = tmp_path / "out"
    again = partial(configure, "gramine", profile, SETTINGS, on="gramine-direct")
    again(out)
    extract(out / "app")
    before = contents(out)
    build(b"rebuilt\n")
    for step in (extract, encrypt, again):
        with pytest.raises(BadInput, match=f"(?s){name} has changed.*--force"):
            step(out / "app")
    assert {path: each for path, each in contents(out).items() if path != "app"} == before
    (tmp_path / name).rename(tmp_path / "gone")
    assert extract(out / "app")[0].startswith("Put ")


def test_a_review_looks_in_the_image(app, tmp_path):
    configure("gramine", app[1], SETTINGS, tmp_path, on="gramine-direct")
    template = tmp_path / "app.manifest.template"

    def errors():
        return [
            each.id
            for each in reviewing.check(template, [app[1]], SETTINGS).findings
            if each.breaks
        ]

    assert errors() == []
    assert not any(each.breaks for each in reviewing.check(template, [], SETTINGS).findings)
    assert Path("/usr/bin/ldd").exists()
    template.write_text(template.read_text().replace('}}/in/input"', '}}/usr/bin/ldd"'))
    assert sorted(errors()) == ["absent-file", "uncovered-files"]


def test_a_key_that_gramine_could_not_fetch_is_refused(app, tmp_path):
    with pytest.raises(BadInput, match="only for programs that use its glibc"):
        configure("gramine", app[1], SETTINGS, tmp_path, on="gramine-sgx")
    assert any("needs your key" in note for note in check(app[0], SETTINGS, confirm=False).notes)


def test_so_is_that_of_a_musl_program_on_the_host(tmp_path):
    need("musl-gcc", "musl-tools")
    (tmp_path / "key.pem").write_bytes(KEY)
    source = '#include <fcntl.h>\nint main(void) { return open("key.pem", O_RDONLY) < 0; }'
    build = ["musl-gcc", "-x", "c", "-", "-o", tmp_path / "reader"]
    subprocess.run(build, input=source, text=True, check=True)
    job = Job(target={"command": [str(tmp_path / "reader")], "cwd": str(tmp_path)})
    profile = record(job, tmp_path / "profile")
    with pytest.raises(BadInput, match="only for programs that use its glibc"):
        configure("gramine", profile, SETTINGS, tmp_path / "out", on="gramine-sgx")


@needs_gramine
def test_the_printed_steps_keep_its_data_in_the_encrypted_copy(app, tmp_path):
    before = contents(Path(app[0].volumes()[0].source).parent), contents(Path(app[1].root.tree))
    configuration = configure(
        "gramine", app[1], SETTINGS, tmp_path, on="gramine-direct", env={"API_TOKEN": "t0k3n" * 5}
    )
    assert "t0k3n" not in (tmp_path / "app.manifest.template").read_text()
    assert follow(configuration).strip() == PRINTED
    assert follow(configuration).strip() == PRINTED.replace("8 1", "9 2")
    after = contents(Path(app[0].volumes()[0].source).parent), contents(Path(app[1].root.tree))
    assert after == before


@needs_gramine
def test_each_run_under_gramine_starts_clean(app):
    backend = open_backend("gramine-direct", SETTINGS, launch=Launch(output="capture"))
    for _ in range(2):
        with backend.session(app[0]) as session:
            assert run_job(app[0], session.launch).output.strip() == PRINTED


@needs_gramine
def test_a_manifest_of_the_hosts_files_is_refused(app, tmp_path):
    (own := tmp_path / "own.manifest.template").write_text('libos.entrypoint = "/bin/true"\n')
    backend = open_backend("gramine-direct", SETTINGS, manifest=own)
    with pytest.raises(BadInput, match="names the files of this machine"):
        backend.build(app[0], print)


def test_a_log_that_is_linked_to_the_output_does_not_stop_it(tmp_path):
    files = busybox() | {"var/log/app.log": symlink("/dev/stderr")}
    command = ["sh", "-c", "echo logged >> /var/log/app.log && echo done"]
    job = Job(target={"image": write_layout(tmp_path / "image", [layer(files)], Cmd=command)})
    result = check(job, SETTINGS)
    assert (result.verdict, result.disagreed) == ("runs", False), result.findings
    assert any("/var/log/app.log" in note and "discarded" in note for note in result.notes)


def glibc_job(folder, old, new):
    """/bin/echo on this machine's glibc, with one text changed in every file."""
    files = glibc(Path("/bin/echo")) | {"usr/bin/echo": Path("/bin/echo")}
    for name, source in files.items():
        if isinstance(source, Path):
            files[name] = script(old.sub(new, source.read_bytes()))
    image = write_layout(folder / "image", [layer(files)], Cmd=["/usr/bin/echo", "hi"])
    return Job(target={"image": image})


@pytest.mark.parametrize(
    ("old", "new", "severity", "is_mounted"),
    [
        (rb"GLIBC_2\.34\0", b"GLIBC_2.99\0", "warning", False),
        (rb"release version 2\.\d\d", b"release version 2.99", "note", True),
    ],
)
def test_a_newer_glibc_is_a_finding_and_still_runs(tmp_path, old, new, severity, is_mounted):
    job = glibc_job(tmp_path, re.compile(old), new)
    checked = check(job, SETTINGS)
    configuration = configure("gramine", job, SETTINGS, tmp_path, on="gramine-direct")
    for result in (checked, configuration):
        assert [(each.id, each.severity) for each in result.findings] == [("c-library", severity)]
        assert "2.99" in result.findings[0].model_dump_json()
    assert ("runtimedir" in configuration.files[0].text) == is_mounted
    assert checked.verdict == "runs"
    if HAS_GRAMINE:
        assert follow(configuration) == "hi\n"
