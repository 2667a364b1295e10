"""sysbench. An operation is an event, which in its database tests is a transaction. It gives the
mean latency and one percentile, and `--rate` sets a rate. A run fails on a fatal error or a lost
connection.

After an 'ignored error', such as a deadlock, it tries the transaction again and counts it once. So
those are part of a transaction's cost, and no failure.
"""

import re

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.loads.generator import Arguments, Connections, Generator, count, number
from enclavelab.jobs.loads.metrics import Latency, LoadMetrics, percentile_name


def parse(arguments: Arguments, stdout: str, stderr: str) -> LoadMetrics:
    if fatal := re.search(r"^FATAL: (.*)", f"{stdout}\n{stderr}", re.MULTILINE):
        raise JobFailed(
            f"sysbench: {fatal[1]}",
            "Check the server's log, and that the prepare step runs 'sysbench ... prepare'.",
        )
    if lost := count(r"^\s+reconnects:\s+(\d+)", stdout):
        raise JobFailed(
            f"sysbench lost its connection {lost:,} times.", "Check the server's log and limits."
        )
    mean = number(r"^\s+avg:\s+([\d.]+)", stdout)
    percentiles = re.findall(r"^\s+(\d+)th percentile:\s+([\d.]+)", stdout, re.MULTILINE)
    threads = count(r"^Number of threads: (\d+)", stdout)
    return LoadMetrics(
        operations=count(r"^\s+total number of events:\s+(\d+)", stdout),
        throughput=number(r"^\s+transactions:\s+\d+\s+\(([\d.]+) per sec", stdout),
        seconds=None if "transactions:" in stdout else number(r"total time:\s+([\d.]+)s", stdout),
        # Times are rounded to 0.01 ms, so 0 is no figure at all.
        latency=Latency(
            mean=mean / 1e3 if mean else None,
            percentiles={
                percentile_name(rank): float(ms) / 1e3 for rank, ms in percentiles if float(ms)
            },
        ),
        connections=threads,
        pipeline=1,
        threads=threads,
    )


GENERATOR = Generator(
    name="sysbench",
    programs=("sysbench",),
    signature=r"^Running the test with following options:\nNumber of threads: ",
    parse=parse,
    port=lambda arguments: arguments.integer("--mysql-port", "--pgsql-port"),
    connections=Connections(("--threads",), 1, joined=True),
    rate=lambda arguments: arguments.rate("--rate", "--tx-rate"),
)
