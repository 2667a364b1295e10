"""Services in container images, from `check` to their load under Gramine, with nothing edited."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from enclavelab.jobs import Job, Launch, serve
from enclavelab.measure.checking.flow import check
from enclavelab.predict import reviewing
from enclavelab.predict.prediction import predict
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.gramine.data.extracting import extract
from support import need
from under_gramine import HAS_GRAMINE, SETTINGS, follow, needs_gramine
from users import User

REQUESTS = 100
LIBC = {"python": "runtimedir()", "musl": "runtimedir('musl')", "go": None}
NEEDED = {
    "python": ["/app/server.py", "/usr/lib/x86_64-linux-gnu/libz.so.1"],
    "musl": ["/entry.sh", "/sbin/su-exec", "/usr/bin/server", "/srv/index.html"],
    "go": ["/server"],
}


def load(port):
    return [need("ab", "apache2-utils"), "-q", "-n", str(REQUESTS), f"http://127.0.0.1:{port}/"]


@pytest.fixture(scope="module", params=LIBC)
def service(request, images, tmp_path_factory):
    """Its name, its image, its job and a profile."""
    built = getattr(images, request.param)
    job = Job(
        target={"image": built.reference, "port": built.port}, load={"command": load(built.port)}
    )
    return request.param, built, job, record(job, tmp_path_factory.mktemp("image") / "job.profile")


def test_check_says_that_it_runs(service):
    result = check(service[2], SETTINGS)
    assert result.verdict == "runs", result.findings
    assert "c-library" not in [each.id for each in result.findings]
    assert result.confirmed_by == ("gramine-direct" if HAS_GRAMINE else None), result.notes


def test_the_prediction_is_that_of_the_program_outside(service, tmp_path):
    name, built, job, profile = service
    plain = Job(target={"command": built.outside, "port": built.port}, load=job.load)
    inside, outside = (predict(each, SETTINGS) for each in (profile, plain))
    assert inside.operations == outside.operations == REQUESTS

    def costs(prediction):
        """Polling and Go's scheduler go by the clock, so only the work of a request is counted."""
        work = {"close", "sendto", "open", "openat", "shutdown", "getsockname"}
        work |= set() if name == "go" else {"read", "write", "recvfrom"}
        return {each.name: each.calls for each in prediction.syscalls if each.name in work}

    assert costs(inside)["close"] >= REQUESTS - 10
    assert costs(inside) == pytest.approx(costs(outside), abs=10)
    for each in (inside, outside):
        assert (each.counts.raw_syscalls > REQUESTS) == (name == "go")
    if name == "musl":
        assert inside.counts.ocalls == pytest.approx(outside.counts.ocalls, abs=20)
        assert {each.protection for each in inside.files} == {e.protection for e in outside.files}


def test_the_manifest_trusts_what_is_needed_and_passes_review(service, tmp_path):
    name, _, _, profile = service
    text = configure("gramine", profile, SETTINGS, tmp_path).files[0].text
    assert LIBC[name] in text if LIBC[name] else "runtimedir" not in text
    assert profile.root.tree not in text
    review = reviewing.check(tmp_path / "app.manifest.template", [profile], SETTINGS)
    assert [each for each in review.findings if each.severity != "note"] == []
    extract(tmp_path / "app")
    for path in NEEDED[name]:
        real = profile.root.realpath(path)
        names = [each for each in (path, real.removeprefix("/usr")) if f'root }}}}{each}"' in text]
        copy = Path(f"{tmp_path}/app.root{names[0]}")
        assert copy.read_bytes() == Path(profile.root.host(path)).read_bytes()
    assert not (tmp_path / "app.root/bin/vi").exists()
    assert not any(path.is_symlink() for path in (tmp_path / "app.root").rglob("*"))


@needs_gramine
def test_it_serves_its_load_by_the_printed_steps(service, tmp_path):
    _, _, job, profile = service
    configuration = configure("gramine", profile, SETTINGS, tmp_path, on="gramine-direct")
    follow(configuration, slice(-1))
    target = {"command": configuration.next_commands[-1], "cwd": str(tmp_path)}
    with serve(Job(target=target | {"port": job.target.port}, load=job.load), Launch()) as server:
        server.run_load()


@pytest.mark.skipif(not shutil.which("gramine-sgx-sign"), reason="gramine-sgx-sign is not on PATH")
def test_it_signs(service, tmp_path):
    configuration = configure("gramine", service[3], SETTINGS, tmp_path, on="gramine-sgx")
    follow(configuration, slice(-1), env=os.environ | {"XDG_CONFIG_HOME": str(tmp_path)})
    assert (tmp_path / "app.sig").stat().st_size == 1808  # a SIGSTRUCT


def test_an_ordinary_user_gets_from_an_image_to_a_manifest(images, nobody, public_path):
    own = {"XDG_CACHE_HOME": str(public_path / "cache"), "PATH": os.environ["PATH"]}
    user = User(nobody.python, nobody.options | {"env": nobody.options["env"] | own})
    job = ["--image", images.musl.reference, "--load", " ".join(load(images.musl.port))]

    def done(*words):
        finished = user.enclavelab(*words, cwd=public_path)
        assert finished.returncode == 0, finished.stdout + finished.stderr
        return finished.stdout

    done("configure", "gramine", *job, "--on", "gramine-direct")
    done("extract")
    assert (public_path / "app.root/usr/bin/server").stat().st_uid == nobody.options["user"]
    if HAS_GRAMINE:
        render = ["gramine-manifest", "-Droot=app.root", "app.manifest.template", "app.manifest"]
        subprocess.run(render, cwd=public_path, check=True, **user.options)
        result = json.loads(
            done("check", *job, "--manifest", "app.manifest.template", "--json", "-")
        )
        assert (result["verdict"], result["confirmed_by"]) == ("runs", "gramine-direct")
