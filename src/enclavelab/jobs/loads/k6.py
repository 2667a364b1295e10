"""k6. An operation is an iteration of the script, and each virtual user is a connection. The
latency is the request's if an iteration makes one request, and otherwise the iteration's, with its
sleeps. A run fails on a failed request or check, an exception or a dropped iteration. Neither the
script's rate nor a summary that `handleSummary` replaces is read.

Only a threshold makes it exit with an error.
"""

import re

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.loads.generator import Arguments, Generator, count, number
from enclavelab.jobs.loads.metrics import Latency, LoadMetrics, percentile_name

_SECONDS = {"ns": 1e-9, "µs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(rf"([\d.]+)({'|'.join(_SECONDS)})")


def _line(metric: str) -> str:
    """The start of a metric's line, which may bear the mark of a threshold."""
    return rf"^[ ✓✗]+{metric}\.*: "


def parse(arguments: Arguments, stdout: str, stderr: str) -> LoadMetrics:
    _reject_failures(stdout, stderr)
    iterations = count(_line("iterations") + r"(\d+)", stdout)
    # An iteration's time includes the script's sleeps, so a lone request's own time is better.
    is_one_request = iterations == count(_line("http_reqs") + r"(\d+)", stdout)
    users = count(_line("vus") + r".*max=(\d+)", stdout) or count(r"(\d+) max VUs", stdout)
    return LoadMetrics(
        operations=iterations,
        throughput=number(_line("iterations") + r"\d+\s+([\d.]+)/s", stdout),
        latency=_latency("http_req_duration" if is_one_request else "iteration_duration", stdout),
        connections=users or arguments.integer("-u", "--vus"),
        pipeline=1,
    )


def _reject_failures(stdout: str, stderr: str) -> None:
    if thrown := re.search(r'level=error msg="(.*?)(?:\\n|" ).*source=stacktrace', stderr + stdout):
        raise JobFailed(f"k6's script threw '{thrown[1]}'.", "Run it by hand to see where.")
    if failed := count(_line("http_req_failed") + r"\S+%\s+(?:✓ )?(\d+)", stdout):
        raise JobFailed(
            f"k6 had {failed:,} requests fail.",
            "Check the server's log. If the status is meant, give it to http.expectedStatuses.",
        )
    # The legacy summary gives the checks that passed, and the newer one those that failed.
    legacy = re.search(_line("checks") + r"\S+%\s+(\d+) out of (\d+)", stdout, re.MULTILINE)
    failed = (
        int(legacy[2]) - int(legacy[1])
        if legacy
        else count(rf"(?:{_line('checks_failed')}\S+%\s+|{_line('checks')}.*✗ )(\d+)", stdout)
    )
    if failed:
        raise JobFailed(f"k6 had {failed:,} checks fail.", "Run it by hand to see which.")
    if dropped := count(_line("dropped_iterations") + r"(\d+)", stdout):
        raise JobFailed(
            f"k6 could not start {dropped:,} of its iterations.",
            "Lower the scenario's rate, or give it more VUs or a longer maxDuration.",
        )


def _latency(metric: str, stdout: str) -> Latency:
    line = re.search(_line(metric) + "(.*)", stdout, re.MULTILINE)
    times = {
        name: sum(float(figure) * _SECONDS[unit] for figure, unit in _PART.findall(text))
        for name, text in re.findall(r"(\S+)=(\S+)", line[1] if line else "")
    }
    ranks = {name: "50" if name == "med" else name[2:-1] for name in times}
    return Latency(
        mean=times.get("avg"),
        percentiles={
            percentile_name(ranks[name]): time
            for name, time in times.items()
            if name.startswith(("med", "p("))
        },
    )


GENERATOR = Generator(name="k6", programs=("k6",), signature=_line("data_received"), parse=parse)
