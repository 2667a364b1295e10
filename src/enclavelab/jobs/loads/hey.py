"""hey. It gives the mean latency, and percentiles in steps of 0.1 ms, leaving out those of 0. A run
fails on an HTTP error, a request without a reply, or a redirect unless `redirects` is set. hey sees
a redirect only with `-disable-redirects`, and otherwise follows it. `-q` sets a rate for each
connection. Its CSV output is not read, since that leaves out failed requests.

It counts errors as throughput, and exits with 0.
"""

import re

from enclavelab.jobs.loads.generator import Arguments, Connections, Generator, number
from enclavelab.jobs.loads.metrics import Latency, LoadMetrics, percentile_name
from enclavelab.jobs.loads.statuses import successes, tables_in

# It keeps the status and time of only this many replies.
_MOST_KEPT = 1_000_000
_WORKERS = Connections(("-c", "--c"), 50)


def parse(arguments: Arguments, stdout: str, stderr: str) -> LoadMetrics:
    replies = successes("hey", *tables_in(stdout), arguments.redirects)
    throughput = number(r"^\s+Requests/sec:\s+([\d.]+)", stdout)
    if throughput and not replies:
        raise ValueError("the status codes are missing")
    percentiles = re.findall(r"^\s+(\d+)%+ in ([\d.]+) secs", stdout, re.MULTILINE)
    workers = _WORKERS.read(arguments)
    is_cut = replies == _MOST_KEPT
    return LoadMetrics(
        operations=None if is_cut else replies,
        throughput=throughput,
        seconds=number(r"^\s+Total:\s+([\d.]+) secs", stdout) if is_cut else None,
        # Times are rounded to 0.1 ms, so 0 is no figure at all. Past the limit, its mean is the
        # time of all replies over the number that it kept.
        latency=Latency(
            mean=None if is_cut else number(r"^\s+Average:\s+([\d.]+) secs", stdout) or None,
            percentiles={
                percentile_name(rank): float(time) for rank, time in percentiles if float(time)
            },
        ),
        connections=workers[0] if workers else None,
        pipeline=1,
    )


GENERATOR = Generator(
    name="hey",
    programs=("hey",),
    signature=r"^Summary:\n  Total:\t",
    parse=parse,
    port=lambda arguments: None if arguments.values("-x") else arguments.url_port(),
    connections=_WORKERS,
    rate=lambda arguments: arguments.rate("-q", "--q"),
    rate_is_per_connection=True,
    # Go takes either spelling, and this one cannot be mistaken for -c.
    respell=lambda word: f"-{word}" if word.startswith("-cpus") else word,
)
