"""The backend sgx-sdk. The tests that take `sdk` need the real one, in $SGX_SDK."""

import os
import subprocess

import pytest

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.programs import workloads_path
from enclavelab.jobs import Launch
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.reading import job_from_command_line as command
from enclavelab.measure import take_sample
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import resolve_settings
from enclavelab.runtimes.launching import evidence
from enclavelab.runtimes.launching.base import explain
from enclavelab.runtimes.sdk import messages
from enclavelab.runtimes.sdk.build import check_image, find_toolkit, illegal_instructions
from enclavelab.runtimes.sdk.configuration import read_keys, with_keys
from support import need


def cross(*arguments):
    return command([str(workloads_path()), "boundary", "cross", *arguments])


def simulated(settings=None, **keys):
    keys, launch = {"SGX_MODE": "SIM", **keys}, Launch(output="capture")
    return open_backend("sgx-sdk", settings, launch=launch, configuration=keys)


@pytest.fixture
def empty_sdk(tmp_path, monkeypatch):
    """Enough to open the backend, on a machine without SGX."""
    signer = tmp_path / "bin" / "x64" / "sgx_sign"
    signer.parent.mkdir(parents=True)
    signer.touch(0o755)
    monkeypatch.setenv("SGX_SDK", str(tmp_path))
    monkeypatch.setattr(evidence, "DEVICES", ())


@pytest.fixture
def sdk(tmp_path_factory, monkeypatch):
    if not os.environ.get("SGX_SDK"):
        pytest.skip("the real sgx-sdk is not in $SGX_SDK")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "sdk-cache"))


def test_a_missing_sdk_says_what_to_set(tmp_path, monkeypatch):
    monkeypatch.setenv("SGX_SDK", str(tmp_path))
    with pytest.raises(BadInput, match="no SGX SDK") as error:
        open_backend("sgx-sdk")
    assert "set SGX_SDK" in error.value.fix


def test_a_missing_source_says_what_to_set(empty_sdk, tmp_path, monkeypatch):
    monkeypatch.setenv("ENCLAVELAB_SOURCE", str(tmp_path))
    with pytest.raises(BadInput, match="enclavelab's source") as error:
        open_backend("sgx-sdk")
    assert "ENCLAVELAB_SOURCE" in error.value.fix


def test_without_a_device_it_simulates_and_claims_no_enclave(empty_sdk):
    backend = open_backend("sgx-sdk")
    assert (backend.mode, backend.basis, backend.uses_enclave) == ("SIM", "no-enclave", False)
    with pytest.raises(BadInput, match="needs SGX"):
        open_backend("sgx-sdk", configuration={"SGX_MODE": "HW"})


@pytest.mark.parametrize(
    "job", [command(["echo", "a", "b", "form=ported"]), cross(), cross("form=whole")]
)
def test_only_ported_jobs_are_taken(empty_sdk, job):
    with pytest.raises(BadInput, match="only the ported workloads"):
        simulated().build(job, no_progress)


def test_calls_that_it_cannot_make_are_refused(empty_sdk):
    with pytest.raises(BadInput, match="cannot make exitless calls"):
        simulated(resolve_settings(calling="exitless"))
    backend = simulated(resolve_settings(runtime="sdk-port", calling="switchless"))
    with pytest.raises(BadInput, match="makes ordinary calls"):
        backend.build(cross("form=ported"), no_progress)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"HeapMaxSiz": 1}, "HeapMaxSize"),
        ({"TCSNum": "many"}, "whole number"),
        ({"num_tworkers": 0}, "from 1"),
        ({"SGX_MODE": "fast"}, "HW or SIM"),
    ],
)
def test_bad_keys_get_their_fix(keys, said):
    with pytest.raises(BadInput) as error:
        read_keys(keys)
    assert said in error.value.fix


def test_sizes_that_depend_on_a_key_follow_it():
    _, keys = read_keys({"HeapMaxSize": "0x2000", "HeapMinSize": 4096})
    root = with_keys("<C><HeapInitSize>0x9000</HeapInitSize><TCSNum>3</TCSNum></C>", keys)
    assert {each.tag: each.text for each in root} == {
        "HeapMaxSize": "8192",
        "HeapInitSize": "8192",
        "HeapMinSize": "4096",
        "TCSNum": "3",
    }


