"""redis-benchmark, in its full, quiet and CSV forms. It gives the mean latency, p50, p95 and p99,
or only p50 with `-q`. A run fails on an error reply, or if no test ran or it could not connect.
Inside a script, only the full form gives a count of operations.

It runs its tests one after another.
"""

import csv
import re
from collections.abc import Iterator

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.loads.generator import Arguments, Connections, Generator
from enclavelab.jobs.loads.metrics import LoadMetrics, latency_in, mixed_latency

_FULL = re.compile(
    r"(\d+) requests completed in.*?throughput summary: ([\d.]+|inf) requests per second"
    r"\s+latency summary \(msec\):\n([^\n]+)\n([^\n]+)",
    re.DOTALL,
)
# Before 6.2 it has no summary, but the share of requests within each of many times.
_OLD_FULL = re.compile(
    r"(\d+) requests completed in[^=]*?((?:^[\d.]+% <= [\d.]+ milliseconds\n)+)"
    r"([\d.]+|inf) requests per second$",
    re.MULTILINE,
)
_HEADER = '"test","rps"'
_QUIET = re.compile(r": ([\d.]+|inf) requests per second(?:, p50=([\d.]+) msec)?$", re.MULTILINE)


_Test = tuple[int | None, str, dict[str, str]]
"""Its requests, its rate, and its latencies in milliseconds."""


def parse(arguments: Arguments, stdout: str, stderr: str) -> LoadMetrics:
    if error := re.search(r"Error from server.*", stderr + stdout):
        raise JobFailed(f"redis-benchmark: {error[0]}", "Check the server's settings and log.")
    requests = arguments.integer("-n", default=100_000)
    tests = [*_csv_tests(stdout, requests)] or [*_full_tests(stdout)]
    tests = tests or [*_old_full_tests(stdout)] or [*_quiet_tests(stdout, requests)]
    if not tests and "requests completed in" in stdout:
        raise ValueError("a test ran, and its figures are missing")
    if not tests:
        raise JobFailed(
            "redis-benchmark ran no test.", "Check the names after -t, such as -t set,get."
        )
    rates = [float(rate) for _, rate, _ in tests]
    if any(not 0 < rate < float("inf") for rate in rates):
        raise JobFailed("redis-benchmark's run was too short to time.", "Raise its -n.")
    threads = arguments.integer("--threads", default=1)
    return LoadMetrics(
        operations=sum(made or 0 for made, _, _ in tests) or None,
        # Every test makes the same number of requests, so the rate is the harmonic mean.
        throughput=len(tests) / sum(1 / rate for rate in rates),
        latency=mixed_latency([(1, latency_in(row, 1e3, "avg")) for _, _, row in tests]),
        connections=arguments.integer("-c", default=50),
        pipeline=arguments.integer("-P", default=1),
        threads=1 if threads == 0 else threads,
    )


def _csv_tests(stdout: str, requests: int | None) -> Iterator[_Test]:
    lines = [line for line in stdout.splitlines() if line.startswith('"')]
    names = ["rps"]  # all that there is before 6.2, which prints no header
    if lines and lines[0].startswith(_HEADER):
        names = next(csv.reader([lines.pop(0)]))[1:]
    for line in lines:
        # The test's name is a command as typed, and its quotes are not escaped.
        row = dict(zip(names, line.strip('"').split('","')[-len(names) :], strict=False))
        milliseconds = {name.removesuffix("_latency_ms"): text for name, text in row.items()}
        yield requests, row["rps"], milliseconds


def _full_tests(stdout: str) -> Iterator[_Test]:
    for requests, rate, names, values in _FULL.findall(stdout):
        yield int(requests), rate, dict(zip(names.split(), values.split(), strict=False))


def _old_full_tests(stdout: str) -> Iterator[_Test]:
    """Each line is that of the first request to take so long, and its time is rounded down.

    So the requests up to the next line's all took that long. That is too coarse for a mean, and
    a percentile is given only where it is not 0.
    """
    for requests, table, throughput in _OLD_FULL.findall(stdout):
        rows = re.findall(r"([\d.]+)% <= ([\d.]+)", table)
        milliseconds = {}
        for percent in (50, 95, 99):
            reached = [time for share, time in rows if float(share) <= percent]
            if reached and float(reached[-1]):
                milliseconds[f"p{percent}"] = reached[-1]
        yield int(requests), throughput, milliseconds


def _quiet_tests(stdout: str, requests: int | None) -> Iterator[_Test]:
    for throughput, median in _QUIET.findall(stdout):
        yield requests, throughput, {"p50": median} if median else {}


def _port(arguments: Arguments) -> int | None:
    return None if arguments.values("-s", "-u") else arguments.integer("-p", default=6379)


GENERATOR = Generator(
    name="redis-benchmark",
    programs=("redis-benchmark", "valkey-benchmark"),
    signature=r'^"test","rps"|\A(?s:.*?)(?:throughput summary: |requests per second, p50='
    r"|% <= [\d.]+ milliseconds\n[\d.]+ requests per second$)"
    r'|\A"[A-Z][^"\n]*","\d+\.\d\d"$',
    parse=parse,
    port=_port,
    stuck=r"Could not connect to \w+ at .*",
    connections=Connections(("-c",), 50),
)
