"""The review refuses the manifests that Gramine refuses, and no others."""

import json
import shutil
import subprocess

import pytest

import manifest_mutants as mutants
from enclavelab.jobs import Job, Launch, Target
from enclavelab.platforms import resolve_settings
from enclavelab.predict.reviewing import check
from enclavelab.profiles.recording import record
from enclavelab.runtimes.gramine import RUNTIME
from manifest_mutants import ENTRY, LIBC, MOUNTS, TRUSTED
from support import enclavelab

OBSERVED = [json.loads(line) for line in mutants.OBSERVED.read_text().splitlines()]
BASE = mutants.BASES["mounted"]
PARTS = 8
needs_gramine = pytest.mark.skipif(not shutil.which("gramine-sgx"), reason="no Gramine on PATH")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mutants")
    mutants.prepare(folder)
    return folder


def mounting(**mount):
    return {MOUNTS: [*BASE[MOUNTS], mount]}


def trusting(*items):
    return {TRUSTED: [*BASE[TRUSTED], *items]}


def write(folder, changes, base="mounted"):
    path = folder / "app.manifest.template"
    path.write_text(mutants.text({"base": base, "changes": changes}))
    return path


def needs_an_enclave(error):
    """No machine without SGX shows these refusals, which are known from Gramine's source."""
    if error.id == "conflict":
        return error.key.startswith(("sgx.preheat", "sgx.insecure__rpc", "sgx.max_", "sys."))
    return error.key.startswith(("sgx.seal_key", "loader.entrypoint.sha256"))


def test_the_review_agrees_with_gramine_on_every_mutant(folder):
    wrong = []
    for mutant in OBSERVED:
        errors = RUNTIME.file_errors(RUNTIME.read(write(folder, mutant["changes"], mutant["base"])))
        if not mutant["refused"]:
            errors = [error for error in errors if not needs_an_enclave(error)]
        if bool(errors) != bool(mutant["refused"]):
            wrong.append((mutant, errors))
    assert wrong == []
    assert {mutant["refused"] for mutant in OBSERVED} == {None, "render", "start", "sign", "load"}


@needs_gramine
@pytest.mark.parametrize("part", range(PARTS))
def test_gramine_still_does_what_was_observed(folder, part):
    for mutant in OBSERVED[part::PARTS]:
        assert mutants.observe(mutant, folder)["refused"] == mutant["refused"], mutant


@pytest.mark.parametrize(
    ("changes", "key", "fix"),
    [
        (trusting("file:assets"), "sgx.trusted_files[3]", "End it with /"),
        (trusting(LIBC), "sgx.trusted_files[3]", "End it with /"),
        (trusting("file:absent"), "sgx.trusted_files[3]", "Make it"),
        (trusting({"uri": "file:app", "sha256": mutants.HASH}), ENTRY, "Render"),
        (
            mounting(path="/v", uri="file:assets", key_name="k"),
            "fs.mounts[2].key_name",
            "encrypted",
        ),
        (mounting(path="/v", uri="file:absent/"), "fs.mounts[2].uri", "Make it"),
        (mounting(path="v", uri="file:assets/"), "fs.mounts[2].path", "Begin it with /"),
        ({"loader.argv": []}, "loader.argv", "remove the key"),
        ({"fs.insecure__keys.default": "abcd"}, "fs.insecure__keys.default", "32 hex"),
        ({"loader.entrypoint": "file:{{ gramine.libos }}"}, "loader.entrypoint", "Remove it"),
        ({ENTRY: None}, ENTRY, "Add it"),
    ],
)
def test_a_refusal_has_its_key_and_a_fix(folder, changes, key, fix):
    review = check(write(folder, changes))
    (error,) = [one for one in review.findings if one.severity != "insecure"]
    assert (error.severity, error.key, review.verdict) == ("error", key, "needs-changes")
    assert fix in error.fix
    assert "abcd" not in error.message


def test_a_refused_manifest_has_status_3_and_names_the_release(folder):
    path = write(folder, {"loader.entrypoint": "file:{{ gramine.libos }}"})
    done = enclavelab("configure", "--check", path)
    assert done.returncode == 3
    assert "Gramine 1.9" in done.stdout.split("\n\n")[0]
    assert "may run" not in done.stdout


