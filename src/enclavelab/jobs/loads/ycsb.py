"""YCSB. It gives the mean latency and its percentiles, and `-target` sets a rate. A run fails on
any status but OK, or if a thread died.

It counts failed operations as throughput, and exits with 0 even if it never connects.
"""

import re
from collections import defaultdict

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.loads.generator import Arguments, Connections, Generator
from enclavelab.jobs.loads.metrics import (
    LoadMetrics,
    latency_in,
    mixed_latency,
)

_ROW = re.compile(r"^\[([^\]]+)\], ([^,]+), ([\d.E-]+)\s*$", re.MULTILINE)
_PERCENTILE = r"([\d.]+)[a-z]*PercentileLatency\(us\)"
_SUCCESSES = ("Return=OK", "Return=BATCHED_OK")


def parse(arguments: Arguments, stdout: str, stderr: str) -> LoadMetrics:
    sections: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for section, name, value in _ROW.findall(stdout):
        sections[section][name] = float(value)
    _reject_failures(sections, stderr)
    throughput = sections["OVERALL"].get("Throughput(ops/sec)")
    seconds = sections["OVERALL"].get("RunTime(ms)", 0) / 1e3
    threads = round(sections["CLEANUP"].get("Operations", 0)) or None  # each cleans up once
    kinds = [
        (rows["Operations"], latency_in(rows, 1e6, "AverageLatency(us)", _PERCENTILE))
        for section, rows in sections.items()
        if rows.get("Operations") and any(success in rows for success in _SUCCESSES)
        if section != "VERIFY"
    ]
    return LoadMetrics(
        # The sections' counts overlap: a read-modify-write is also a read and an update.
        operations=None if throughput is None else round(throughput * seconds),
        throughput=throughput,
        latency=mixed_latency(kinds),
        connections=threads,
        pipeline=1,
        threads=threads,
    )


def _reject_failures(sections: dict[str, dict[str, float]], stderr: str) -> None:
    for section, rows in sections.items():
        for name, value in rows.items():
            bad_status = name.startswith("Return=") and name not in _SUCCESSES
            if value and (bad_status or (section.endswith("-FAILED") and name == "Operations")):
                raise JobFailed(
                    f"YCSB reports {value:,.0f} failed operations ([{section}], {name}).",
                    "Load the records in the job's prepare step, and check the server's log.",
                )
    if crash := re.search(r'^Exception in thread "[^"]*" (.*)', stderr, re.MULTILINE):
        raise JobFailed(
            f"A YCSB thread died of {crash[1]}.", "Check the host and port that YCSB is given."
        )


GENERATOR = Generator(
    name="ycsb",
    programs=("ycsb", "ycsb.sh", "site.ycsb.Client", "com.yahoo.ycsb.Client"),
    signature=r"^\[OVERALL\], RunTime",
    parse=parse,
    connections=Connections(("-threads",), 1, goes_last=True),
    rate=lambda arguments: arguments.rate("-target"),
)
