"""Each finding has a program that triggers it, and a near twin that does not."""

import sys

import pytest

from enclavelab.core.units import GIB, MIB
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.runtimes.configuring.configuring import configure

EDMM = {"overrides": {"edmm": "true"}}
# So that a short run is enough, however many cores record it.
SLOW_PATHS = {"overrides": {"libos_path_ns": "3us"}}
ONE_ARENA = {"MALLOC_ARENA_MAX": "1"}
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": "1073741824", "MALLOC_MMAP_THRESHOLD_": "33554432"}
# The trigger, its twin with its environment, the options, and a part of the evidence.
PAIRS = {
    "malloc-arenas": ("arenas 12", "arenas 12", ONE_ARENA, {}, "for 13 threads"),
    "large-reservation": ("reserve 4096", "reserve 16", {}, {}, "4 GiB, anonymous, PROT_NONE"),
    "thread-slots": ("pool 16", "reserve 16", {}, {}, "17 threads"),
    "thread-churn": ("workers 500", "workers 1", {}, {}, "501 threads in all"),
    "fork": ("helpers processes", "helpers inline", {}, {}, "forks 3 times"),
    "pipe-tls": ("stream pipe", "stream memory", {}, {}, "31.3 MiB"),
    "edmm-churn": ("buffers", "buffers", KEEP_MEMORY, EDMM, "calls for"),
    "startup": ("reserve 4096", "reserve 16", {}, {}, "maps 4 GiB"),
    "libos-contention": (
        "lookups stat 16",
        "lookups getppid 16",
        {},
        SLOW_PATHS,
        "directory cache",
    ),
    "shared-memory": ("counter shared", "counter private", {}, {}, "1 MiB"),
    "unsupported-syscall": ("lacking timerfd", "lacking mremap", {}, {}, "timerfd_create"),
}


@pytest.fixture
def case(recorded, program):
    return lambda words, env=None: recorded(program("footprints"), *words.split(), env=env)


@pytest.mark.parametrize("name", PAIRS)
def test_the_trigger_has_it_and_its_twin_does_not(case, found, name):
    trigger, twin, env, options, seen = PAIRS[name]
    finding = found(case(trigger), **options)[name]
    assert any(seen in f"{evidence.name} {evidence.detail}" for evidence in finding.evidence)
    assert finding.gain or finding.breaks or name in ("thread-slots", "unsupported-syscall")
    assert name not in found(case(twin, env), **options)
    assert name not in found(case(trigger), platform="sev-snp")


@pytest.mark.parametrize("words", ["reserve 16", "pool 2", "workers 1", "lacking mremap"])
@pytest.mark.parametrize("platform", ["sapphire-rapids", "ice-lake"])
def test_a_healthy_program_has_none(case, found, words, platform):
    ids = found(case(words), platform=platform).keys() & PAIRS.keys()
    assert ids == ({"thread-slots"} if words in ("pool 2", "workers 1") else set())


@pytest.mark.parametrize("runtime", ["gramine", "sdk-port"])
def test_a_second_thread_outgrows_the_default_slots(case, found, runtime):
    finding = found(case("pool 1"), runtime=runtime)["thread-slots"]
    assert finding.severity == "note"
    assert "`enclavelab configure` sets the slots" in finding.fix
    assert "thread-slots" not in found(case("reserve 16"), runtime=runtime)


def test_a_few_arenas_are_found_by_their_time(case, found):
    assert "zeroing them takes" in found(case("arenas 4"))["malloc-arenas"].message
    assert "malloc-arenas" not in found(case("arenas 4", ONE_ARENA))


def test_edmm_is_suggested_for_forks_only_if_it_gains(case, found):
    profile = case("helpers processes")
    assert "edmm" in found(profile, overrides={"build_page_ns": "20us"})["fork"].fix
    assert "edmm" not in found(profile, overrides={"build_page_ns": "1ns"})["fork"].fix


@pytest.mark.parametrize(
    "name", ["malloc-arenas", "large-reservation", "thread-churn", "fork", "pipe-tls"]
)
def test_the_fixed_program_is_cheaper_by_what_was_promised(case, found, name):
    trigger, twin, env, _, _ = PAIRS[name]
    before, after = predict(case(trigger)), predict(case(twin, env))
    gain = found(case(trigger))[name].gain
    saved = sum(before.added_cpu_seconds.values()) - sum(after.added_cpu_seconds.values())
    assert gain.cpu_seconds == pytest.approx(saved, rel=0.2)
    sooner = before.enclave.startup_seconds - after.enclave.startup_seconds
    assert gain.startup_seconds == pytest.approx(sooner, rel=0.2, abs=0.02)


