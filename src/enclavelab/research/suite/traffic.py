"""What is asked of a server, and the loads that ask it.

A wrong reply or an error fails the run. The built-in loads have a thread and one request in flight
for each connection, and report the mean latency and percentiles up to p99.9. For a store, the load
first stores the records, untimed, and by default then does YCSB's workload A. Updates of one record
take turns, and that wait is not in the latency. ab's percentiles are whole milliseconds.
"""

from dataclasses import dataclass
from pathlib import Path

from enclavelab.core.units import KIB
from enclavelab.jobs import Load
from enclavelab.jobs.fields import Value
from enclavelab.jobs.loads.custom import Metric
from enclavelab.research.suite.kernels import kernel_command

_ADDRESS = {"host": "{host}", "port": "{port}"}
_FIGURES = ("operations", "seconds", "latency", "p50", "p95", "p99", "p99.9")
_TIMEOUT_SECONDS = 3600


@dataclass(frozen=True)
class Traffic:
    """What a load asks of a server: how many operations, on how many connections, of what size."""

    operations: int = 50_000
    connections: int = 8
    item_bytes: int = KIB
    """Of the page, or of each value."""
    seed: int = 0
    records: int = 1000
    reads: float = 0.5
    """The share of a store's operations that read. The rest update."""
    skew: float = 0.99
    """The exponent of the keys' Zipf distribution. 0 is uniform."""
    ab: bool = False
    """Load a web server with ab, and not the built-in client."""
    keep_alive: bool = False
    """Whether ab keeps its connections, or makes a new one for each request."""


def store_load(protocol: str, traffic: Traffic) -> Load:
    shared: dict[str, Value] = {
        **_ADDRESS,
        "protocol": protocol,
        "records": traffic.records,
        "value_bytes": traffic.item_bytes,
        "connections": traffic.connections,
        "seed": traffic.seed,
    }
    mix = {"operations": traffic.operations, "reads": traffic.reads, "skew": traffic.skew}
    return _built_in(
        kernel_command("load/ycsb", {"phase": "run", **shared, **mix}),
        kernel_command("load/ycsb", {"phase": "load", **shared}),
        traffic,
    )


def page_load(page: Path, traffic: Traffic, ab: str | None) -> Load:
    """ab checks only each reply's status and length, so the page itself is compared first."""

    def fetch(requests: int) -> list[str]:
        counts = {"requests": requests, "connections": traffic.connections}
        return kernel_command("load/pages", {**_ADDRESS, "file": str(page), **counts})

    warm_up = fetch(traffic.connections)
    if ab is None:
        return _built_in(fetch(traffic.operations), warm_up, traffic)
    counts = ["-n", str(traffic.operations), "-c", str(traffic.connections)]
    counts += ["-k"] if traffic.keep_alive else []
    command = [ab, "-q", "-s", "300", *counts, "http://{host}:{port}/index.html"]
    return Load(command=command, prepare=warm_up, timeout=_TIMEOUT_SECONDS)


def _built_in(command: list[str], prepare: list[str], traffic: Traffic) -> Load:
    return Load(
        command=command,
        prepare=prepare,
        timeout=_TIMEOUT_SECONDS,
        metrics={name: Metric.model_validate({"json": name}) for name in _FIGURES},
        connections=traffic.connections,
        pipeline=1,
    )
