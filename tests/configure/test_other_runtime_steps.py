"""The printed steps for Occlum, SCONE, SGX-LKL and the SDK keep keys, secrets and data safe."""

import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import runtimes
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Launch, Target
from enclavelab.measure.backends.registry import open_backend
from enclavelab.profiles.recording import record
from enclavelab.report.text import shell_line
from enclavelab.runtimes.configuring.configuring import configure
from support import need

CANARY = "canary-4f1c9e"
GLIBC = "opt/occlum/glibc"


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    log = runtimes.use_standins(tmp_path / "runtime", monkeypatch)
    (tmp_path / "job").mkdir()
    monkeypatch.chdir(tmp_path / "job")
    Path("in.txt").write_text("text")
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    path = tmp_path_factory.mktemp("keys") / "key.pem"
    command = [need("openssl", "openssl"), "genpkey", "-algorithm", "ed25519", "-out", path]
    subprocess.run(command, check=True)
    return path


def recorded(*command, **env):
    job = Job(target=Target(command=[*map(str, command)], env=env))
    return record(job, "../job.profile", launch=Launch(output="capture"))


def paste(steps):
    """As a user would: a step that fails does not stop the next."""
    script = "\n".join(map(shell_line, steps))
    return subprocess.run(["bash", "-c", script], cwd="../out", capture_output=True, text=True)


def built(*command, **env):
    """The image, without the wait for a real signing key."""
    result = configure("occlum", recorded(*command, **env), directory="../out")
    Path("../out/app.sign-key.pem").write_text("mine")
    assert paste(result.next_commands[:-2]).returncode == 0
    return Path("../out/app-instance/image").resolve()


def test_occlum_is_signed_with_the_users_key_and_its_data_is_never_erased(calls):
    need("openssl", "openssl")
    Path("$a.txt").write_text(" and more")
    result = configure("occlum", recorded("cat", "in.txt", "$a.txt"), directory="../out")
    assert paste(result.next_commands).stdout == "text and more"
    own = Path("../out/app.sign-key.pem").resolve()
    assert ["occlum", "build", "--sign-key", str(own)] in calls()
    assert own.stat().st_mode & 0o077 == 0
    details = subprocess.check_output(["openssl", "rsa", "-in", own, "-text"], text=True)
    assert ("3072 bit" in details, "publicExponent: 3 " in details) == (True, True)
    assert os.path.abspath("in.txt") in result.host_readable
    before, data = own.read_bytes(), Path("../out/app-instance/run/mount/__ROOT/data")
    data.write_text("written")
    assert "would erase its data" in paste(result.next_commands).stderr
    assert (own.read_bytes(), data.read_text()) == (before, "written")


def test_occlum_is_not_built_for_simulation(monkeypatch):
    monkeypatch.setenv("SGX_MODE", "SIM")
    assert (built("true").parent / ".sgx_mode").read_text() == "HW\n"


@pytest.mark.parametrize("kind", ["private key", "--secret", "data"])
def test_occlums_image_is_encrypted_by_a_key_that_comes_after_attestation(kind, key, calls):
    need("jq", "jq")
    path = key if kind == "private key" else Path("in.txt").resolve()
    command = ["sh", "-c", "read a <in.txt; echo >>in.txt"] if kind == "data" else ["cat", path]
    secrets = [path] * (kind == "--secret")
    result = configure("occlum", recorded(*command), directory="../out", secrets=secrets)
    assert (str(path) in result.encrypted, result.host_readable) == (True, [])
    out = Path("../out").resolve()
    (out / "app.sign-key.pem").write_text("mine")
    done = paste(result.next_commands[:3])
    assert (done.returncode, done.stderr) == (0, "")
    image_key = out / "app.image-key"
    builds = [call[2:] for call in calls() if call[1] == "build"]
    assert all(build[:2] == ["--sign-key", str(out / "app.sign-key.pem")] for build in builds)
    assert builds[1][2:] == ["--image-key", str(image_key)]
    app, server = out / "app-instance", out / "app-key-server"
    assert all(each.stat().st_mode & 0o077 == 0 for each in (app, server, image_key))
    asks = json.loads((app / "init_ra_conf.json").read_text())["ra_config"]
    gives = json.loads((server / "image/dynamic_config.json").read_text())
    assert asks["sgx_mrs"][0]["mr_signer"] == (server / "build/mrsigner").read_text()
    assert gives["sgx_mrs"][0]["mr_enclave"] == (app / "build/mrenclave").read_text()
    assert asks["verify_mr_signer"] == gives["verify_mr_enclave"] == "on"
    for rule in (asks, gives):
        assert (rule["verify_enclave_debuggable"], rule["sgx_mrs"][0]["debuggable"]) == (
            "on",
            False,
        )
    held = json.loads((server / "image/secret_config.json").read_text())["image_key"]
    paste(result.next_commands[:3])
    assert base64.b64decode(held) == image_key.read_bytes()


