"""Settings that keep emulated runs short, and running a command under them."""

import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from enclavelab.jobs import Job, Launch, Target, run_job
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import Settings, resolve_settings
from enclavelab.runtimes.backend import Totals

RESPONDER_MODES = ["exitless", "switchless", "mn", "sse-software"]
SETUPS = ["exit", *RESPONDER_MODES, "paging"]
"""Each calling mode, and `exit` with a small EPC."""

QUICK = {
    "build_ns": "0ns",
    "build_page_ns": "0ns",
    "build_evict_ns": "0ns",
    "first_use_ns": "0ns",
    "zero_byte_ns": 0,
    "version_array_share": 0,
    "libos_resident_bytes": 0,
    "shim_resident_bytes": 0,
    "ocall_ns": "200ns",
    "sdk_ocall_ns": "200ns",
    "host_call_ns": "0ns",
    "handshake_ns": "0ns",
    "hash_byte_ns": 0,
    "gcm_byte_ns": 0,
    "gcm_setup_ns": "0ns",
    "cold_copy_byte_ns": 0,
    "copy_byte_ns": 0,
    "tuned_gcm_byte_ns": 0,
    "exitless_worker_spins": 500,
    "exitless_responder_spins": 500,
    "exitless_sleep_step_ns": "50us",
    "exitless_sleep_max_ns": "1ms",
    "retries_before_fallback": 500,
    "retries_before_sleep": 500,
}
"""Overrides for checking behaviour: processes start for free, and nobody polls for long."""


def quick(setup: str, runtime: str = "gramine", **overrides: float | str) -> Settings:
    """Settings for one of `SETUPS`, without the costs that take seconds."""
    if setup == "sse-software" and len(os.sched_getaffinity(0)) < 2:
        pytest.skip("sse-software needs two processors")
    if setup == "paging":
        paging = {"epc_bytes": "8MiB", "epc_fault_ns": "1us"}
        return resolve_settings(
            platform="skylake", runtime=runtime, overrides=QUICK | paging | overrides
        )
    return resolve_settings(calling=setup, runtime=runtime, overrides=QUICK | overrides)


@dataclass(frozen=True)
class Run:
    status: int
    output: str
    totals: Totals
    seconds: float


def emulate(settings: Settings, *command: object, cwd: Path = Path(), ported: bool = False) -> Run:
    """Run a batch command under the emulator, however it ends."""
    words = [str(word) for word in command]
    job = Job(target=Target(command=words, cwd=str(cwd), timeout=60))
    backend = open_backend("emulator", settings, launch=Launch(output="capture"), ported=ported)
    with backend.session(job) as session:
        outcome = run_job(job, session.launch, check=False)
        return Run(outcome.exit_status, outcome.output, session.totals(), outcome.seconds)
