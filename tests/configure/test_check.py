"""`configure --check` and `predict --manifest`, against recordings of real programs."""

import json
import sys
from functools import cache

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.core.units import GIB, MIB
from enclavelab.jobs import Job, Launch, Target
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.predict.reviewing import check
from enclavelab.profiles.recording import record
from enclavelab.results import read_result
from enclavelab.runtimes.configuring.configuring import configure
from support import CONFIGURATIONS, enclavelab

BASE = 'libos.entrypoint = "/usr/bin/sh"\nfs.root.uri = "file:/"\n'
LIBC = "file:{{ gramine.runtimedir() }}"
TRUST_ALL = f'sgx.trusted_files = ["file:/", "{LIBC}/"]'
MOUNT_LIBC = f'fs.mounts = [{{ path = "/lib64", uri = "{LIBC}" }}]'
SLOTS = "sgx.max_threads = 64"
EDMM, EXINFO = "sgx.edmm_enable = true", "sgx.use_exinfo = true"
COPY = "open('out', 'w').write(open('in').read())"


def size(text: str) -> str:
    return f'sgx.enclave_size = "{text}"'


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, program):
    """A role of the program `footprints`, or else Python code."""

    @cache
    def once(words: str):
        folder = tmp_path_factory.mktemp("check")
        (folder / "in").write_text("text")
        python = [sys.executable, "-S", "-c", words]
        command = python if "(" in words else [str(program("footprints")), *words.split()]
        job = Job(target=Target(command=command, cwd=str(folder)))
        return record(job, folder / "job.profile", launch=Launch(output="capture"))

    return once


@pytest.fixture
def manifest(tmp_path):
    def write(*lines: str):
        keys = {line.split()[0] for line in lines}
        usual = [line for line in (TRUST_ALL, MOUNT_LIBC) if line.split()[0] not in keys]
        path = tmp_path / "app.manifest.template"
        path.write_text(BASE + "\n".join([*lines, *usual]))
        return path

    return write


@pytest.fixture
def occlum(tmp_path):
    def write(space="300MB", heap="32MB", threads=32):
        kernel = {"kernel_space_heap_size": "32MB", "kernel_space_stack_size": "1MB"}
        limits = {"user_space_size": space, "max_num_of_threads": threads, **kernel}
        sizes = {"stack": "4MB", "heap": heap, "mmap": "100MB"}
        process = {f"default_{name}_size": text for name, text in sizes.items()}
        rest = json.loads((CONFIGURATIONS / "Occlum.json").read_text())
        path = tmp_path / "Occlum.json"
        path.write_text(
            json.dumps(rest | {"resource_limits": limits, "process": process}, indent=1)
        )
        return path

    return write


def remarks(path, profile=None, host_bytes=None, **options):
    profiles = [profile] if profile else []
    review = check(path, profiles, resolve_settings(**options), host_bytes=host_bytes)
    return {remark.id: remark for remark in review.findings}


def changed(profile, **fields):
    processes = [process.model_copy(update=fields) for process in profile.processes]
    return profile.model_copy(update={"processes": processes})


@pytest.mark.parametrize(
    ("lines", "fix"),
    [
        ([size("3G")], '"4G"'),
        ([size("banana")], "K, M or G"),
        ([size("512MB")], '"512M"'),
        ([size("0")], '"256M"'),
        (["sgx.enclave_size = 1024"], "quotes"),
        (["sgx.max_threads = 0"], "1 to 4096"),
        (["sgx.insecure__rpc_thread_num = 9999"], "0 to 256"),
        (["sgx.insecure__rpc_thread_num = 1"], "2 or more"),
        (["sgx.max_threads = 2000", "sgx.insecure__rpc_thread_num = 8", size("2G")], "Lower it"),
        (["sgx.preheat_enclave = true", EDMM], "Remove it"),
        (["sgx.max_thread = 8"], "'sgx.max_threads'"),
        (['sys.enclave_size = "1G"'], "'sgx.enclave_size'"),
        (['sys.brk.max_size = "1G"'], "Lower it"),
        (['sys.brk.max_size = "1001"'], "4K"),
        (['fs.mounts = [{ path = "/a", uri = "/a" }]'], "file:"),
    ],
)
def test_what_gramine_would_refuse_needs_no_profile(manifest, lines, fix):
    (error,) = [one for one in check(manifest(*lines)).findings if one.severity == "error"]
    assert error.line == 3
    assert error.key.startswith(lines[0].split()[0])
    assert fix in error.fix


