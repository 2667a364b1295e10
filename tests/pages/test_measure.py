"""Measuring on backends, calibrating, and predicting from a platform file of one's own."""

from enclavelab.platforms import load_platform

SHORTENED = {
    "enclavelab run ": "enclavelab run --runs 1 --warmup 0 ",
    # As the page tells a reader who has no SGX.
    "calibrate --on gramine-sgx": "calibrate --on emulator --only clock --runs 3",
}


def test_the_page_can_be_followed(run_page, gramine, redis_job, tmp_path):
    printed = " ".join(run_page("measure", SHORTENED).split())

    assert "emulated" in printed
    assert "no-enclave" in printed
    calibrated, base = load_platform(tmp_path / "my.toml"), load_platform("ice-lake")
    assert calibrated.basis == "emulated"
    assert calibrated.constants["clock_fast_path"].origin == "fitted"
    assert calibrated.constants["ocall_ns"] == base.constants["ocall_ns"]
    ours = load_platform(tmp_path / "ours.toml").constants
    assert ours["epc_bytes"].range == (8 << 30, 8 << 30)
    assert (ours["ocall_ns"].value, ours["ocall_ns"].range) == (5200, (4800, 6000))
