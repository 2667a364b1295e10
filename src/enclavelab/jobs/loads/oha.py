"""oha, as text or JSON but not CSV. It gives the mean latency and percentiles, and `-q` sets a
rate. A run fails on an HTTP error, on a redirect unless `redirects` is set, or on a request without
a reply, unless the end of `-z` cut it off. The reader follows oha's source, and has not been tried
on a real run.

It counts errors as throughput, and exits with 0.
"""

import json
import re

from enclavelab.jobs.loads.generator import Arguments, Connections, Generator, number
from enclavelab.jobs.loads.metrics import Latency, LoadMetrics, percentile_name
from enclavelab.jobs.loads.statuses import successes, tables_in

# Requests that were under way when the time of -z ran out. They did not fail.
_DEADLINE = "aborted due to deadline"
_JSON = r'^\{\s*"summary": \{\s*"successRate"'
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "sec": 1, "secs": 1, "min": 60, "hr": 3600}
_TIME = rf"([\d.]+) (?:(10+) )?({'|'.join(_SECONDS)})$"
_CONNECTIONS = Connections(("-c",), 50)


def parse(arguments: Arguments, stdout: str, stderr: str) -> LoadMetrics:
    if start := re.search(_JSON, stdout, re.MULTILINE):
        report, _ = json.JSONDecoder().raw_decode(stdout, start.start())
        statuses, errors = report["statusCodeDistribution"], report["errorDistribution"]
        rate = report["summary"]["requestsPerSec"]
        times = {name: time for name, time in report["latencyPercentiles"].items() if time}
        latency = Latency(mean=report["summary"]["average"], percentiles=times)
    else:
        text = _COLOUR.sub("", stdout)
        statuses, errors = tables_in(text)
        rate, latency = number(r"^\s+Requests/sec:\s+([\d.]+)", text), _latency(text)
    unfinished = errors.pop(_DEADLINE, 0)
    replies = successes("oha", statuses, errors, arguments.redirects)
    connections = _CONNECTIONS.read(arguments)
    return LoadMetrics(
        operations=replies or (0 if unfinished else None),
        throughput=rate * replies / (replies + unfinished) if rate and replies else None,
        latency=latency,
        connections=connections[0] if connections else None,
        pipeline=arguments.integer("-p", default=1),
    )


def _latency(text: str) -> Latency:
    # Later tables repeat the first for a part of the replies.
    table = text.partition("Response time distribution:")[2].partition("\n\n")[0]
    rows = re.findall(rf"^\s+([\d.]+)% in {_TIME}", table, re.MULTILINE)
    mean = re.search(rf"^\s+Average:\s+{_TIME}", text, re.MULTILINE)
    times = {percentile_name(rank): _seconds(*time) for rank, *time in rows}
    return Latency(
        mean=(_seconds(*mean.groups()) or None) if mean else None,
        percentiles={name: time for name, time in times.items() if time},
    )


def _seconds(figure: str, multiple: str | None, unit: str) -> float:
    return float(figure) * int(multiple or 1) * _SECONDS[unit]


def _port(arguments: Arguments) -> int | None:
    is_elsewhere = arguments.values("-x", "--connect-to", "--unix-socket", "--vsock-addr")
    return None if is_elsewhere else arguments.url_port()


GENERATOR = Generator(
    name="oha",
    programs=("oha",),
    signature=rf"  Success rate:\t|{_JSON}",
    parse=parse,
    port=_port,
    connections=_CONNECTIONS,
    rate=lambda arguments: arguments.rate("-q"),
)
