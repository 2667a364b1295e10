"""What the benchmarks share: a redis job, interleaved rounds, and ratios with intervals."""

import random
import socket
import statistics
from collections.abc import Callable, Mapping

from enclavelab.jobs import Job

QUICK_EMULATION = {
    "build_ns": "0ns",
    "build_page_ns": "0ns",
    "build_evict_ns": "0ns",
    "first_use_ns": "0ns",
    "zero_byte_ns": 0,
    "handshake_ns": "0ns",
    "hash_byte_ns": 0,
    "gcm_byte_ns": 0,
    "gcm_setup_ns": "0ns",
    "cold_copy_byte_ns": 0,
    "exitless_worker_spins": 500,
    "exitless_responder_spins": 500,
    "exitless_sleep_step_ns": "50us",
    "exitless_sleep_max_ns": "1ms",
    "retries_before_fallback": 500,
    "retries_before_sleep": 500,
}
"""Overrides for checking behaviour: processes start for free, and nobody polls for long."""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def redis_job(requests: int, keys: int = 1, clients: int = 50) -> Job:
    """GETs over `keys` keys of 200 bytes."""
    client = ["redis-benchmark", "-h", "{host}", "-p", "{port}", "--csv", "-r", str(keys)]
    return Job(
        target={
            "command": ["redis-server", "--bind", "{host}", "--port", "{port}", "--save", ""],
            "port": free_port(),
        },
        load={
            "prepare": [*client, "-t", "set", "-d", "200", "-P", "50", "-n", str(3 * keys + 9999)],
            "command": [*client, "-t", "get", "-c", str(clients), "-n", str(requests)],
        },
    )


def interleave(rounds: int, trials: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
    """Run every trial once in each round, in a new order each time."""
    samples: dict[str, list[float]] = {name: [] for name in trials}
    order = random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(trials), len(trials)):
            samples[name].append(trials[name]())
    return samples


def ratio(samples: list[float], baseline: list[float]) -> str:
    """The median of the rounds' ratios, with its 95% bootstrap interval."""
    ratios = [sample / base for sample, base in zip(samples, baseline, strict=True)]
    draws = random.Random(0)
    medians = [statistics.median(draws.choices(ratios, k=len(ratios))) for _ in range(2000)]
    cuts = statistics.quantiles(medians, n=40)
    return f"{statistics.median(ratios):.3f} ({cuts[0]:.3f} to {cuts[-1]:.3f})"
