"""Private keys, marked files and secret arguments, which the host must not read."""

import os
import stat
import subprocess

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job
from enclavelab.platforms import resolve_settings
from enclavelab.profiles.recording import record
from enclavelab.runtimes.configuring.configuring import configure
from enclavelab.runtimes.configuring.private_keys import holds_private_key
from support import ENCLAVELAB, enclavelab, need
from under_gramine import contents, follow, needs_gramine, rendered, shell

CANARY = "canary-5d1f90c2"


def openssl(folder, command):
    tool = need("openssl", "openssl")
    subprocess.run([tool, *command.split()], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def work(tmp_path):
    (work := tmp_path / "work").mkdir()
    curve = "-newkey ec -pkeyopt ec_paramgen_curve:P-256"
    openssl(work, f"req -x509 {curve} -nodes -subj /CN=x -keyout identity -out certificate")
    return work


def test_a_key_is_known_by_its_content(work):
    openssl(work, "genrsa -traditional -aes128 -passout pass:1234 -out rsa 1024")
    openssl(work, "rsa -in rsa -passin pass:1234 -traditional -outform DER -out rsa-der")
    openssl(work, "ec -in identity -outform DER -out ec-der")
    openssl(work, "genpkey -algorithm ed25519 -outform DER -out ed-der")
    openssl(work, "pkcs8 -topk8 -in identity -passout pass:1234 -outform DER -out locked")
    openssl(work, "pkcs12 -export -inkey identity -in certificate -passout pass:x -out bundle")
    key = (work / "identity").read_text()
    (work / "chain").write_text((work / "certificate").read_text() + key)
    (work / "account").write_text('{"key": "' + key.replace("\n", "\\n") + '"}')
    keys = set(os.listdir(work)) - {"certificate"}
    openssl(work, "x509 -in certificate -outform DER -out certificate-der")
    openssl(work, "pkey -in identity -pubout -outform DER -out public")
    (work / "parser.key").write_text(f"if line == '{key.splitlines()[0]}':")
    os.mkfifo(work / "pipe")
    assert {path.name for path in work.iterdir() if holds_private_key(str(path))} == keys


def test_keys_and_marked_files_are_encrypted_and_the_rest_is_named(work, tmp_path):
    (work / "site").mkdir()
    for name in ("site/page", "token", "prices"):
        (work / name).write_text("text\n")
    (work / "site/unread").write_text((work / "identity").read_text())
    (work / "link").symlink_to("token")
    profile = shell(work, "cat identity certificate link prices > /dev/null")
    out, page = tmp_path / "out", tmp_path / "page.html"
    options = ["--secret", "token", "--mount", f"{work}/site=trusted", "--on", "gramine-sgx"]
    options += ["--profile", profile.path, "-o", out, "--html", page]
    done = enclavelab("configure", "gramine", *options, cwd=work)
    manifest = rendered((out / "app.manifest.template").read_text())
    keys = {m["path"]: m["key_name"] for m in manifest["fs"]["mounts"] if "key_name" in m}
    assert keys == {f"{work}/{n}": "data" for n in ("identity", "link", "site/unread", "token")}
    readable = [f"{work}/{name}" for name in ("certificate", "prices", "site/page")]
    listed = [uri[5:] for uri in manifest["sgx"]["trusted_files"] if str(work) in uri]
    assert sorted(listed) == readable
    for shown in (done.stdout, page.read_text()):
        sentence = f"The host can read these data files: {', '.join(readable)}."
        assert "".join(sentence.split()) in "".join(shown.split())
    assert manifest["loader"]["env"]["SECRET_PROVISION_SET_KEY"] == "data"
    assert manifest["sgx"]["remote_attestation"] == "dcap"
    assert "insecure" not in str(manifest)


def test_a_secret_that_cannot_be_kept_is_refused(work):
    profile, key = shell(work, "cat identity > /dev/null"), str(work / "identity")
    for mounts, options, cause in (
        ({}, {"secrets": [work / "none"]}, "not a file"),
        ({key: "allowed"}, {"secrets": [key]}, "--secret and to --mount"),
        ({}, {"env": {"DB_PASSWORD": CANARY}, "insecure": ["argv"]}, "host replace"),
    ):
        with pytest.raises(BadInput, match=cause):
            configure("gramine", profile, resolve_settings(mounts=mounts), work / "out", **options)


@pytest.fixture
def with_secrets(work):
    command = ["sh", "-c", 'echo "$0" "$@" "$DB"', "name", f"--password={CANARY}'$x", "", "a b"]
    return record(Job(target={"command": command, "cwd": str(work)}), work.parent / "p")


def test_secret_arguments_and_variables_are_in_one_private_file(with_secrets, work):
    options = ["--json", work / "result.json", "--html", work / "page.html", "-o", work]
    options += ["--profile", with_secrets.path, "--env", f"DB=postgres://u:{CANARY}2@h"]
    done = enclavelab("configure", "gramine", *options)
    assert done.returncode == 0, done.stderr
    assert CANARY not in done.stdout + done.stderr
    assert [path.name for path in work.iterdir() if CANARY in path.read_text()] == ["app.start"]
    assert stat.S_IMODE((work / "app.start").stat().st_mode) == 0o600


@needs_gramine
def test_the_program_still_gets_them(with_secrets, work):
    env = {"DB": f"postgres://u:{CANARY}2@h"}
    result = configure("gramine", with_secrets, None, work, env=env, on="gramine-direct")
    assert follow(result) == f"name --password={CANARY}'$x  a b {env['DB']}\n"
    assert CANARY not in (work / "app.manifest").read_text()


def test_a_static_program_starts_from_a_shell_that_can_fetch_the_key(work):
    (work / "read.c").write_text(
        '#include <fcntl.h>\nint main() { return open("identity", 0) < 0; }'
    )
    subprocess.run([need("cc", "gcc"), "-static", "-o", "read", "read.c"], cwd=work, check=True)
    result = configure("gramine", Job(target={"command": ["./read"], "cwd": str(work)}), None, work)
    assert rendered(result.files[0].text)["libos"]["entrypoint"].endswith("/bash")
    assert f"exec -a ./read {work}/read" in (work / "app.start").read_text()


@needs_gramine
def test_the_steps_for_sgx_sign_a_manifest_without_the_key(work, tmp_path):
    result = configure("gramine", shell(work, "cat identity > /dev/null"), None, work / "out")
    env = {**os.environ, "XDG_CONFIG_HOME": str(tmp_path)}
    signers = set()
    for _ in range(2):
        follow(result, slice(-1), env=env)
        signers.add((tmp_path / "gramine/enclave-key.pem").read_bytes())
    assert len(signers) == 1
    signed = (work / "out/app.manifest.sgx").read_text()
    assert "libsecret_prov_attest.so" in signed
    assert "insecure__keys" not in signed
    assert (work / "out/app.data-key").read_bytes().hex() not in signed + result.model_dump_json()


def test_a_job_is_recorded_on_a_copy_and_its_variables_arrive_unpublished(tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / "data").write_text("kept")
    target = {"command": ["sh", "-c", "echo $MODE; : > data"], "cwd": str(work)}
    job = Job(target=target | {"env": {"MODE": "lemonade"}})
    result = configure("gramine", job, directory=tmp_path / "out", on="gramine-direct")
    assert (work / "data").read_text() == "kept"
    assert "lemonade" not in result.model_dump_json()
    assert "export MODE=lemonade" in (tmp_path / "out/app.start").read_text()


@needs_gramine
@pytest.mark.parametrize("command", ["check", "run --on gramine-direct --runs 1"])
def test_a_secret_argument_reaches_the_program_and_no_lasting_file(tmp_path, command):
    for name in ("work", "cache", "temporary"):
        (tmp_path / name).mkdir()
    (tmp_path / "work/input").write_text("given\n")
    # It forks, and each child of Gramine's reads the arguments again.
    script = 'set -e; test "$(cat input) ${#1} [$2] $3" = "given 26 [] a b"'
    words = ["sh", "-c", script, "sh", f"--password={CANARY}", "", "a b"]
    places = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "TMPDIR": str(tmp_path / "temporary")}
    done = subprocess.run(
        [*ENCLAVELAB, *command.split(), "--", *words],
        cwd=tmp_path / "work",
        env=os.environ | places,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "gramine-direct" in done.stdout
    kept = contents(tmp_path)
    assert any(name.endswith("app.manifest") for name in kept)
    # A profile is compressed, so a search would not find the secret in one.
    assert not [name for name in kept if name.endswith(".profile")]
    assert not [name for name, (_, data) in kept.items() if CANARY.encode() in (data or b"")]
