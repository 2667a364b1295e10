"""A profile of a job in an image names the image's files, and never stands for the host's."""

import builtins
import io
import os
import shutil
from types import SimpleNamespace

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.jobs.root import Volume
from enclavelab.measure.checking.flow import check
from enclavelab.platforms import resolve_settings
from enclavelab.predict.advice.advising import advise
from enclavelab.predict.prediction import predict
from enclavelab.profiles import open_profile
from enclavelab.profiles.recording import record
from enclavelab.report.views import view_of
from enclavelab.results.prediction import Prediction
from enclavelab.runtimes.backend import Options
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.known import recognised
from enclavelab.runtimes.launching.base import RealRuntime
from images import PATH, busybox, layer, script, symlink, write_layout
from support import RELEASED

KNOWN = """
title = "Tool"
programs = "tool-1"
settings_files = 'tool.conf$'
[[fix]]
why = "It reads more."
folders_from = 'include (\\S+)'
"""


def layout(folder, both, text=b"include /only/here\n"):
    """`both` is a folder that the host has too."""
    name = str(both)[1:]
    files = {
        f"{name}/tool.conf": text,
        f"{name}/listed/small": b"abc",
        f"{name}/listed/linked": symlink(f"{both}/tool.conf"),
        f"{name}/listed/dangling": symlink(f"{both}/host-only"),
        f"{name}/kind/x": b"",
        "only/here/file": b"12345",
        "opt/tool-1": script(b'#!/bin/sh\nexec sh -c "$1"\n'),
        "bin/tool": symlink("/opt/tool-1"),
    }
    return write_layout(folder, [layer(busybox() | files)], Entrypoint=["/bin/tool"], Env=[PATH])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    home = tmp_path_factory.mktemp("image")
    both, data = home / "both", home / "data"
    (both / "listed").mkdir(parents=True), data.mkdir()
    for name in ("tool.conf", "listed/large", "host-only", "kind"):
        (both / name).write_text(f"include {data}\n" * 100)
    (data / "rows").write_text("1234567")
    words = f"cat {both}/tool.conf /only/here/file /data/rows; echo {both}/listed/*; cd {both}/kind"
    reference = layout(home / "layout", both)
    job = Job(target={"image": reference, "volumes": [f"{data}:/data:ro"], "command": [words]})
    return SimpleNamespace(**locals(), path=record(job, home / "profile").path)