def test_arenas_that_do_not_fit(manifest, recorded):
    profile = recorded("arenas_in_turn 8")
    found = remarks(manifest(size("256M"), SLOTS), profile)["malloc-arenas"]
    assert (found.severity, found.line) == ("error", 3)
    assert '"1G"' in found.fix
    assert check(manifest(size("1G"), SLOTS), [profile]).clean
    assert check(manifest(SLOTS, 'loader.env.MALLOC_ARENA_MAX = "1"'), [profile]).clean
    assert check(manifest(SLOTS, 'loader.env.MALLOC_ARENA_MAX = "8"'), [profile]).fails


@pytest.mark.parametrize("lines", [[], [size("512M")], [size("512M"), EDMM]])
def test_a_reservation_counts_though_it_is_not_used(manifest, recorded, lines):
    found = remarks(manifest(SLOTS, *lines), recorded("reserve 768"))["enclave-size"]
    assert found.severity == "error"
    assert '"1G"' in found.fix
    assert ("by default" in found.message) == (not lines)
    assert "768 MiB, only reserved" in found.evidence[0].detail


def test_the_slack_of_an_aligned_region_counts(manifest, recorded):
    aligning = "import mmap; mmap.mmap(-1, 2 << 30, mmap.MAP_PRIVATE, 0).close()"
    assert '"4G"' in remarks(manifest(size("2G")), recorded(aligning))["enclave-size"].fix


def test_more_than_ram_and_swap(manifest):
    small = {"host_bytes": 16 * GIB, "epc": "92M"}
    assert remarks(manifest(size("32G")), **small)["host-memory"].severity == "error"
    assert not remarks(manifest(size("8G")), **small)
    assert not remarks(manifest(size("32G"), EDMM, EXINFO), **small)


def test_each_live_process_is_an_enclave(manifest, recorded):
    path, profile = manifest(size("8G"), SLOTS), recorded("helpers processes")
    found = remarks(path, profile, host_bytes=12 * GIB, epc="92M")
    assert "2 x 8 GiB = 16 GiB" in found["host-memory"].message
    assert "starts 3 processes" in found["fork"].message
    assert "subprocesses" in remarks(manifest("sys.disallow_subprocesses = true"), profile)


def test_the_enclave_need_not_fit_in_the_epc_but_the_working_set_must(manifest, recorded):
    path = manifest(size("1G"), SLOTS)
    roomy = remarks(path, recorded("reserve 768"), epc="92M")
    assert "epc-size" in roomy
    assert "epc-paging" not in roomy
    tight = remarks(path, recorded("fill 200"), epc="16M")
    assert "epc-paging" in tight
    assert "epc-size" not in tight
    assert "oversized" in remarks(manifest(size("16G")), recorded("fill 200"))


@pytest.mark.parametrize(("slots", "severity"), [(8, "error"), (9, "warning"), (16, None)])
def test_slots_allow_for_helpers_and_a_margin(manifest, recorded, slots, severity):
    found = remarks(manifest(f"sgx.max_threads = {slots}"), recorded("pool 5")).get("thread-slots")
    assert (found and found.severity) == severity


def test_slots_are_for_the_targets_cores(manifest, recorded):
    cpus = recorded("pool 5").run.machine
    cpus = cpus.cores * cpus.threads_per_core
    path, profile = manifest(f"sgx.max_threads = {cpus + 8}"), recorded(f"pool {cpus} counted")
    assert "thread-slots" not in remarks(path, profile, cores=cpus)
    assert remarks(path, profile, cores=cpus + 32)["thread-slots"].severity == "warning"


def test_edmm_needs_exinfo(manifest, recorded):
    assert remarks(manifest(EDMM))["no-exinfo"].severity == "warning"
    assert remarks(manifest(EDMM), recorded("arenas 12"))["no-exinfo"].severity == "error"
    assert "no-exinfo" not in remarks(manifest(EDMM, EXINFO)) | remarks(manifest())


def test_unchecked_pointers_are_insecure(manifest):
    assert "insecure" in remarks(manifest("libos.check_invalid_pointers = false"))
    assert not remarks(manifest("libos.check_invalid_pointers = true"))


