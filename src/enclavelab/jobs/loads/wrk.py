"""wrk. It gives the mean latency, and percentiles with `--latency`. A run fails on an HTTP error, a
socket error, a timeout, or a redirect unless `redirects` is set. Its report hides redirects, so
enclavelab sends the request once more afterwards, which it cannot do for HTTPS, a Lua script or wrk
inside a script.

It counts error replies and redirects as throughput, and exits with 0.
"""

import re
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from enclavelab.core.errors import JobFailed
from enclavelab.core.units import parse_duration
from enclavelab.jobs.loads.generator import Arguments, Connections, Generator, count, number
from enclavelab.jobs.loads.metrics import Latency, LoadMetrics, percentile_name
from enclavelab.jobs.loads.statuses import ALLOW_REDIRECTS
from enclavelab.processes.copies.reaching import connect

_TIME = r"([\d.]+(?:us|ms|s|m|h))"
_SCRIPT = ("-s", "--script")
_PROBE_SECONDS = 5


def parse(arguments: Arguments, stdout: str, stderr: str) -> LoadMetrics:
    operations = count(r"(\d+) requests in ", stdout)
    if errors := count(r"Non-2xx or 3xx responses: (\d+)", stdout):
        raise JobFailed(
            f"wrk got an HTTP error for {errors:,} of {operations or errors:,} requests.",
            "Check the URL and the server's log.",
        )
    if socket_errors := re.search(r"Socket errors: (.*)", stdout):
        raise JobFailed(
            f"wrk had socket errors ({socket_errors[1]}).",
            "Check the server's log, use fewer connections, or raise wrk's --timeout.",
        )
    mean = re.search(rf"^\s+Latency\s+{_TIME}", stdout, re.MULTILINE)
    # With -U, wrk2 adds a table that leaves out the time for which requests were overdue.
    table = stdout.partition("Uncorrected Latency")[0]
    percentiles = re.findall(rf"^\s*([\d.]+)%\s+{_TIME}\s*$", table, re.MULTILINE)
    return LoadMetrics(
        operations=operations,
        throughput=number(r"^Requests/sec:\s+([\d.]+)", stdout),
        latency=Latency(
            mean=parse_duration(mean[1]) if mean else None,
            percentiles={percentile_name(rank): parse_duration(time) for rank, time in percentiles},
        ),
        connections=_connections(stdout),
        threads=count(r"(\d+) threads and", stdout),
        pipeline=None if arguments.words is None or arguments.values(*_SCRIPT) else 1,
    )


def _connections(stdout: str) -> int | None:
    """wrk shares its connections equally among its threads, and never opens the remainder."""
    match = re.search(r"(\d+) threads and (\d+) connections", stdout)
    return int(match[2]) - int(match[2]) % int(match[1]) if match else None


def reject_redirect(arguments: Arguments) -> None:
    """A run of redirects looks like any other, so send wrk's request once more and look."""
    url = arguments.url()
    if arguments.redirects or url is None or url.scheme != "http" or arguments.values(*_SCRIPT):
        return
    headers = (header.partition(": ") for header in arguments.values("-H", "--header"))
    path = url.path + (f"?{url.query}" if url.query else "")
    try:
        with closing(HTTPConnection(url.netloc)) as connection:
            connection.sock = connect(connection.host, connection.port, _PROBE_SECONDS)
            connection.request("GET", path, headers={name: value for name, _, value in headers})
            reply = connection.getresponse()
    except (OSError, ValueError, HTTPException):
        return  # wrk itself got its replies, and this says nothing about them
    if location := 300 <= reply.status < 400 and reply.getheader("Location"):
        raise JobFailed(
            f"wrk measured only redirects: {url.geturl()} answers {reply.status}.",
            f"Give wrk the final URL ({location}). {ALLOW_REDIRECTS}.",
        )


GENERATOR = Generator(
    name="wrk",
    programs=("wrk",),
    signature=r"^Running \S+ test @ ",
    parse=parse,
    port=Arguments.url_port,
    verify=reject_redirect,
    connections=Connections(
        ("-c", "--connections"), 10, lambda given: given.integer("-t", "--threads", default=2)
    ),
    rate=lambda given: given.rate("-R", "--rate"),  # wrk2, which is often named wrk
)
