"""ApacheBench. It gives the mean latency, and percentiles in whole milliseconds, leaving out those
of 0. A run fails on a reply other than 2xx, on a failed request, or if no bytes were received. Its
report counts redirects and errors together, so `redirects` works only if ab has `-v 2`, which
prints the status of each such reply.

It keeps HTTP errors apart from 'failed' requests, and exits with 0 for both.
"""

import re
from collections import Counter

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.loads.generator import Arguments, Connections, Generator, count, number
from enclavelab.jobs.loads.metrics import Latency, LoadMetrics, percentile_name
from enclavelab.jobs.loads.statuses import ALLOW_REDIRECTS, reject_statuses

_STATUS = r"^WARNING: Response code not 2xx \((\d{3})\)$"


def parse(arguments: Arguments, stdout: str, stderr: str) -> LoadMetrics:
    # With -v 2, the start of each reply comes before the report.
    log, _, stdout = stdout.rpartition("\nServer Software:")
    operations = count(r"^Complete requests:\s+(\d+)", stdout)
    _reject_statuses(log, stdout, operations or 0, arguments.redirects)
    _reject_failures(stdout, operations or 0)
    mean = number(r"^Time per request:\s+([\d.]+) \[ms\] \(mean\)", stdout)
    percentiles = re.findall(r"^\s+(\d+)%\s+(\d+)", stdout, re.MULTILINE)
    return LoadMetrics(
        operations=operations,
        throughput=number(r"^Requests per second:\s+([\d.]+)", stdout),
        latency=Latency(
            mean=None if mean is None else mean / 1e3,
            # The table is in whole milliseconds, so its 0 is no figure at all.
            percentiles={
                percentile_name(rank): int(ms) / 1e3 for rank, ms in percentiles if int(ms)
            },
        ),
        connections=count(r"^Concurrency Level:\s+(\d+)", stdout),
        pipeline=1,
        threads=1,
    )


def _reject_statuses(log: str, report: str, operations: int, redirects: bool) -> None:
    if not (others := count(r"^Non-2xx responses:\s+(\d+)", report)):
        return
    statuses = Counter(re.findall(_STATUS, log, re.MULTILINE))
    reject_statuses("ab", statuses, operations, redirects)
    if statuses.total() >= others:
        return
    if statuses:
        fix = "Its output was too long to keep whole. Send fewer requests, or use wrk."
    elif redirects:
        fix = "Add -v 2 to ab, so that it prints each status. Or use wrk."
    else:
        fix = f"Check the URL and the server's log. {ALLOW_REDIRECTS}, and add -v 2 to ab."
    raise JobFailed(
        f"ab got an HTTP error or redirect for {others:,} of {operations:,} requests, and its "
        "report does not say which.",
        fix,
    )


def _reject_failures(stdout: str, operations: int) -> None:
    failed = count(r"^Failed requests:\s+(\d+)", stdout)
    if failed and failed == count(r"Length: (\d+),", stdout):
        raise JobFailed(
            f"ab saw {failed:,} of {operations:,} replies differ in length from the first.",
            "If the page is meant to vary, add -l to ab. Otherwise check the server's log.",
        )
    if failed := failed or count(r"^Write errors:\s+(\d+)", stdout):
        raise JobFailed(
            f"ab reports that {failed:,} of {operations:,} requests failed.",
            "Check the server's log, or use fewer connections.",
        )
    if count(r"^Total transferred:\s+(\d+)", stdout) == 0:
        raise JobFailed(
            "ab received nothing: the server closed every connection without a reply.",
            "Check the URL and the server's log.",
        )


GENERATOR = Generator(
    name="ab",
    programs=("ab",),
    signature=r"^This is ApacheBench",
    parse=parse,
    port=lambda arguments: None if arguments.values("-X") else arguments.url_port(),
    connections=Connections(("-c",), 1),
)
