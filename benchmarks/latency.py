"""Predicted p50 and p99 against those that an open-loop generator measures.

Usage: python benchmarks/latency.py [--rounds N] [--seconds S] [redis|nginx|uneven]...

The server has one core and the generator the other. Each round records the server, and then loads
it natively and on the emulator at shares of the peak that it has just reached there. The prediction
is for the same rate, so an error in the predicted peak counts against it.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from common import QUIET, compiled, free_port

from enclavelab.jobs import Job, serve
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import resolve_settings
from enclavelab.predict import PricedServer
from enclavelab.profiles.recording import record

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
PINNED = replace(QUIET, target_cpus=[0], load_cpus=[1])
# Checking a trusted file's hashes would leave nginx too few requests for a p99.
SETTINGS = resolve_settings(cores=1, mounts={str(FOLDER): "allowed"})
SHARES = (0.3, 0.6, 0.8)
TARGET = 0.25
SATURATING = 2000  # requests
UNEVEN = """
import asyncio, sys

class Summing(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.transport.write(b"%d END" % sum(range(int(data))))

async def main():
    server = await asyncio.get_running_loop().create_server(Summing, "127.0.0.1", int(sys.argv[1]))
    await server.serve_forever()

asyncio.run(main())
"""


class Case(NamedTuple):
    command: list[str]
    last: str
    """What a reply ends with."""
    requests: list[str]


def redis(port: int) -> Case:
    """Requests that are all alike, and nearly all computing."""
    script = "local n = 0 for i = 1, 40000 do n = n + i end return 'END'"
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    return Case(command, "END\r\n", [f'EVAL "{script}" 0\r\n'])


def nginx(port: int) -> Case:
    """Some fifty calls for each request."""
    (FOLDER / "index.html").write_bytes(b"x" * 100_000 + b"END")
    (FOLDER / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off; "
        "keepalive_requests 1000000; output_buffers 1 4k; "
        f"server {{ listen 127.0.0.1:{port}; root .; }} }}"
    )
    command = ["nginx", "-p", str(FOLDER), "-c", "nginx.conf", "-e", "stderr"]
    return Case(command, "END", ["GET /index.html HTTP/1.1\r\nHost: localhost\r\n\r\n"])


def uneven(port: int) -> Case:
    """Python's asyncio, where one request in twenty is twenty times the size of the rest."""
    command = [sys.executable, "-I", "-c", UNEVEN, str(port)]
    return Case(command, "END", ["10000"] * 19 + ["200000"])


CASES = {"redis": redis, "nginx": nginx, "uneven": uneven}
LINK_MATHS = ("-Wl,--no-as-needed", "-lm")


def one_round(name: str, seed: int, seconds: float) -> Iterator[tuple[str, float, float]]:
    """What was compared, its prediction and its measurement."""
    port = free_port()
    case = CASES[name](port)
    generator = compiled(Path(__file__).with_name("open_loop.c"), FOLDER, "-O2", *LINK_MATHS)

    def load(rate: float, count: float) -> list[str]:
        return [*map(str, (generator, port, rate, int(count), seed)), case.last, *case.requests]

    def measured(rate: float, count: float) -> dict[str, float]:
        command = ["taskset", "-c", "1", *load(rate, count)]
        return json.loads(subprocess.check_output(command, timeout=60))

    metrics = {"operations": {"json": "operations"}}
    job = Job(
        target={"command": case.command, "port": port},
        load={"command": load(0, SATURATING), "metrics": metrics},
    )
    profile = record(job, FOLDER / "profile", launch=PINNED)
    for backend in ("native", "emulator"):
        priced = PricedServer(profile, SETTINGS, native=backend == "native")
        with (
            open_backend(backend, SETTINGS, launch=PINNED).session(job) as session,
            serve(job, session.launch),
        ):
            peak = measured(0, SATURATING)["throughput"]
            yield f"{backend} peak", priced.operations / priced.peak().seconds, peak
            for share in SHARES:
                rate = share * peak
                real, latency = measured(rate, rate * seconds), priced.at_rate(rate)
                for figure in ("p50", "p99"):
                    said = getattr(latency, f"{figure}_seconds") if latency else float("inf")
                    yield f"{backend} {figure} at {share:.0%}", said * 1e6, real[figure] * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("servers", nargs="*", default=list(CASES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.8, help="at each load")
    options = parser.parse_args()
    errors = defaultdict(list)
    for name in options.servers:
        pairs = defaultdict(list)
        for seed in range(options.rounds):
            for what, said, real in one_round(name, seed, options.seconds):
                pairs[what].append((said, real))
        for what, each in pairs.items():
            said, real = map(statistics.median, zip(*each, strict=True))
            error = statistics.median(one / other for one, other in each) - 1
            unit = "a second" if what.endswith("peak") else "µs"
            print(f"{name} {what}: predicted {said:,.0f}, got {real:,.0f} {unit} ({error:+.0%})")
            errors[what.split()[1]].append(abs(error))
    for figure in ("p50", "p99"):
        each = errors[figure]
        print(
            f"{figure}: {sum(error <= TARGET for error in each)} of {len(each)} within {TARGET:.0%}"
            f" (target: all); median error {statistics.median(each):.0%}"
        )


if __name__ == "__main__":
    main()
