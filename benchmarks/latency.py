"""Predicted p50 and p99 against those that an open-loop generator measures.

Usage: python benchmarks/latency.py [--rounds N] [--seconds S] [redis|nginx|uneven]...

The server has one core and the generator the other. For each load, natively and on the emulator, it
finds the server's peak, records a second copy, and at once measures a share of that peak twice.

- "equal rate" is the prediction as a user gets it, and the target is to have all within 25%. A
  change in the machine's speed since the recording counts against it.
- "equal use" first scales the predicted times so that the server is as busy as it was measured to
  be. It tests only the shape of the queue, and is no prediction.
- "measured again" takes the second measurement for a prediction of the first: the noise floor.

The servers are redis running a script, nginx sending a file in some fifty calls, and Python's
asyncio with one request in twenty that is twenty times the size of the rest. The loads are 30, 60
and 80% of the peak, and each error is the median of its rounds.

The machine must be otherwise idle. The generator takes the lowest priority, so that the system's
own jobs run on its core. It stops its clock while they do, and leaves out the requests that were
then under way.

The figures in docs/model.md are from `--rounds 2 --seconds 1`, and change much from run to run. The
allowances of the latency's range were chosen from these same servers, so a measurement that lies
within that range is no independent test of it. Nor does it show much where the range has no upper
end, as it had none for 16 of one round's 24 measurements.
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
from math import inf
from pathlib import Path
from typing import NamedTuple

from common import QUIET, compiled, free_port

from enclavelab.jobs import Job, serve
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import resolve_settings
from enclavelab.predict import PricedServer
from enclavelab.predict.latency_range import latency_range
from enclavelab.profiles.recording import record

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
PINNED = replace(QUIET, target_cpus=[0], load_cpus=[1])
# Checking a trusted file's hashes would leave nginx too few requests for a p99.
SETTINGS = resolve_settings(cores=1, mounts={str(FOLDER): "allowed"})
SHARES = (0.3, 0.6, 0.8)
TARGET = 0.25
FIGURES = ("p50", "p99")
ERRORS = {"said": "equal rate", "at_equal_use": "equal use", "again": "measured again"}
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


class Server:
    """One of the cases on a port of its own."""

    def __init__(self, name: str, seed: int) -> None:
        self.port, self.seed = free_port(), seed
        self.case = CASES[name](self.port)
        self.job = Job(
            target={"command": self.case.command, "port": self.port},
            load={
                "command": self.load(0, SATURATING),
                "metrics": {"operations": {"json": "operations"}},
            },
        )

    def load(self, rate: float, count: float) -> list[str]:
        generator = compiled(Path(__file__).with_name("open_loop.c"), FOLDER, "-O2", *LINK_MATHS)
        numbers = self.port, rate, int(count), self.seed
        return [str(generator), *map(str, numbers), self.case.last, *self.case.requests]

    def measured(self, rate: float, count: float) -> dict[str, float]:
        command = ["taskset", "-c", "1", *self.load(rate, count)]
        return json.loads(subprocess.check_output(command, timeout=60))


class Point(NamedTuple):
    """One percentile at one load, in seconds. A prediction past the peak is infinite."""

    real: float
    again: float
    """A second measurement, of the same arrivals."""
    said: float
    low: float
    high: float
    at_equal_use: float
    kept: float
    """The share of the requests that no pause of the generator touched."""


def compared(
    priced: PricedServer, rate: float, real: dict[str, float], again: dict[str, float]
) -> Iterator[tuple[str, Point]]:
    latency, ends = priced.at_rate(rate), latency_range(priced, SETTINGS, rate)
    low, high = (ends.low, ends.high) if ends else (None, None)
    # How many times longer a request really kept the server busy than it is predicted to.
    slower = real["busy"] / real["throughput"] * priced.operations / priced.peak().seconds
    alike = priced.at_rate(rate * slower)
    for figure in FIGURES:
        *said, unscaled = (
            getattr(each, f"{figure}_seconds", inf) for each in (latency, low, high, alike)
        )
        yield figure, Point(real[figure], again[figure], *said, unscaled * slower, real["kept"])


def one_round(name: str, seed: int, seconds: float) -> Iterator[tuple[str, str, Point]]:
    for backend in ("native", "emulator"):
        server = Server(name, seed)
        with (
            open_backend(backend, SETTINGS, launch=PINNED).session(server.job) as session,
            serve(server.job, session.launch),
        ):
            for share in SHARES:
                rate = share * server.measured(0, SATURATING)["throughput"]
                profile = record(Server(name, seed).job, FOLDER / "profile", launch=PINNED)
                real, again = (server.measured(rate, rate * seconds) for _ in range(2))
                priced = PricedServer(profile, SETTINGS, native=backend == "native")
                for figure, point in compared(priced, rate, real, again):
                    yield f"{name} {backend} at {share:.0%}", figure, point


def over_real(rounds: list[Point], field: str) -> float:
    return statistics.median(getattr(point, field) / point.real for point in rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("servers", nargs="*", default=list(CASES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.5, help="for each measurement")
    options = parser.parse_args()
    points = {figure: defaultdict(list) for figure in FIGURES}
    for name in options.servers:
        for seed in range(options.rounds):
            for where, figure, point in one_round(name, seed, options.seconds):
                points[figure][where].append(point)
    for figure, by_load in points.items():
        for where, rounds in by_load.items():
            mid = Point(*(1e6 * statistics.median(each) for each in zip(*rounds, strict=True)))
            errors = (f"{text} {over_real(rounds, key) - 1:+.0%}" for key, text in ERRORS.items())
            print(
                f"{where}, {figure}: predicted {mid.said:,.0f} ({mid.low:,.0f} to {mid.high:,.0f}),"
                f" got {mid.real:,.0f} µs; {', '.join(errors)}; "
                f"kept {min(point.kept for point in rounds):.0%}"
            )
    for figure, by_load in points.items():
        for key, text in ERRORS.items():
            each = [abs(over_real(rounds, key) - 1) for rounds in by_load.values()]
            print(
                f"{figure}, {text}: {sum(error <= TARGET for error in each)} of {len(each)} within "
                f"{TARGET:.0%}; median error {statistics.median(each):.0%}"
            )
        runs = [
            (point, real)
            for rounds in by_load.values()
            for point in rounds
            for real in (point.real, point.again)
        ]
        print(
            f"{figure}, range: of {len(runs)} measurements, "
            f"{sum(real > point.high for point, real in runs)} above it and "
            f"{sum(real < point.low for point, real in runs)} below; "
            f"for {sum(point.high == inf for point, _ in runs)} it has no upper end"
        )


if __name__ == "__main__":
    main()