def test_occlums_glibc_finds_its_data_under_its_own_prefix():
    script = "date; echo café | wc -m; echo é | iconv -f utf8 -t latin2"
    image = built("sh", "-c", script, TZ="Europe/Paris", LC_ALL="C.UTF-8")
    env = json.loads((image.parent / "Occlum.json").read_text())["env"]["default"]
    assert {"TZ=Europe/Paris", "LC_ALL=C.UTF-8"} <= set(env)
    for link, name in (("share/zoneinfo", "Europe/Paris"), ("lib/locale", "C.utf8/LC_CTYPE")):
        assert Path(f"{image}{(image / GLIBC / link).readlink()}", name).is_file()
    assert list(image.rglob("gconv")) == [image / GLIBC / "lib/gconv"]
    assert {"libnss_files.so.2", "libnss_dns.so.2"} <= set(os.listdir(image / GLIBC / "lib"))


def test_occlum_gets_the_local_time_and_any_zone_that_may_be_asked_for(monkeypatch):
    monkeypatch.delenv("TZ", raising=False)
    if os.path.exists("/etc/localtime"):
        zone = (built("date") / GLIBC / "etc/localtime").read_bytes()
        assert zone == Path("/etc/localtime").read_bytes()
    result = configure("occlum", recorded("true"), directory="../any", pass_env=["TZ"])
    assert '- dirs:\n          - "/usr/share/zoneinfo"' in result.files[2].text


@pytest.mark.parametrize("runtime", ["occlum", "scone", "sgx-lkl"])
def test_what_is_not_utf8_is_refused_and_not_garbled(runtime):
    name = os.fsdecode(b"caf\xe9.txt")
    Path(name).write_text("text")
    for profile, env in (
        (lambda: recorded("sh", "-c", "cat caf*"), {}),
        (lambda: recorded("echo", name), {}),
        (lambda: recorded("true"), {"A": name}),
    ):
        with pytest.raises(BadInput, match="not UTF-8"):
            configure(runtime, profile(), directory="../out", env=env)


@pytest.mark.parametrize("runtime", ["occlum", "scone", "sgx-lkl", "sgx-sdk"])
def test_no_secret_is_in_a_file_or_a_step(runtime):
    env = {"DB_PASSWORD": CANARY, "DB": f"postgres://u:{CANARY}@h"}
    profile = recorded("true", f"--password={CANARY}")
    if runtime == "sgx-lkl":
        with pytest.raises(BadInput, match="An argument holds a secret"):
            configure(runtime, profile, directory="../out")
    insecure = ["debug"] * (runtime == "sgx-lkl")
    result = configure(runtime, profile, directory="../out", env=env, insecure=insecure)
    assert CANARY not in result.model_dump_json()
    assert not any(CANARY in path.read_text() for path in Path("../out").iterdir())


@pytest.mark.parametrize(
    ("runtime", "signer"), [("scone", "scone-signer"), ("sgx-sdk", "sgx_sign")]
)
def test_the_key_that_signs_is_made_first_and_never_replaced(runtime, signer):
    steps = configure(runtime, recorded("true"), directory="../out").next_commands
    (sign,) = (step for step in steps if step[0] == signer)
    (make,) = (step for step in steps[: steps.index(sign)] if "genrsa" in step[-1])
    assert any(word.endswith("app.sign-key.pem") for word in sign)
    Path("../out/app.sign-key.pem").write_text("mine")
    assert paste([make]).returncode == 0
    assert Path("../out/app.sign-key.pem").read_text() == "mine"


def test_scone_runs_a_signed_copy_in_the_recorded_folder(key):
    result = configure("scone", recorded("cat", "in.txt", key), directory="../out")
    Path("../out/app.sign-key.pem").write_text("mine")
    assert paste(result.next_commands).stdout.startswith("text")
    assert any(f"{key} holds a private key" in note for note in result.notes)


def test_sgx_lkl_can_be_debugged_only_on_request():
    profile = recorded("cat", "in.txt")
    result = configure("sgx-lkl", profile, directory="../out", env={"A": "1"})
    enclave = json.loads(Path("../out/enclave-config.json").read_text())
    assert (enclave["mode"], enclave["args"]) == ("hw_release", [shutil.which("cat"), "in.txt"])
    assert "A=1" in enclave["env"]
    assert result.next_commands[-1][1] == "--hw-release"
    debug = configure("sgx-lkl", profile, directory="../debug", insecure=["debug"])
    assert debug.next_commands[-1][1] == "--hw-debug"


def test_scone_may_load_libraries_late_if_the_program_does():
    def allowed(profile, *insecure):
        result = configure("scone", profile, directory="../out", force=True, insecure=insecure)
        return {each.key: each.value for each in result.values}.get("SCONE_ALLOW_DLOPEN")

    assert allowed(recorded("ls")) is None
    loads = recorded(sys.executable, "-IS", "-c", "import ctypes")
    assert (allowed(loads), allowed(loads, "debug")) == ("1", "2")
    with open_backend("scone").session(Job(target=Target(command=["true"]))) as session:
        assert session.launch.env["SCONE_ALLOW_DLOPEN"] == "2"
