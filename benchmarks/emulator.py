"""How closely the emulator delivers what it is asked, and what it costs beyond that.

Usage: python benchmarks/emulator.py [delivery|exitless|free|agreement|crossover]...
"""

import statistics
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from common import PROGRAMS, QUIET, compiled, free_port, interleave, ratio, redis_job

from enclavelab import _native
from enclavelab.core.machine import this_machine
from enclavelab.jobs import Job, Launch, Outcome, run_job, serve
from enclavelab.jobs.server import RunningServer
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import Settings, resolve_settings
from enclavelab.predict import predict
from enclavelab.profiles.recording import record
from enclavelab.profiles.recording.session import under_interposer

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
PINNED = replace(QUIET, target_cpus=[0], load_cpus=[1])
# The counter ticks at the nominal clock rate, which is what "cycles" means here.
TICKS_PER_NS = (this_machine().mhz or 0) / 1000
NEAR_TICKS = 500


def program(name: str, *arguments: object) -> Job:
    path = compiled(PROGRAMS / f"{name}.c", FOLDER, "-O2")
    return Job(target={"command": [str(path), *map(str, arguments)]})


def charging(job: Job, launch: Launch, **table: float) -> tuple[Launch, _native.Emulation]:
    """Under the emulator with every cost at zero, except those given."""
    emulation = _native.Emulation(_native.Model(table, [], None, False), False)
    return under_interposer(job, launch, emulation.fd, emulation.check), emulation


def ticks_a_call(launch: Launch, table: dict[str, float] | None) -> float:
    job = program("calls", 1, 10_000, 0)
    if table is not None:
        launch, _emulation = charging(job, launch, **table)
    return float(run_job(job, launch).output.split()[0])


def added_ticks(launch: Launch, tables: dict[str, dict[str, float]]) -> dict[str, float]:
    trials = {name: partial(ticks_a_call, launch, table) for name, table in tables.items()}
    samples = interleave(31, trials | {"native": partial(ticks_a_call, launch, None)})
    native = samples.pop("native")
    return {
        name: statistics.median(one - base for one, base in zip(values, native, strict=True))
        for name, values in samples.items()
    }


def delivery() -> None:
    asked = (0, 2000, 4000, 8000, 16_000, 40_000)
    tables = {str(ticks): {"ocall_ns": ticks / TICKS_PER_NS} for ticks in asked}
    for name, ticks in added_ticks(PINNED, tables).items():
        print(f"asked {int(name):>6,} cycles a call, delivered {ticks:>6,.0f}")


def exitless() -> None:
    """A virtual machine's cores move about on the host, so rounds are grouped by their distance."""
    table = {"calling": resolve_settings(calling="exitless").table()["calling"]}
    rounds: dict[str, list[tuple[float, float]]] = {"near": [], "far": []}

    def round_trip() -> float:
        return float(run_job(program("ping_pong"), QUIET).output)

    for _ in range(80):
        before = round_trip()
        added = ticks_a_call(QUIET, table) - ticks_a_call(QUIET, None)
        places = {"near" if trip < NEAR_TICKS else "far" for trip in (before, round_trip())}
        if len(places) == 1:
            rounds[places.pop()].append((before, added))
    for place, pairs in rounds.items():
        if pairs:
            trip, added = map(statistics.median, zip(*pairs, strict=True))
            print(
                f"{place} cores ({len(pairs)} rounds): an exitless call adds {added:,.0f} cycles, "
                f"and a bare cache line's round trip takes {trip:,.0f}"
            )


def cpu_an_operation(server: RunningServer) -> float:
    outcome = server.run_load()
    return outcome.cpu_seconds / ((outcome.load and outcome.load.operations) or 1)


