"""Whether predictions from several recordings of one job agree, on a quiet and a busy machine.

python benchmarks/steady.py [--quiet N] [--busy N] [--keep FOLDER] [JOB ...]

The jobs are a Java, a Node and a Go web server, redis, and sqlite3 with 300 synced inserts. Each is
recorded ten times, three of them beside two spinning processes for each processor, and predicted
for a host with a fast clock. No job is recorded again, since the machine stays busy.

It prints the share of estimates that lie in another recording's range, with and without the
recordings that `--if-busy refuse` would refuse. It also prints the median range, with and without
the recording's own variation, and how often `compare` saw a change.

The shares move by 20 points or more between runs, since a virtual machine's speed can vary with no
sign inside it. A busy machine makes the estimates for Java too low.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from common import PROGRAMS, QUIET, free_port, redis_job

from enclavelab.jobs import Job
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.predict.comparing import compare
from enclavelab.predict.slowdown import slowdown
from enclavelab.profiles import open_profile
from enclavelab.profiles.disturbance import was_disturbed
from enclavelab.profiles.recording import record
from enclavelab.profiles.replays import run_replays
from enclavelab.profiles.workers import working
from enclavelab.results import Prediction
from enclavelab.results.prediction import Slowdown

JAVA = """
import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.UUID;
import java.util.concurrent.Executors;

public class Ids {
    public static void main(String[] words) throws Exception {
        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(words[0]));
        var server = HttpServer.create(address, 128);
        server.createContext("/", exchange -> {
            byte[] body = UUID.randomUUID().toString().getBytes();
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.setExecutor(Executors.newFixedThreadPool(8));
        server.start();
    }
}
"""
NODE = """
require("http")
    .createServer((_, reply) => reply.end(JSON.stringify({id: require("crypto").randomUUID()})))
    .listen(process.argv[2], "127.0.0.1")
"""


def http_job(command: list[object], seconds: int, warm_up: int = 0) -> Job:
    def wrk(seconds: int) -> list[str]:
        return ["wrk", "-t1", "-c8", f"-d{seconds}s", "http://127.0.0.1:{port}/"]

    return Job(
        target={
            "command": list(map(str, command)),
            "port": free_port(),
            "env": {"UV_USE_IO_URING": "0"},
        },
        load={"command": wrk(seconds)} | ({"prepare": wrk(warm_up)} if warm_up else {}),
    )


def java(folder: Path) -> Job:
    if not (folder / "Ids.class").exists():
        (folder / "Ids.java").write_text(JAVA)
        subprocess.run(["javac", folder / "Ids.java"], check=True)
    options = ["-Xmx256m", "-Dsun.net.httpserver.nodelay=true", "-cp", folder]
    return http_job(["java", *options, "Ids", "{port}"], 3, warm_up=3)


def node(folder: Path) -> Job:
    (folder / "ids.js").write_text(NODE)
    return http_job(["node", folder / "ids.js", "{port}"], 2)


def go(folder: Path) -> Job:
    if not (folder / "go-server").exists():
        build = ["go", "build", "-o", folder / "go-server", PROGRAMS / "server.go"]
        subprocess.run(build, check=True, env=os.environ | {"CGO_ENABLED": "0"})
    return http_job([folder / "go-server", "serve", "127.0.0.1:{port}"], 1)


def sqlite3(folder: Path) -> Job:
    (folder / "rows.db").unlink(missing_ok=True)
    inserts = "".join(f"insert into t values({row});" for row in range(300))
    return Job(target={"command": ["sqlite3", f"{folder}/rows.db", f"create table t(a);{inserts}"]})


JOBS: dict[str, Callable[[Path], Job]] = {
    "java": java,
    "node": node,
    "go": go,
    "redis": lambda _: redis_job(40_000),
    "sqlite3": sqlite3,
}


@contextmanager
def busy_machine() -> Iterator[None]:
    """Two processes that never sleep, for each processor."""
    with ExitStack() as stack:
        for _ in range(2 * len(os.sched_getaffinity(0))):
            spinner = subprocess.Popen([sys.executable, "-S", "-c", "while True: pass"])
            stack.enter_context(spinner)
            stack.callback(spinner.kill)
        yield


def predicted(path: Path) -> tuple[Prediction, Slowdown]:
    """The prediction, and its range without the recording's own variation."""
    profile, settings = open_profile(path), resolve_settings(overrides=["clock_fast_path=true"])
    with working():
        prediction = predict(profile, settings)
        estimate = prediction.slowdown.estimate
        point = Slowdown(estimate=estimate, low=estimate, high=estimate)
        with mock.patch("enclavelab.predict.slowdown.rerun", return_value=point):
            replays = run_replays(profile, settings, lambda _: None)
            return prediction, slowdown(profile, settings, replays)


def inside(ranges: list[Slowdown]) -> float:
    pairs = itertools.permutations(ranges, 2)
    return statistics.mean(other.low <= one.estimate <= other.high for one, other in pairs)


def report(name: str, results: list[tuple[Prediction, Slowdown]], disturbed: list[bool]) -> None:
    ranges = [prediction.slowdown for prediction, _ in results]
    width = statistics.median(each.high / each.low for each in ranges)
    plain = statistics.median(each.high / each.low for _, each in results)
    verdicts = [
        compare(one, other).results[0].verdict
        for (one, _), (other, _) in itertools.combinations(results, 2)
    ]
    changes = sum(verdict in ("slower", "faster") for verdict in verdicts)
    print(
        f"{name}: {inside(ranges):.0%} of estimates in each other's ranges (target 90%); "
        f"median high/low {width:.2f} (target {plain:.2f}, without the recording's variation); "
        f"compare saw a change in {changes} of {len(verdicts)} pairs (target 0)"
    )
    kept = [each for each, is_disturbed in zip(ranges, disturbed, strict=True) if not is_disturbed]
    if 1 < len(kept) < len(ranges):
        print(f"    {inside(kept):.0%} among the {len(kept)} that `--if-busy refuse` would accept")
    print("   ", ", ".join(f"{r.estimate:.2f} ({r.low:.2f}-{r.high:.2f})" for r in ranges))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--quiet", type=int, default=7)
    parser.add_argument("--busy", type=int, default=3, help="These are recorded last.")
    parser.add_argument("--keep", type=Path, help="Keep the profiles here, and use those it has.")
    given = parser.parse_args()
    # /tmp is often in memory, where a sync waits for nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        folder = Path(scratch)
        for name in given.jobs:
            kinds = [("quiet", n) for n in range(given.quiet)]
            kinds += [("busy", n) for n in range(given.busy)]
            results, disturbed = [], []
            for kind, number in kinds:
                path = (given.keep or folder) / f"{name}-{kind}-{number}.profile"
                if not path.exists():
                    job = JOBS[name](folder)
                    with busy_machine() if kind == "busy" else ExitStack():
                        record(job, path, launch=QUIET)
                results.append(predicted(path))
                disturbed.append(was_disturbed(open_profile(path)))
            report(name, results, disturbed)


if __name__ == "__main__":
    main()
