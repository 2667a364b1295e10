"""An image's entry script: skipping it, and what is said of the processes that it starts."""

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Launch
from enclavelab.jobs.reading import job_from_command_line
from enclavelab.predict.prediction import predict
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine import RUNTIME
from enclavelab.runtimes.judging import verdict_fields
from images import PATH, busybox, layer, script, write_layout
from under_gramine import SETTINGS

CAPTURED = Launch(output="capture")


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    files = busybox() | {"entry.sh": script(b'#!/bin/sh\n/bin/id -u\nexec "$@"\n')}
    config = {"Entrypoint": ["/entry.sh"], "Cmd": ["/bin/echo", "own"], "Env": [PATH]}
    return write_layout(tmp_path_factory.mktemp("entry") / "image", [layer(files)], **config)


@pytest.fixture(scope="module")
def profile(image, tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "job.profile"
    return record(Job(target={"image": image}), path, launch=CAPTURED)


@pytest.mark.parametrize(
    ("entrypoint", "words", "command"),
    [
        (None, [], ["/entry.sh", "/bin/echo", "own"]),
        ("id", [], ["id"]),
        ("id", ["-u"], ["id", "-u"]),
        ("", ["id", "-u"], ["id", "-u"]),
    ],
)
def test_an_entry_point_replaces_the_images_and_drops_its_command(
    image, entrypoint, words, command
):
    assert job_from_command_line(words, image=image, entrypoint=entrypoint).command() == command


def test_an_entry_point_needs_an_image():
    with pytest.raises(BadInput, match="an entry point belongs to an image"):
        job_from_command_line(["true"], entrypoint="sh")


@pytest.mark.parametrize(("entrypoint", "words"), [("echo", ["a"]), ("", ["echo", "a"])])
def test_the_check_that_is_suggested_keeps_the_entry_point(image, tmp_path, entrypoint, words):
    job = job_from_command_line(words, image=image, entrypoint=entrypoint)
    for source in job, record(job, tmp_path / "job.profile", launch=CAPTURED):
        command = verdict_fields("unsure", RUNTIME, source)["check_command"]
        assert command[command.index("--entrypoint") + 1] == entrypoint
        assert command[command.index("--") + 1 :] == words


def test_the_scripts_children_are_not_blamed_on_the_program_alone(profile):
    [fork] = [each for each in predict(profile, SETTINGS).findings if each.id == "fork"]
    assert "--entrypoint" in fork.fix
    assert fork.evidence[0].detail.startswith("started by /entry.sh or ")


@pytest.mark.parametrize(("port", "is_noted"), [(80, True), (1024, False)])
def test_configure_says_that_a_low_port_needs_root(profile, tmp_path, monkeypatch, port, is_noted):
    monkeypatch.setitem(vars(profile.run), "port", port)
    notes = configure("gramine", profile, SETTINGS, tmp_path, on="gramine-direct").notes
    assert any("ip_unprivileged_port_start" in note for note in notes) == is_noted
