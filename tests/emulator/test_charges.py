"""What the emulator counts and charges."""

import pytest

from emulation import emulate, quick
from enclavelab.jobs import Job, Target
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from support import need

READS = 1_000_000
INSERTS = "pragma synchronous=off; create table t(x);" + "insert into t values (1);" * 200


def load_backs_per_read(program, mebibytes: int, **more) -> float:
    settings = quick("paging", epc_bytes="92MiB", **more)
    done = emulate(settings, program("random_reads"), mebibytes, READS)
    assert done.status == 0
    return (done.totals.counts["epc_load_backs"] - done.totals.counts["epc_first_uses"]) / READS


def test_uniform_reads_miss_the_share_that_does_not_fit(program):
    assert load_backs_per_read(program, 256) == pytest.approx(1 - 92 / 256, abs=0.05)


def test_nothing_is_loaded_back_when_it_fits(program):
    assert load_backs_per_read(program, 64) == 0


def test_a_replica_takes_half_of_the_epc(program):
    missed = load_backs_per_read(program, 64, epc_replicas=2)
    assert missed == pytest.approx(1 - 46 / 64, abs=0.06)


def test_start_up_is_counted_apart_and_as_predicted():
    settings = resolve_settings(platform="coffee-lake", overrides={"enclave_bytes": "4G"})
    counts = emulate(settings, "true").totals.counts
    predicted = predict(Job(target=Target(command=["true"])), settings).counts
    assert counts["startup_epc_allocations"] == predicted.startup_epc_pages.allocations == 2**20
    for name in ("evictions", "load_backs"):
        expected = getattr(predicted.startup_epc_pages, name)
        assert counts[f"startup_epc_{name}"] == pytest.approx(expected, abs=300)
    assert counts["startup_epc_evictions"] > 10**6 > 1000 > counts["epc_evictions"]
    assert counts["modelled_tlb_flushes"] >= counts["exits"] + counts["epc_faults"]


def test_ocalls_agree_with_the_prediction(tmp_path):
    command, settings = [need("sqlite3", "sqlite3"), "a.db", INSERTS], resolve_settings()
    predicted = predict(Job(target=Target(command=command, cwd=str(tmp_path))), settings)
    (tmp_path / "a.db").unlink()
    counts = emulate(settings, *command, cwd=tmp_path).totals.counts
    assert counts["ocalls"] == pytest.approx(predicted.counts.ocalls, rel=0.05)


@pytest.mark.parametrize("fast_path", [0, 1])
def test_clock_reads_are_ocalls_without_a_fast_path(program, fast_path):
    settings = quick("exit", clock_fast_path=fast_path)
    none, many = (
        emulate(settings, program("responders"), "clock_reads", reads).totals for reads in (0, 1000)
    )
    counts = many.since(none).counts
    assert counts["clock_reads"] == 1000
    assert counts["ocalls"] == (0 if fast_path else 1000)


def test_an_encrypted_file_costs_its_crypto(tmp_path):
    def crypto_seconds(kind: str) -> float:
        settings = resolve_settings(mounts={str(tmp_path): kind}, overrides={"hash_byte_ns": 0})
        command = ["dd", "if=/dev/zero", f"of={kind}", "bs=4096", "count=1000"]
        return emulate(settings, *command, cwd=tmp_path).totals.added_cpu_seconds["file_crypto"]

    once_over = 4096 * 1000 * resolve_settings().values["gcm_byte_ns"] / 1e9
    assert once_over <= crypto_seconds("encrypted") - crypto_seconds("allowed") < 4 * once_over


def test_a_preempted_thread_does_not_pay_for_that_as_a_wait_for_the_lock(program, tmp_path):
    def library_seconds(threads: int) -> float:
        costs = {"ocall_ns": 0, "refill_ns": 0, "libos_io_ns": "1us", "pointer_check_ns": "1ns"}
        mounts = {str(tmp_path): "allowed"}
        settings = resolve_settings(cores=1, smt=1, mounts=mounts, overrides=costs)
        script = f"exec {program('calls')} {threads} {120_000 // threads} 0 2>log"
        done = emulate(settings, "sh", "-c", script, cwd=tmp_path)
        return done.totals.added_cpu_seconds["library_os"]

    # The lock is held for a thousandth of a call's price, so no queue for it can add this much.
    assert library_seconds(8) == pytest.approx(library_seconds(1), rel=0.2)


def test_each_fork_builds_an_enclave():
    def fork_seconds(build: str) -> float:
        done = emulate(quick("exit", build_ns=build), "sh", "-c", "(:); (:); :")
        return done.totals.added_cpu_seconds["fork"]

    assert fork_seconds("50ms") - fork_seconds("0ms") == pytest.approx(0.1, rel=0.05)


def test_edmm_charges_for_each_page(program):
    def edmm_seconds(edmm: int) -> float:
        settings = quick("exit", edmm=edmm, edmm_add_ns="10us", edmm_change_ns="0ns")
        return emulate(settings, program("random_reads"), 32, 0).totals.added_cpu_seconds["edmm"]

    assert edmm_seconds(0) == 0
    assert edmm_seconds(1) >= 0.8 * (32 << 20) / 4096 * 10e-6


@pytest.mark.parametrize(("access", "transfers"), [("read", 81.1), ("update", 179.4)])
def test_a_scan_waits_for_the_encryption_engine(program, access, transfers):
    settings = resolve_settings(platform="skylake", overrides={"engine_transfer_ns": 40})
    done = emulate(settings, program("visits"), "scan", access)
    # Twelve passes over 48 MiB. The engine also works during the program's own time.
    engine_seconds = 12 * 12_288 * transfers * 40e-9
    assert 0 < done.totals.added_cpu_seconds["memory"] < 1.35 * engine_seconds
    assert done.seconds > 0.65 * engine_seconds
