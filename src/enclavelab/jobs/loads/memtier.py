"""memtier_benchmark. It gives the mean latency and its percentiles. A run fails on an error reply
or a connection error. `--rate-limiting` sets a rate for each connection.

It counts error replies as throughput, and shows them only on stderr.
"""

import re

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.loads.generator import Arguments, Connections, Generator, count, number
from enclavelab.jobs.loads.metrics import LoadMetrics, latency_in

_STUCK = r"Connection error: .*"


def parse(arguments: Arguments, stdout: str, stderr: str) -> LoadMetrics:
    if errors := re.findall(rf"handle error response: .*|{_STUCK}", stderr + stdout):
        raise JobFailed(
            f"memtier_benchmark had {len(errors):,} errors, first '{errors[0].strip()}'.",
            "Check the server's settings and log, and memtier's --protocol.",
        )
    totals = _totals(stdout)
    throughput = totals.get("Ops/sec")
    threads = count(r"^(\d+)\s+Threads", stdout)
    per_thread = count(r"^(\d+)\s+Connections per thread", stdout)
    connections = threads * per_thread if threads and per_thread else None
    return LoadMetrics(
        operations=_operations(stdout, stderr, connections, throughput),
        throughput=throughput,
        latency=latency_in(totals, 1e3, "Avg. Latency", r"p([\d.]+) Latency"),
        connections=connections,
        pipeline=arguments.integer("--pipeline", default=1),
        threads=threads,
    )


def _totals(stdout: str) -> dict[str, float]:
    """The last Totals row by column. With several runs, that is their average."""
    headers = re.findall(r"^Type\s+(Ops/sec.*)", stdout, re.MULTILINE)
    rows = re.findall(r"^Totals\s+(.*)", stdout, re.MULTILINE)
    if not (headers and rows):
        return {}
    cells = zip(re.findall(r"\S+(?: Latency)?", headers[-1]), rows[-1].split(), strict=False)
    return {name: float(text) for name, text in cells if text[0].isdigit()}


def _operations(
    stdout: str, stderr: str, connections: int | None, throughput: float | None
) -> int | None:
    """The report has no count. The last progress line of each run has the exact one."""
    if runs := dict(re.findall(r"\[RUN #(\d+) [^\]]*\][^:\[]*:\s+(\d+) ops", stderr + stdout)):
        return sum(map(int, runs.values()))
    repeats = count(r"AVERAGE RESULTS \((\d+) runs", stdout) or 1
    if connections and (requests := count(r"^(\d+)\s+Requests per client", stdout)):
        return repeats * connections * requests
    if throughput and (seconds := number(r"^(\d+)\s+Seconds", stdout)):
        return round(repeats * throughput * seconds)
    return None


def _port(arguments: Arguments) -> int | None:
    if arguments.values("-S", "--unix-socket", "-u", "--uri"):
        return None
    return arguments.integer("-p", "--port", default=6379)


GENERATOR = Generator(
    name="memtier_benchmark",
    programs=("memtier_benchmark",),
    signature=r"^\d+\s+Connections per thread",
    parse=parse,
    port=_port,
    stuck=_STUCK,
    connections=Connections(
        ("-c", "--clients"),
        50,
        lambda given: given.integer("-t", "--threads", default=4),
        per_thread=True,
    ),
    rate=lambda given: given.rate("--rate-limiting"),
    rate_is_per_connection=True,
)