@pytest.fixture
def uncached(made, tmp_path, monkeypatch):
    """The profile where nothing is cached. Its image's layout is put back afterwards."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shutil.copytree(made.home / "layout", tmp_path / "kept")
    yield open_profile(made.path)
    shutil.copytree(tmp_path / "kept", made.home / "layout", dirs_exist_ok=True)


def test_a_profile_has_the_image_and_the_sizes_of_its_files(made):
    profile = open_profile(made.path)
    image, files = profile.run.image, {use.path: use for use in profile.files}
    assert (image.reference, image.digest) == (made.reference, made.job.image().digest)
    assert image.volumes == (Volume(source=str(made.data), target="/data", read_only=True),)
    assert (profile.run.executable, profile.run.cwd) == ("/bin/tool", "/")
    sizes = {"/only/here/file": 5, "/data/rows": 7, f"{made.both}/tool.conf": 19}
    assert {path: files[path].size for path in sizes} == sizes
    assert sorted(files[f"{made.both}/listed"].listed_sizes) == [3, 19]
    assert files[f"{made.both}/kind"].directory
    assert not any(profile.root.tree in path for path in files)


def test_a_known_program_goes_by_the_links_and_settings_of_the_image(made, tmp_path):
    (tmp_path / "tool.toml").write_text(KNOWN)
    [known] = recognised(tmp_path, [open_profile(made.path)])
    assert [fix.folders for fix in known.fix] == [("/only/here",)]


def test_results_show_the_image_and_the_next_command_runs_in_it(made):
    prediction = predict(made.path)
    assert prediction.image == made.job.image_use()
    assert Prediction.model_validate_json(prediction.model_dump_json()).image == prediction.image
    assert prediction.image.digest[7:19] in view_of(prediction).subject
    ending = ["--image", made.reference, "--volume", f"{made.data}:/data:ro", "--", made.words]
    assert prediction.check_command[-6:] == ending


def test_no_path_of_the_image_is_looked_for_on_the_host(made, tmp_path, monkeypatch):
    asked = []

    def watch(module, name):
        real = getattr(module, name)

        def watched(*arguments, **options):
            asked.extend(map(str, arguments[:1]))
            return real(*arguments, **options)

        monkeypatch.setattr(module, name, watched)

    for name in ("stat", "lstat", "access", "listdir", "scandir", "readlink", "open"):
        watch(os, name)
    watch(builtins, "open"), watch(io, "open")
    advise(made.path)
    check(made.job, confirm=False)
    configure("gramine", made.path, directory=tmp_path)
    check(made.path, manifest=tmp_path / "app.manifest.template")
    monkeypatch.undo()
    inside = (str(made.both), "/only", "/data", "/bin/tool", "/opt/tool-1", "/bin/busybox")
    assert any(path.endswith("/only/here/file") for path in asked)
    assert not {path for path in asked if path.startswith(inside)}


def test_a_trial_with_other_arguments_has_the_entry_point_once(made):
    assert made.job.starting(["/bin/tool", "true"]).command() == ["/bin/tool", "true"]


def test_it_predicts_and_advises_without_the_image(made, uncached):
    shutil.rmtree(made.home / "layout")
    prediction = predict(uncached)
    assert prediction.verdict == "unsure"
    assert prediction.image == uncached.run.image
    assert any("is not in the cache" in warning for warning in prediction.warnings)
    assert advise(uncached).image == uncached.run.image
    assert not uncached.run.image.is_cached()


def test_the_figures_do_not_depend_on_the_cache(uncached):
    without = predict(uncached)
    uncached.run.image.opened()
    again = predict(uncached)
    assert (without.slowdown, without.enclave) == (again.slowdown, again.enclave)
    assert [each.id for each in without.findings] == [each.id for each in again.findings]
    assert not any("is not in the cache" in warning for warning in again.warnings)


def test_what_needs_the_files_fetches_them_again(uncached):
    assert check(uncached).image == uncached.run.image
    assert uncached.run.image.is_cached()


@pytest.mark.parametrize("fate", ["removed", "rebuilt"])
def test_no_other_image_is_taken_in_its_place(made, uncached, tmp_path, fate):
    shutil.rmtree(made.home / "layout")
    if fate == "rebuilt":
        layout(made.home / "layout", made.both, b"another")
    with pytest.raises(BadInput, match="cannot be fetched again"):
        configure("gramine", uncached, directory=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    Job(target={"image": f"oci:{tmp_path}/kept:latest"}).image()  # as the error advises
    assert uncached.root.getsize(f"{made.both}/tool.conf") == 19


def test_a_secret_in_a_volume_may_be_named_as_on_the_host(made, tmp_path):
    for name, secret in (("host", made.data / "rows"), ("image", "data/rows")):
        options = {"directory": tmp_path / name, "secrets": [secret], "on": "gramine-direct"}
        written = configure("gramine", made.path, **options)
        assert any(path.startswith("/data") for path in written.encrypted)


def test_a_volume_that_is_gone_is_not_taken_for_empty(made, tmp_path):
    moved = made.data.rename(made.home / "moved")
    try:
        with pytest.raises(BadInput, match="to put at /data"):
            configure("gramine", made.path, directory=tmp_path)
    finally:
        moved.rename(made.data)


def test_profiles_of_different_roots_do_not_mix(made, tmp_path):
    on_host = record(Job(target={"command": ["true"]}), tmp_path / "host")
    with pytest.raises(BadInput, match="not recorded in the same image"):
        configure("gramine", [made.path, on_host], directory=tmp_path)


@pytest.mark.parametrize("runtime", ["occlum", "scone", "sgx-lkl", "sgx-sdk"])
def test_a_runtime_that_would_take_the_hosts_files_refuses(made, tmp_path, runtime):
    for source in (made.job, made.path):
        with pytest.raises(BadInput, match=f"configure {runtime} does not take a job in a cont"):
            configure(runtime, source, directory=tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_backend_takes_an_image_only_if_it_says_so(made):
    class Plain(RealRuntime):
        needs_device = False

        def prepare(self, job, progress):
            pytest.fail("it was given the job")

    with pytest.raises(BadInput, match="does not take a job in a container image"):
        Plain("plain", resolve_settings(), Options()).build(made.job, print)


def test_occlum_is_tried_in_the_image(made):
    assert check(made.job, runtime="occlum").image == made.job.image_use()


def test_an_older_profile_has_the_host_as_its_root():
    profiles = [open_profile(path) for path in RELEASED.glob("*.profile")]
    assert profiles
    assert not any(each.run.image or each.root.is_image for each in profiles)