@pytest.mark.parametrize(
    ("name", "words", "options"),
    [
        ("malloc-arenas", "arenas 12", EDMM),
        ("malloc-arenas", "arenas 12", {"runtime": "scone"}),
        ("thread-slots", "pool 16", EDMM),
        ("thread-slots", "pool 16", {"runtime": "scone"}),
        ("pipe-tls", "stream pipe", {"runtime": "scone"}),
        ("pipe-tls", "workers 500", {}),
        ("thread-churn", "helpers processes", {}),
        ("edmm-churn", "buffers", {}),
        ("edmm-churn", "reserve 4096", EDMM),
        ("large-reservation", "arenas 12", {}),
        ("large-reservation", "fill 300", {}),
        ("libos-contention", "lookups stat 16", {"cores": 1, **SLOW_PATHS}),
        ("unsupported-syscall", "lacking timerfd", {"runtime": "scone"}),
    ],
)
def test_it_is_absent_where_it_does_not_apply(case, found, name, words, options):
    assert name not in found(case(words), **options)


def test_an_enclave_that_is_too_small_breaks_the_program(case, found):
    small = {"overrides": {"enclave_bytes": "256M"}}
    finding = found(case("fill 300"), **small)["large-reservation"]
    assert finding.breaks
    assert 'sgx.enclave_size = "512M"' in finding.fix
    assert finding.options == ["--set", "enclave_bytes=512M"]
    arenas = found(case("arenas 12"), **small)
    assert arenas["malloc-arenas"].breaks
    assert "large-reservation" not in arenas


def test_an_enclave_that_is_too_large_is_shrunk(case, found):
    finding = found(case("reserve 16"), overrides={"enclave_bytes": "8G"})["startup"]
    assert finding.options == ["--set", "enclave_bytes=256M"]
    assert finding.gain.memory_bytes == 8 * GIB - 256 * MIB


def test_edmm_is_advised_only_where_the_processor_has_it(case, found):
    profile = case("arenas 12")
    with_sgx2 = found(profile, overrides={"build_page_ns": "20us"})["startup"]
    assert with_sgx2.options == ["--set", "edmm=true"]
    assert "sgx.use_exinfo = true" in with_sgx2.fix
    assert "edmm" not in found(profile, platform="skylake")["startup"].fix


def test_each_runtime_gets_its_own_key(case, found):
    assert "sgx.max_threads = 25" in found(case("pool 16"))["thread-slots"].fix
    assert "TCSNum" in found(case("pool 16"), runtime="sdk-port")["thread-slots"].fix
    assert "SCONE_HEAP" in found(case("reserve 4096"), runtime="scone")["large-reservation"].fix
    assert found(case("helpers processes"), runtime="sdk-port")["fork"].breaks


def test_shared_memory_breaks_the_program(case, found):
    finding = found(case("counter shared"))["shared-memory"]
    assert finding.breaks
    assert "threads" in finding.fix


def test_a_hidden_fork_names_the_child(recorded):
    profile = recorded(sys.executable, "-c", "import subprocess; subprocess.run(['uname'])")
    findings = predict(profile, resolve_settings()).findings
    (fork,) = (finding for finding in findings if finding.id == "fork")
    assert fork.evidence[0].name.endswith("/uname")
    assert "python" in fork.evidence[0].detail


def test_unchecked_pointers_come_with_their_risk(case, found):
    dear = {"pointer_check_ns": "50us"}
    finding = found(case("lookups stat 16"), overrides=dear)["libos-contention"]
    assert finding.options == ["--set", "check_pointers=false"]
    assert "the host's memory" in finding.security


def test_a_finding_names_the_size_that_configure_writes(case, found, tmp_path):
    for threads in (12, 20, 28):
        profile = case(f"arenas {threads}")
        values = configure(
            "gramine", profile, resolve_settings(), tmp_path / str(threads), env=ONE_ARENA
        )
        size = next(each.value for each in values.values if each.key == "sgx.enclave_size")
        assert f'sgx.enclave_size = "{size}"' in found(profile)["malloc-arenas"].fix