def test_edmm_churn(manifest, recorded):
    assert remarks(manifest(EDMM), recorded("buffers"))["edmm-churn"].line == 3
    assert "edmm-churn" not in remarks(manifest(), recorded("buffers"))
    assert "no-edmm" in remarks(manifest(EDMM), platform="skylake")


@pytest.mark.parametrize(
    ("id", "use", "enough"),
    [
        ("stack", {"peak_stack_bytes": MIB}, 'sys.stack.size = "2M"'),
        ("brk", {"peak_brk_bytes": MIB}, 'sys.brk.max_size = "1M"'),
        ("descriptors", {"highest_descriptor": 900}, "sys.fds.limit = 901"),
    ],
)
def test_limits(manifest, recorded, id, use, enough):
    profile = changed(recorded("pool 5"), **use)
    assert remarks(manifest(), profile)[id].key == enough.split()[0]
    assert id not in remarks(manifest(enough), profile)


@pytest.mark.parametrize("line", ['sys.stack.size = "4096G"', size("8589934592G")])
def test_a_size_beyond_the_cost_model_is_still_reviewed(manifest, recorded, line):
    assert check(manifest(line, SLOTS), [recorded("pool 5")], host_bytes=GIB).fails
    with pytest.raises(BadInput, match="line 3"):
        predict(recorded("pool 5"), manifest=manifest(line))


def test_files_must_be_covered_and_of_the_right_kind(manifest, recorded):
    profile = recorded(COPY)
    here = profile.run.cwd

    def named(id, *lines):
        found = remarks(manifest(*lines), profile).get(id)
        return {seen.name for seen in found.evidence if here in seen.name} if found else set()

    both = {f"{here}/in", f"{here}/out"}
    assert named("uncovered-files", "sgx.trusted_files = []") == both
    assert named("uncovered-files", 'sgx.trusted_files = ["file:/opt/{{ x }}/"]') == both
    assert named("uncovered-files", 'sgx.trusted_files = ["file:{{ x }}/"]') == set()
    assert named("written-trusted") == {f"{here}/out"}
    mount = f'fs.mounts = [{{ path = "{here}", uri = "file:{here}", type = "%s" }}]'
    assert named("written-trusted", mount % "encrypted") == set()
    assert named("hidden-by-tmpfs", mount % "tmpfs") == {f"{here}/in"}


@pytest.mark.parametrize("listed", [TRUST_ALL, 'sgx.trusted_files = ["file:/usr/"]'])
def test_an_entry_point_that_is_not_there(manifest, recorded, listed):
    path = manifest(listed)
    path.write_text(path.read_text().replace("/usr/bin/sh", "/nope"))
    found = remarks(path, recorded("pool 5"))["entrypoint"]
    assert (found.severity, found.line) == ("error", 1)


@pytest.mark.parametrize("name", ["ld-linux-x86-64.so.2", "libc.so.6"])
@pytest.mark.parametrize(
    "folder", [LIBC, "file:/x/gramine/runtime/glibc", "file:/usr/lib/x86_64-linux-gnu"]
)
def test_a_c_library_must_be_both_mounted_and_listed(manifest, name, folder):
    def found(*names):
        listed = ["file:/usr/bin/sh", *(f"{folder}/{name}" for name in names)]
        mount = f'fs.mounts = [{{ path = "/lib", uri = "{folder}" }}]'
        return remarks(manifest(f"sgx.trusted_files = {json.dumps(listed)}", mount)).get("no-libc")

    both = {"ld-linux-x86-64.so.2", "libc.so.6"}
    assert not found(*both)
    assert found(*both - {name}).severity == "error"
    assert name in found(*both - {name}).message


def test_insecure_options_are_named_and_do_not_fail(manifest):
    review = check(manifest("sgx.debug = true", "loader.insecure__use_host_env = true"))
    assert [(one.severity, one.line) for one in review.findings] == [
        ("insecure", 3),
        ("insecure", 4),
    ]
    assert review.clean


def test_occlum(occlum, recorded):
    assert remarks(occlum("64GB", heap="64GB"))["conflict"].key == "process.default_heap_size"
    assert remarks(occlum("1G"))["bad-value"].line == 3
    assert remarks(occlum(), recorded("reserve 768"))["enclave-size"].severity == "error"
    assert remarks(occlum(threads=4), recorded("pool 5"))["thread-slots"].severity == "error"
    assert not remarks(occlum("1GB"), recorded("reserve 768"))