def free() -> None:
    with ExitStack() as stack:
        trials: dict[str, Callable[[], float]] = {}
        for name in ("native", "native again", "emulator, all costs zero"):
            job, launch = redis_job(10_000), PINNED
            if name.startswith("emulator"):
                launch, _emulation = charging(job, launch)
            server = stack.enter_context(serve(job, launch))
            server.prepare()
            trials[name] = partial(cpu_an_operation, server)
        samples = interleave(100, trials)
    native = samples.pop("native")
    for name, values in samples.items():
        print(f"redis CPU an operation, {name}: {ratio(values, native)}")


def nginx_job(clients: int) -> Job:
    port = free_port()
    (FOLDER / "index.html").write_bytes(b"x" * 4096)
    (FOLDER / f"{port}.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off; "
        f"keepalive_requests 1000000; server {{ listen 127.0.0.1:{port}; root .; }} }}"
    )
    command = ["nginx", "-p", str(FOLDER), "-c", f"{port}.conf", "-e", "stderr"]
    load = ["ab", "-q", "-k", "-c", str(clients), "-n", "10000", "http://{host}:{port}/"]
    return Job(target={"command": command, "port": port}, load={"command": load})


def sqlite_job() -> Job:
    rows = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)"
    script = (
        f"pragma cache_size = 50; create table t(k, v); create index i on t(k); {rows} "
        "insert into t select i * 7919 % 100003, zeroblob(50) from n;"
    )
    return Job(target={"command": ["sqlite3", str(FOLDER / "rows.db"), script]})


def run_on(backend: str, job: Job, settings: Settings, launch: Launch) -> Outcome:
    (FOLDER / "rows.db").unlink(missing_ok=True)
    with open_backend(backend, settings, launch=launch).session(job) as session:
        return run_job(job, session.launch)


def predicted(job: Job, settings: Settings, launch: Launch):
    (FOLDER / "rows.db").unlink(missing_ok=True)
    return predict(record(job, FOLDER / "profile", launch=launch), settings)


def agreement() -> None:
    default, small_epc = resolve_settings(), resolve_settings(platform="skylake")
    for name, job, settings in (
        ("redis, 1 client", redis_job(20_000, clients=1), default),
        ("redis, 50 clients", redis_job(50_000), default),
        ("nginx, 1 client", nginx_job(1), default),
        ("nginx, 50 clients", nginx_job(50), default),
        ("sqlite3", sqlite_job(), default),
        ("paging", program("random_reads", 256, 250_000), small_epc),
    ):
        trials = {
            backend: lambda on=backend, job=job, settings=settings: (
                run_on(on, job, settings, PINNED).cpu_seconds
            )
            for backend in ("native", "emulator")
        }
        trials["predict"] = lambda job=job, settings=settings: sum(
            predicted(job, settings, PINNED).added_cpu_seconds.values()
        )
        samples = interleave(7, trials)
        added = [
            one - base for one, base in zip(samples["emulator"], samples["native"], strict=True)
        ]
        print(
            f"{name}: the emulator adds {statistics.median(added):.2f} s of CPU, "
            f"{ratio(added, samples['predict'])} times what predict says"
        )


def crossover() -> None:
    for workers in (1, 2):
        job = program("calls", workers, 10_000, 50_000)
        modes = {
            calling: resolve_settings(platform="skylake", calling=calling, cores=2)
            for calling in ("exit", "exitless")
        }
        trials = {
            calling: lambda job=job, settings=settings: float(
                run_on("emulator", job, settings, QUIET).output.split()[1]
            )
            for calling, settings in modes.items()
        }
        rates = interleave(7, trials)
        seconds = {
            calling: predicted(job, settings, QUIET).slowdown.estimate
            for calling, settings in modes.items()
        }
        print(
            f"{workers} worker(s), exitless over exit-based calls a second: "
            f"emulated {ratio(rates['exitless'], rates['exit'])}, "
            f"predicted {seconds['exit'] / seconds['exitless']:.3f}"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (delivery, exitless, free, agreement, crossover)}
    for wanted in sys.argv[1:] or parts:
        parts[wanted]()