def test_a_byte_order_mark_is_refused(folder):
    path = write(folder, {})
    path.write_text(path.read_text(), "utf-8-sig")
    assert ["byte order mark" in one.message for one in check(path).findings] == [True]
    if shutil.which("gramine-manifest"):
        assert subprocess.run(["gramine-manifest", path], cwd=folder, check=False).returncode


def test_a_variable_may_be_empty(folder):
    path = write(folder, {ENTRY: "{{ prefix }}/app"})
    done = enclavelab("configure", "--check", path, "-D", "prefix=")
    assert (done.returncode, "-D prefix" in done.stdout) == (0, False)
    assert enclavelab("configure", "--check", path, "-D", "prefix=/opt").returncode == 3


def test_a_part_for_gsc_needs_no_program(tmp_path):
    path = tmp_path / "image.manifest"
    path.write_text('sgx.max_threads = 8\nsgx.trusted_files = ["file:/in/the/image"]')
    assert check(path).clean
    assert "GSC" in check(path).unchecked[0]
    path.write_text('sgx.enclave_size = "3G"')
    assert check(path).fails


def test_the_files_of_another_machine_are_left_unchecked(tmp_path):
    review = check(write(tmp_path, trusting("file:model")))
    assert (review.fails, review.verdict) == (False, "unsure")
    assert "not on this machine" in review.unchecked[0]


def reviewed(folder, body, changes, **target):
    """Of a program with this body. Where Gramine is installed, it must agree."""
    headers = "".join(f"#include <{name}.h>\n" for name in ("pthread", "stdio", "stdlib", "unistd"))
    work = "void *work(void *none) { usleep(50000); return none; }"
    (folder / "app.c").write_text(f"{headers}{work}\nint main(void) {{ {body} }}")
    subprocess.run(["gcc", "-pthread", "app.c", "-o", "app"], cwd=folder, check=True)
    job = Job(target=Target(command=["./app"], cwd=str(folder)))
    profile = record(job, folder / "app.profile", launch=Launch(output="capture"))
    changes = {"sgx.max_threads": 16} | changes
    review = check(write(folder, changes), [profile], resolve_settings(**target))
    if shutil.which("gramine-sgx"):
        seen = mutants.observe({"base": "mounted", "changes": changes}, folder)
        assert bool(seen["refused"]) == review.fails, seen
    return review


@pytest.mark.parametrize(("listed", "fails"), [("/usr/bin/sh", True), ("/bin/sh", False)])
def test_a_path_through_a_link_is_another_path(tmp_path, listed, fails):
    mounts = [{"path": path, "uri": f"file:{path}"} for path in ("/bin", "/usr/bin")]
    changes = {MOUNTS: BASE[MOUNTS] + mounts} | trusting(f"file:{listed}", "file:/usr/bin/dash")
    review = reviewed(tmp_path, 'return system("true") != 0;', changes)
    errors = [[seen.name for seen in one.evidence] for one in review.findings if one.breaks]
    assert errors == [["/bin/sh"]] * fails


def test_the_defaults_suit_a_program_that_does_nothing(tmp_path):
    review = reviewed(tmp_path, "return 0;", {"sgx.max_threads": None})
    assert (review.verdict, review.findings) == ("runs", [])


def test_a_pool_that_might_follow_the_cores_is_no_error(tmp_path):
    body = """sysconf(_SC_NPROCESSORS_ONLN); pthread_t t[4];
        for (int i = 0; i < 4; i++) pthread_create(t + i, 0, work, 0);
        for (int i = 0; i < 4; i++) pthread_join(t[i], 0);"""
    assert not reviewed(tmp_path, body, {}, cores=256).fails


@pytest.mark.parametrize("listed", [["file:notes"], []])
def test_a_tmpfs_does_not_hide_the_working_directory(tmp_path, listed):
    (tmp_path / "notes").write_text("text")
    changes = mounting(path=str(tmp_path.parent), type="tmpfs") | trusting(*listed)
    review = reviewed(tmp_path, 'return !fopen("notes", "r");', changes)
    found = [one.id for one in review.findings if one.severity != "note"]
    assert found == ([] if listed else ["uncovered-files"])
