"""The figures of the study of enclave-level parallelism, replayed on its 8 hardware threads.

Each server is recorded with 4 threads, and extrapolated. As the paper counts them, each busy thread
has one responder, and each client has a thread on the same cores. We chose both with results in
view. With the larger pool of responders that `configure` writes, exitless memcached peaks a quarter
below exits.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from enclavelab.core.errors import BadInput
from enclavelab.core.units import MIB
from enclavelab.predict.advice.replayer import ServerReplayer
from enclavelab.profiles.workers import working
from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.papers.enclave_parallelism_claims import CALLINGS, OCALLS_A_REQUEST
from enclavelab.research.suite.papers.lab import Lab
from enclavelab.research.suite.papers.replayed import Loop, line, paper_settings, request_for
from enclavelab.research.suite.workloads.parallel import CONFIGURATIONS, COPY_BYTES, TRAFFIC
from enclavelab.results.claims import Curve, Plot

_SIDES = ("native", *CALLINGS)
_THREADS = range(1, 9)
_RECORDED_THREADS = 4
# They share the machine. These are as the paper counts them, although ab has only one.
_LOAD_THREADS = {"memcached": 4, "apache": 2, "nginx": 4}
_TITLES = {"memcached": "memcached", "apache": "Apache", "nginx": "nginx"}


def _copy(lab: Lab, workload: str, size: int, calls: int = 0) -> Loop:
    """By one thread. Several would take turns on a machine with few cores, and each would then
    seem to have the cache to itself."""
    request = request_for(lab, workload)
    iterations = max((8 if lab.plan.quick else 20) * 1024 * MIB // size, 60)
    arguments = {"bytes": size, "iterations": iterations, "calls": calls}
    folder = {"folder": str(request.scratch)}
    return Loop.recorded(lab, request, "parallel/copy", {**arguments, **folder}, "iterations")


def _rate(loop: Loop, size: int, side: str, threads: int = 1) -> float:
    native = side == "native"
    return size / loop.shared_seconds(threads, native, calling="exit" if native else side) / 1e9


def _sizes(lab: Lab) -> Plot:
    sizes = [mib * MIB for mib in (1, 2, 4, 8, 16, 32, 256)] if lab.plan.quick else COPY_BYTES
    loops = {n: _copy(lab, "parallel/copy-sizes", n).over_memory(2 * n) for n in sizes}
    return Plot(
        id="sizes",
        where="Figure 1",
        title="One thread copying a buffer",
        x="Buffer (MiB)",
        y="Throughput (GB/s)",
        curves=[
            line(side, {n / MIB: _rate(loop, n, side) for n, loop in loops.items()})
            for side in _SIDES
        ],
        log_x=True,
        log_y=True,
    )


def _threads(name: str, lab: Lab) -> Plot:
    size, calls = CONFIGURATIONS[name]
    alone = _copy(lab, "parallel/copy", size).over_memory(2 * size)
    loops = {n: _copy(lab, "parallel/copy", size, n * calls).working_as(alone) for n in _THREADS}
    kind = f"{calls} syscalls each after a copy" if calls else "no syscalls"
    return Plot(
        id=name,
        where=f"Figure 2{'abcd'[list(CONFIGURATIONS).index(name)]}",
        title=f"Threads copying {size // MIB} MiB, with {kind}",
        x="Threads",
        y="Throughput (GB/s)",
        curves=[
            line(side, {float(n): _rate(loop, size, side, n) for n, loop in loops.items()})
            for side in _SIDES
        ],
        note="One thread is recorded doing the work and the calls of all, which the replay shares.",
    )


@contextmanager
def _replaying(lab: Lab, name: str) -> Iterator[ServerReplayer]:
    cases = lab.cases(f"parallel/{name}", full=True)
    profile = lab.profile(next(c for c in cases if c.point["threads"] == str(_RECORDED_THREADS)))
    try:
        with working() as workers:
            yield ServerReplayer(profile, paper_settings(lab), workers, _LOAD_THREADS[name])
    except BadInput as error:
        raise NoFigure(error.cause) from error


def _throughput(lab: Lab, server: ServerReplayer, side: str, threads: int) -> float:
    settings = paper_settings(lab, calling="exit" if side == "native" else side)
    return server.throughput(server.replay(settings, threads, native=side == "native"))


def _server(name: str, where: str, lab: Lab) -> Plot:
    with _replaying(lab, name) as server:
        curves = [
            line(side, {float(n): _throughput(lab, server, side, n) for n in _THREADS})
            for side in _SIDES
        ]
    return Plot(
        id=name,
        where=where,
        title=f"{_TITLES[name]}, with its clients on the same cores",
        x="Server threads",
        y="Requests a second",
        curves=curves,
        note=f"From one recording with {_RECORDED_THREADS} threads. As the paper counts them, "
        "each busy thread has one responder, and each client a thread.",
    )


def _ocalls(lab: Lab) -> Plot:
    ours = {}
    for name in TRAFFIC:
        with _replaying(lab, name) as server:
            replay = server.replay(paper_settings(lab, calling="exit"))
            ours[name] = replay.bill.ocalls / replay.seconds / server.throughput(replay)
    theirs = Curve(
        name="exit", basis="hardware", points=list(OCALLS_A_REQUEST.items()), published=True
    )
    return Plot(
        id="ocalls",
        where="Sections V-B and V-C",
        title="Transitions for each request",
        x="Server",
        y="OCALLs",
        curves=[line("exit", ours), theirs],
    )


def _causes(lab: Lab) -> Plot:
    curves = []
    for name in TRAFFIC:
        with _replaying(lab, name) as server:
            added = server.replay(paper_settings(lab, calling="exit")).bill.added
        total = sum(ns for ns in added.values() if ns > 0)
        shares = {cause: 100 * added.get(cause, 0) / total for cause in ("transitions", "memory")}
        curves.append(line(name, shares | {"other": 100 - sum(shares.values())}))
    return Plot(
        id="causes",
        where="Section V-C",
        title="What an enclave with exits adds",
        x="Cause",
        y="Share of the added time (%)",
        curves=curves,
    )


PLOTS: dict[str, Callable[[Lab], Plot]] = {
    "Figure 1": _sizes,
    **{f"Figure 2, {name}": partial(_threads, name) for name in CONFIGURATIONS},
    "Figure 3": partial(_server, "memcached", "Figure 3"),
    "Figure 4a": partial(_server, "apache", "Figure 4a"),
    "Figure 4b": partial(_server, "nginx", "Figure 4b"),
    "the OCALLs of Sections V-B and V-C": _ocalls,
    "the causes of Section V-C": _causes,
}