def test_calls_that_fell_back_are_never_silent():
    line = "sgx-sdk: switchless {} processed={} missed={}\n".format
    totals = messages.switchless_totals(line("ecalls", 9, 1) * 2 + line("ocalls", 0, 0))
    assert (totals.counts["switchless_ecalls"], totals.counts["fallback_ecalls"]) == (18, 2)
    assert not totals.warnings
    assert "OCALLs fell back" in messages.switchless_totals(line("ocalls", 0, 3)).warnings[0]
    with pytest.raises(JobFailed, match="All 5,000 switchless ECALLs fell back"):
        messages.switchless_totals(line("ecalls", 0, 5000) + line("ocalls", 70, 0))


def test_too_few_thread_slots_name_the_key():
    log = "sgx-sdk: an ECALL failed with status 0x1003\n"
    assert "TCSNum" in explain(JobFailed("It failed.", ""), log, messages.FAILURES).fix


def test_the_scan_finds_what_faults_in_compiled_code(tmp_path):
    (tmp_path / "a.s").write_text(
        "ours: cpuid; syscall; rdtsc; int $0x80; rep outsb; ret\n"
        "harmless: inc %eax; int3; insertps $0, %xmm0, %xmm1; rdrand %eax; call syscall; ret\n"
        "syscall: ret\n"
        "theirs: syscall; ret\n"
    )
    subprocess.run([need("cc", "gcc"), "-c", "a.s"], cwd=tmp_path, check=True)
    dump = [need("objdump", "binutils"), "--disassemble", "--no-show-raw-insn", "a.o"]
    listing = subprocess.check_output(dump, cwd=tmp_path, text=True)
    assert illegal_instructions(listing, {"theirs"}) == [
        ("ours", code) for code in ("CPUID", "SYSCALL", "RDTSC", "INT", "OUTSB")
    ]
    (tmp_path / "enclave.listing").write_text(listing)
    (tmp_path / "sdk.symbols").write_text("lib.a[b.o]:\ntheirs T 0 3\n")
    with pytest.raises(BadInput, match=r"CPUID in ours, .* and 2 more"):
        check_image(tmp_path)


def test_ordinary_calls_cross_with_their_buffers(sdk):
    backend = simulated()
    job = cross("form=ported", "threads=3", "ocalls=2", "bytes=999", "inside_bytes=80000000")
    sample = take_sample(job, backend)
    assert backend.basis == "no-enclave"
    assert "simulation mode" in " ".join(sample.warnings)


def test_the_workers_account_for_every_switchless_call(sdk):
    job = cross("form=switchless", "ecalls=50", "ocalls=2", "bytes=999")
    counts = take_sample(job, simulated()).counts
    assert counts["switchless_ecalls"] + counts["fallback_ecalls"] == 50
    assert counts["switchless_ocalls"] + counts["fallback_ocalls"] == 100


@pytest.mark.parametrize(
    ("arguments", "key", "number"),
    [
        (["form=ported", "inside_bytes=9000000"], "HeapMaxSize", 1 << 20),
        (["form=ported", "bytes=9000000", "ecalls=1"], "HeapMaxSize", 1 << 20),
        (["form=ported", "threads=4", "ocalls=100000", "ecalls=2"], "TCSNum", 1),
    ],
)
def test_an_enclave_that_is_too_small_names_the_key(sdk, arguments, key, number):
    with pytest.raises(JobFailed) as error:
        take_sample(cross(*arguments), simulated(**{key: number}))
    assert error.value.fix.startswith(f"Raise {key}.")


def test_an_image_for_hardware_links_passes_the_scan_and_signs(sdk):
    toolkit = find_toolkit()
    linked = toolkit.link("HW", no_progress)
    assert "enclu" in (linked / "enclave.listing").read_text()
    assert toolkit.sign(linked, "<EnclaveConfiguration/>", no_progress).is_file()
    assert toolkit.link("HW", pytest.fail) == linked