@pytest.mark.parametrize("words", ["arenas_in_turn 8", "reserve 768", "helpers processes", COPY])
@pytest.mark.parametrize(
    ("runtime", "name"), [("gramine", "app.manifest.template"), ("occlum", "Occlum.json")]
)
def test_what_configure_wrote_is_clean(tmp_path, recorded, words, runtime, name):
    configure(runtime, [recorded(words)], resolve_settings(), tmp_path)
    review = check(tmp_path / name, [recorded(words)])
    if (runtime, words) == ("occlum", "helpers processes"):
        assert review.verdict == "cannot-run"  # Occlum has no fork.
    else:
        assert not review.fails, review.findings
        assert not [one for one in review.findings if one.key and one.severity == "warning"]


def test_exit_statuses_and_the_document(manifest, recorded, tmp_path):
    path, result = manifest(size("{{ size }}"), SLOTS), tmp_path / "review.json"
    asked = ("--check", path, "--profile", recorded("reserve 768").path)
    assert enclavelab("configure", "gramine", *asked, "-Dsize=1G").returncode == 0
    failed = enclavelab("configure", *asked, "-D", "size=512M", "--json", result)
    assert failed.returncode == 3
    assert "line 3, sgx.enclave_size" in failed.stdout
    assert read_result(result).fails
    assert "-D size=VALUE" in check(path).unchecked[0]
    malformed = enclavelab("configure", "--check", manifest("sgx.debug = yes"))
    assert malformed.returncode == 2
    assert "line 3, sgx.debug" in malformed.stderr


def test_a_prediction_takes_the_manifests_settings(manifest, recorded):
    profile = recorded(COPY)
    here = profile.run.cwd
    lines = (size("2G"), EDMM, "sgx.rpc_thread_num = 4", f'sgx.allowed_files = ["file:{here}"]')
    flags = {"enclave_bytes": "2G", "edmm": "true", "responders": 4}
    by_flags = resolve_settings(calling="exitless", overrides=flags, mounts={here: "allowed"})
    ours, theirs = predict(profile, manifest=manifest(*lines)), predict(profile, by_flags)
    assert ours.settings.table() == theirs.settings.table()
    assert ours.counts == theirs.counts != predict(profile).counts


def test_flags_that_contradict_the_manifest_win_and_are_named(manifest, recorded):
    profile, path = recorded(COPY), manifest(size("2G"), "sgx.insecure__rpc_thread_num = 4")
    mounts = {profile.run.cwd: "tmpfs"}
    settings = resolve_settings(calling="exit", overrides={"enclave_bytes": "1G"}, mounts=mounts)
    prediction = predict(profile, settings, manifest=path)
    assert (prediction.sizing.enclave_bytes, prediction.calling) == (GIB, "exit")
    for flag in ("--calling exit", "--set enclave_bytes", "--mount"):
        assert any(text.startswith(flag) and "line" in text for text in prediction.warnings)
    with pytest.raises(BadInput, match=r"line 3, sgx\.enclave_size"):
        predict(profile, manifest=manifest(size("3G")))


def test_a_prediction_finds_only_what_the_manifest_gets_wrong(manifest, recorded):
    def broken(*lines):
        findings = predict(recorded("arenas_in_turn 8"), manifest=manifest(*lines)).findings
        return {
            one.id: one.breaks for one in findings if one.id in ("thread-slots", "malloc-arenas")
        }

    assert broken() == {"thread-slots": True, "malloc-arenas": True}
    assert broken(SLOTS) == {"malloc-arenas": True}
    assert broken(SLOTS, 'loader.env.MALLOC_ARENA_MAX = "1"') == {}


def test_a_review_has_the_engines_findings_and_has_them_once(manifest, recorded):
    def errors(code, *lines):
        review = check(manifest(size("2G"), *lines), [recorded(code)] * 2)
        found = [one.id for one in review.findings if one.severity in ("error", "warning")]
        assert (review.verdict == "needs-changes") == review.fails
        assert not (set(found) - {"lost-locale"} and review.verdict == "runs")
        return [id for id in found if id not in ("lost-locale", "no-exinfo")]

    locks = "import fcntl; fcntl.flock(open('in'), fcntl.LOCK_SH)"
    assert len(errors(locks, SLOTS)) == 1
    assert errors(locks, SLOTS, "sys.experimental__enable_flock = true") == []
    assert errors("arenas_in_turn 8") == ["thread-slots"]
