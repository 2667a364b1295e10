"""How closely the emulator delivers what it is asked, and what it costs beyond that.

Usage: python benchmarks/emulator.py [PART...]

The parts are delivery, exitless, free, agreement, saturated, woken, guest and crossover. ROUNDS in
the environment is the number of rounds of `agreement`, `saturated`, `woken` and `guest`.

Cycles are ticks of the time-stamp counter. Every figure is emulated or native.

- delivery: a loop of empty writes with only an exit priced, less the same loop natively.
- exitless: what a call adds with a free core and no costs, beside a cache line's round trip.
- free: redis's CPU time for a GET with every cost at zero. Any price above about 600 cycles a call
  hides this overhead.
- agreement: the CPU time that the emulator adds to a native run, over what `predict` says.
- saturated: the same for each operation of a saturated server, with one processor for it and one
  for the load. It also gives what the emulator charged, which leaves out any change in the kernel's
  work. unwoken.c makes the generators look for replies every 50 µs or so, and they are never woken,
  because a prediction is for clients on other machines. We chose that after the unaltered ones
  missed. Five rounds gave 1.02 to 1.12, and in another run memcached had 1.16.
- woken: the same with generators that sleep. On loopback the server's write wakes its client, which
  in a virtual machine adds 3 to 10 µs to a request. The ratio is then up to 1.5.
- guest: a confidential VM's charges beside `predict`, for a busy and a sleepy redis.
- crossover: exitless calls against exits, for one worker and for two, on two cores.
"""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from common import PROGRAMS, QUIET, compiled, free_port, interleave, ratio, redis_job

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import under_gramine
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
ROUNDS = int(os.environ.get("ROUNDS", "7"))
TARGET = 0.1
SERVERS = ("redis", "memcached", "lighttpd", "nginx")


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


def compare(name: str, job: Job, settings: Settings) -> None:
    """For each operation, because a load that runs for a fixed time does fewer when slowed."""

    def measured(backend: str) -> float:
        outcome = run_on(backend, job, settings, PINNED)
        return outcome.cpu_seconds / ((outcome.load and outcome.load.operations) or 1)

    def foreseen() -> float:
        prediction = predicted(job, settings, PINNED)
        return sum(prediction.added_cpu_seconds.values()) / (prediction.operations or 1)

    trials = {backend: partial(measured, backend) for backend in ("native", "emulator")}
    samples = interleave(ROUNDS, trials | {"predict": foreseen})
    report(name, samples)


def report(name: str, samples: dict[str, list[float]]) -> None:
    added = [one - base for one, base in zip(samples["emulator"], samples["native"], strict=True)]
    ratios = [ours / theirs for ours, theirs in zip(added, samples["predict"], strict=True)]
    verdict = "within" if abs(statistics.median(ratios) - 1) <= TARGET else "OUTSIDE"
    print(
        f"{name}: the emulator adds {statistics.median(added) * 1e6:,.1f} µs of CPU an operation, "
        f"{ratio(added, samples['predict'])} times what predict says, {verdict} {TARGET:.0%}",
        flush=True,
    )


def agreement() -> None:
    default = resolve_settings()
    compare("redis, 1 client", redis_job(20_000, clients=1), default)
    compare("nginx, 1 client", nginx_job(1), default)
    compare("sqlite3", sqlite_job(), default)
    compare("paging", program("random_reads", 256, 250_000), resolve_settings(platform="skylake"))


def compare_saturated(name: str, load_env: dict[str, str]) -> None:
    """The server has one processor, so the prediction is for one too."""
    one_core, charged = resolve_settings(cores=1, smt=1), []
    FOLDER.chmod(0o755)

    def new_job() -> Job:
        folder = Path(tempfile.mkdtemp(dir=FOLDER))
        folder.chmod(0o755)
        job = under_gramine.job_for(name, folder)
        return job.model_copy(update={"load": job.load.model_copy(update={"env": load_env})})

    def emulated() -> float:
        before = sum(session.totals().added_cpu_seconds.values())
        outcome = emulator.run_load()
        ledger = sum(session.totals().added_cpu_seconds.values()) - before
        charged.append(ledger / outcome.load.operations)
        return outcome.cpu_seconds / outcome.load.operations

    prediction = predicted(new_job(), one_core, PINNED)
    foreseen = [sum(prediction.added_cpu_seconds.values()) / prediction.operations] * ROUNDS
    with ExitStack() as stack:
        native, job = stack.enter_context(serve(new_job(), PINNED)), new_job()
        backend = open_backend("emulator", one_core, launch=PINNED)
        session = stack.enter_context(backend.session(job))
        emulator = stack.enter_context(serve(job, session.launch))
        session.await_startup()
        native.prepare()
        emulator.prepare()
        trials = {"native": partial(cpu_an_operation, native), "emulator": emulated}
        samples = interleave(ROUNDS, trials)
    report(name, samples | {"predict": foreseen})
    print(f"  what it charges is {ratio(charged, foreseen)} times what predict says", flush=True)


def saturated() -> None:
    """Predictions are for clients elsewhere, which the server does not have to wake."""
    library = compiled(Path(__file__).with_name("unwoken.c"), FOLDER, "-O2", "-shared", "-fPIC")
    for name in SERVERS:
        compare_saturated(name, {"LD_PRELOAD": str(library)})


def woken() -> None:
    """The same with the load generators as they are, which the server's replies wake."""
    for name in SERVERS:
        compare_saturated(name, {})


def compare_guest(name: str, job: Job) -> None:
    """By the ledger, since a wake-up's delay is spun out although it is no CPU time."""
    settings = resolve_settings(platform="tdx", cores=1, smt=1)

    def emulated() -> float:
        with (
            open_backend("emulator", settings, launch=PINNED).session(job) as session,
            serve(job, session.launch) as server,
        ):
            server.prepare()
            before = sum(session.totals().added_cpu_seconds.values())
            operations = server.run_load().load.operations
            return (sum(session.totals().added_cpu_seconds.values()) - before) / operations

    def foreseen() -> float:
        prediction = predicted(job, settings, PINNED)
        return sum(prediction.added_cpu_seconds.values()) / prediction.operations

    samples = interleave(ROUNDS, {"emulator": emulated, "predict": foreseen})
    print(
        f"TDX, {name}: the emulator charges {statistics.median(samples['emulator']) * 1e6:,.2f} µs "
        f"of CPU an operation, {ratio(samples['emulator'], samples['predict'])} times what "
        "predict says",
        flush=True,
    )


def guest() -> None:
    compare_guest("busy redis, 50 clients", redis_job(100_000))
    compare_guest("sleepy redis, 1 client", redis_job(10_000, clients=1))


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
    every = (delivery, exitless, free, agreement, saturated, woken, guest, crossover)
    parts = {part.__name__: part for part in every}
    for wanted in sys.argv[1:] or parts:
        parts[wanted]()
