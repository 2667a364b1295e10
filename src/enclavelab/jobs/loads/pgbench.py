"""pgbench. An operation is a transaction, and one that succeeds on a retry counts once. It gives
the mean latency, and `-R` sets a rate. A run fails on a failed or skipped transaction, or an
aborted client.

It exits with 0 although transactions failed.
"""

import re

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.loads.generator import Arguments, Connections, Generator, count, number
from enclavelab.jobs.loads.metrics import Latency, LoadMetrics


def parse(arguments: Arguments, stdout: str, stderr: str) -> LoadMetrics:
    if aborted := re.search(r"client \d+ (?:script \d+ )?aborted.*", stderr + stdout):
        raise JobFailed(f"pgbench: {aborted[0]}", "Check the script and the server's log.")
    if failed := count(r"^number of failed transactions: (\d+)", stdout):
        raise JobFailed(
            f"pgbench had {failed:,} transactions fail to serialize or end in a deadlock.",
            "Let it retry them with --max-tries, or use a larger scale or fewer clients.",
        )
    if skipped := count(r"^number of transactions skipped: (\d+)", stdout):
        raise JobFailed(
            f"pgbench fell behind its rate, and skipped {skipped:,} transactions.",
            "Lower its --rate, or leave out --latency-limit.",
        )
    mean = number(r"^latency average = ([\d.]+) ms", stdout)
    return LoadMetrics(
        operations=count(r"^number of transactions actually processed: (\d+)", stdout),
        throughput=number(r"^tps = ([\d.]+) \(", stdout),
        latency=Latency(mean=None if mean is None else mean / 1e3),
        connections=count(r"^number of clients: (\d+)", stdout),
        pipeline=1,
        threads=count(r"^number of threads: (\d+)", stdout),
    )


GENERATOR = Generator(
    name="pgbench",
    programs=("pgbench",),
    signature=r"^transaction type: .*\nscaling factor: ",
    parse=parse,
    # The default can come from the environment, and a connection string overrides the option.
    port=lambda given: (
        None
        if any(
            "port=" in word.removeprefix("--port=") or "://" in word for word in given.words or ()
        )
        else given.integer("-p", "--port")
    ),
    connections=Connections(("-c", "--client"), 1),
    rate=lambda given: given.rate("-R", "--rate"),
)
