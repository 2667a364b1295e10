"""memcaslap, which upstream calls memaslap. It gives a mean latency only with `-S`. A run fails on
an error reply, a failed verification, or if nothing was stored. With `-B` it hides error replies,
so only a run that stores nothing is caught.
"""

import re

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.loads.generator import Arguments, Connections, Generator, count, number
from enclavelab.jobs.loads.metrics import Latency, LoadMetrics


def parse(arguments: Arguments, stdout: str, stderr: str) -> LoadMetrics:
    if errors := re.findall(r"^<\d+ (\w*ERROR.*)", f"{stdout}\n{stderr}", re.MULTILINE):
        raise JobFailed(
            f"memcaslap got {len(errors):,} error replies, first '{errors[0].strip()}'.",
            "Check the server's memory and item size limits.",
        )
    if wrong := count(r"^verify_failed: (\d+)", stdout):
        raise JobFailed(
            f"memcaslap read back {wrong:,} values that it had not written.",
            "Check the server's log.",
        )
    # With -B it hides error replies. But it gets only what it has stored, which gives them away.
    gets_due = (count(r"^cmd_set: (\d+)", stdout) or 0) * (
        number(r"get_prop=([\d.]+)", stdout) or 0
    )
    connections = count(r"^concurrency: (\d+)", stdout)
    if count(r"^cmd_get: (\d+)", stdout) == 0 and gets_due > 2 * (connections or 1):
        raise JobFailed(
            "memcaslap could not store a single value.",
            "Run it without -B to see the server's error replies.",
        )
    mean = number(r"^Total Statistics \(\d+ events\)\n(?:.*\n){2}\s+Avg:\s+(\d+)", stdout)
    return LoadMetrics(
        operations=count(r"^Run time: .* Ops: (\d+)", stdout),
        throughput=number(r"^Run time: .* TPS: (\d+)", stdout),
        latency=Latency(mean=None if mean is None else mean / 1e6),
        connections=connections,
        pipeline=1,
        threads=count(r"^threads count: (\d+)", stdout),
    )


def _port(arguments: Arguments) -> int | None:
    servers = arguments.values("-s", "--servers")
    match = re.fullmatch(r"[^,]*:(\d+)", servers[-1]) if servers else None
    return int(match[1]) if match else None


GENERATOR = Generator(
    name="memcaslap",
    programs=("memcaslap", "memaslap"),
    signature=r"^threads count: \d+\nconcurrency: ",
    parse=parse,
    port=_port,
    connections=Connections(
        ("-c", "--concurrency"), 16, lambda given: given.integer("-T", "--threads", default=1)
    ),
)
