"""Sizing for a target, from real recordings whose machine is then restated."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from enclavelab.core.units import GIB, MIB, parse_size
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.profiles import sizing


@pytest.fixture
def case(recorded, program):
    return lambda *words, env=None: recorded(program("footprints"), *words, env=env)


def on_cpus(profile, cpus):
    machine = profile.run.machine.model_copy(update={"cores": cpus, "threads_per_core": 1})
    return profile.model_copy(update={"run": profile.run.model_copy(update={"machine": machine})})


@pytest.mark.parametrize("words", [("reserve", 4096), ("arenas", 6), ("pool", 16)])
@pytest.mark.parametrize("runtime", ["gramine", "scone"])
def test_the_enclave_is_the_one_that_is_priced(case, words, runtime):
    profile, settings = case(*words), resolve_settings(runtime=runtime)
    need = sizing.memory_need(profile, settings)
    assert need.enclave.bytes == predict(profile, settings).sizing.enclave_bytes
    assert need.mapped_bytes < need.least.needed_bytes <= need.least.bytes <= need.enclave.bytes


def test_stacks_are_the_runtimes(case):
    small, large = (
        sizing.memory_need(case("pool", 16), resolve_settings(overrides={"stack_bytes": size}))
        for size in ("1M", "65M")
    )
    assert large.mapped_bytes - small.mapped_bytes == GIB
    assert (small.enclave.bytes, large.enclave.bytes) == (256 * MIB, 2 * GIB)


def test_arenas_follow_the_threads_up_to_glibcs_limit(case):
    profile = on_cpus(case("arenas_in_turn", 6), 2)
    fixed = sizing.malloc_arenas(profile, sizing.thread_need(profile, 32), 32)
    assert fixed.recorded == fixed.on_target
    assert fixed.recorded in (5, 6)  # The peak can come while the last is being made.
    for per_cpu, expected in ((1, fixed.recorded + 30), (100, 8 * 32 - 1)):
        threads = sizing.thread_need(profile, 32, per_cpu=per_cpu)
        assert sizing.malloc_arenas(profile, threads, 32).on_target == expected
    settings = resolve_settings(cores=32)
    assert sizing.memory_need(profile, settings, per_cpu=1).enclave.bytes == 4 * GIB
    single = sizing.memory_need(profile, settings, per_cpu=1, single_arena=True)
    assert single.enclave.bytes == 256 * MIB


def test_a_pool_follows_the_cores_only_if_the_program_counted_them(case):
    assert sizing.threads_per_cpu([on_cpus(case("pool", 16), 8)]) == 0
    counting = on_cpus(case("pool", 16, "counted"), 8)
    need = sizing.thread_need(counting, 64)
    assert (need.recorded, need.threads, need.follows_cores) == (17, 129, True)
    assert sizing.thread_need(counting, 1).threads == 17
    assert sizing.threads_per_cpu([on_cpus(counting, 64)]) == 0


def test_two_machines_settle_it(case):
    few, many = case("pool", 2), case("pool", 16, "counted")
    assert sizing.threads_per_cpu([on_cpus(few, 2), on_cpus(many, 16)]) == 1
    assert sizing.threads_per_cpu([on_cpus(many, 2), on_cpus(many, 16)]) == 0


def test_one_thread_gets_more_than_gramines_default(case):
    assert sizing.thread_need(case("reserve", 16), 64).slots == 8


def test_the_largest_reservation_is_no_arena(case):
    assert sizing.largest_reservation(case("reserve", 4096))[1].bytes == 4 * GIB
    assert sizing.largest_reservation(case("arenas", 6))[1].bytes < 8 * MIB


def test_an_arena_that_is_half_trimmed_at_the_peak_counts_as_one(case):
    (process,) = case("half_trimmed").processes
    large = [each for each in process.mappings if each.bytes > 8 * MIB]
    assert [(sizing.is_arena(each), each.count) for each in large] == [(True, 1), (True, 1)]


@given(st.integers(1, 1 << 48))
def test_a_manifest_size_is_enough(size):
    assert 0 <= parse_size(sizing.manifest_size(size)) - size < MIB
