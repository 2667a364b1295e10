"""The figures of Port or Shim. A port is the same recording, priced as an SDK enclave.

A port pays `ecall_ns` for each ECALL. Figure 7 is recorded with store bypass disabled, so it shows
what this processor loses by that.

The ties' agreement with the paper is no evidence: skylake's `engine_transfer_ns` is fitted to the
first tie, and its `ecall_ns` comes from the same paper.

The paper says that its Graphene left the enclave for every call but getppid, and Graphene's source
of that time does not agree. It differs from today's Gramine only in opening and closing a file with
two OCALLs, where Gramine makes three. Figure 8 is drawn for both.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

from enclavelab import _native
from enclavelab.core.units import KIB, MIB, format_size
from enclavelab.platforms.quantities import Value
from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.analysis.crossover import find_tie
from enclavelab.research.suite.papers.lab import Lab
from enclavelab.research.suite.papers.replayed import Loop, line, paper_settings, request_for
from enclavelab.research.suite.steps import porting_runtime
from enclavelab.research.suite.workloads.lmbench import BANDWIDTH_MIB, OPERATIONS, SYSCALLS
from enclavelab.research.suite.workloads.port import ACCESSES, INTS_PER_READ, READ_MIB
from enclavelab.results.analysis import Tie
from enclavelab.results.claims import Curve, Plot

_SIDES = ("native", "port", "shim")
_LOOPS = 500
_OUTSIDE_LOOPS = range(1000, 7001, 1000)
_INT_BYTES = 4
_LARGE_LOOP_SECONDS = 0.006
"""The paper's machine made 1,000 loops over 64 MiB in about 6 s."""
# Counted in Graphene's source, which is alike in these from September 2019 to July 2020
# (gramineproject/gramine@35915e277: LibOS/shim/src/fs/{dev,chroot}, Linux-SGX/db_files.c). It has
# its own /dev/zero and /dev/null, keeps a file's attributes, and opens a file with one OCALL.
_OCALLS_IN_2020 = dict.fromkeys(SYSCALLS, 0) | {"open-close": 2}
_SAME_HARDWARE = "Port and shim pay the same for memory, so they differ only by their runtimes."


def _as_port() -> dict[str, Any]:
    return {"runtime": porting_runtime(), "calling": "exit"}


def _seconds(loop: Loop, side: str) -> float:
    if side == "port":
        return loop.seconds(**_as_port())
    return loop.seconds(native=side == "native")


def _passes(lab: Lab, size: int) -> int:
    """Enough to outlast the filling and checking of the buffer."""
    return max(100 if lab.plan.quick else _LOOPS, 4096 * MIB // size)


def _bandwidth(operation: str, lab: Lab) -> Plot:
    request, (buffers, what) = request_for(lab, f"lmbench/{operation}"), OPERATIONS[operation]
    loops = {}
    for mib in BANDWIDTH_MIB[::3] if lab.plan.quick else BANDWIDTH_MIB:
        size, passes = mib * MIB // buffers, _passes(lab, mib * MIB)
        arguments: dict[str, Value] = {"operation": operation, "bytes": size, "passes": passes}
        loop = Loop.recorded(lab, request, "lmbench/bandwidth", arguments, "passes")
        loops[size] = loop.over_memory(mib * MIB)
    return Plot(
        id=operation,
        where=f"Figure {list(OPERATIONS).index(operation) + 1}",
        title=f"Bandwidth of {what}",
        x="Buffer (MiB)",
        y="Bandwidth (GB/s)",
        curves=[
            line(side, {n / MIB: n / _seconds(loop, side) / 1e9 for n, loop in loops.items()})
            for side in _SIDES
        ],
        note=_SAME_HARDWARE,
    )


def _rand(lab: Lab) -> Plot:
    request, count = request_for(lab, "lmbench/rand"), (50 if lab.plan.quick else 200) * 10**6
    loops = {
        name: Loop.recorded(
            lab, request, "lmbench/rand", {"operation": name, "count": count}, "count", ssbd=True
        )
        for name in ("drand48", "lrand48")
    }
    measured = all(loop.many.run.store_bypass for loop in loops.values())
    return Plot(
        id="rand",
        where="Figure 7",
        title="Time to draw a random number",
        x="Generator",
        y="Time (ns)",
        curves=[
            line(side, {name: 1e9 * _seconds(loop, side) for name, loop in loops.items()})
            for side in _SIDES
        ],
        note="An enclave runs with store bypass disabled. "
        + ("Its cost was measured on this processor." if measured else "Its cost is assumed."),
    )


def _syscalls(lab: Lab) -> Plot:
    request, values = request_for(lab, "lmbench/syscall"), paper_settings(lab).values
    times: dict[str, dict[str, float]] = {side: {} for side in (*_SIDES, "shim of 2020")}
    for name in SYSCALLS:
        count = 30_000 if lab.plan.quick else 200_000
        arguments: dict[str, Value] = {
            "operation": name,
            "count": count,
            "folder": str(request.scratch),
        }
        loop = Loop.recorded(lab, request, "lmbench/syscall", arguments, "count")
        (native, _), (shim, ocalls) = loop.calls(native=True), loop.calls()
        port, leaves = loop.calls(**_as_port())
        # A careful port would keep getppid's answer, but the paper's leaves for every call.
        port = port if leaves else native + values["sdk_ocall_ns"] / 1e9
        then = shim + (_OCALLS_IN_2020[name] - ocalls) * values["ocall_ns"] / 1e9
        for each, seconds in zip(times.values(), (native, port, shim, then), strict=True):
            each[name] = 1e6 * seconds
    return Plot(
        id="syscalls",
        where="Figure 8",
        title="Time of a syscall",
        x="Call",
        y="Time (µs)",
        curves=[line(side, each) for side, each in times.items()],
        note="The shim of 2020 makes the OCALLs that Graphene's source made then. "
        "Its time inside is today's.",
    )


def _scan(lab: Lab, workload: str, size: int, access: str = "read") -> Loop:
    arguments: dict[str, Value] = {"access": access, "bytes": size, "loops": _passes(lab, size)}
    request = request_for(lab, workload)
    return Loop.recorded(lab, request, "port/read", arguments, "loops").over_memory(size)


def _buffers(lab: Lab) -> Plot:
    sizes = (2, 4, 6, 8, 10, 20, 80) if lab.plan.quick else READ_MIB
    curves = []
    for access, side in product(ACCESSES, _SIDES):
        times: dict[float, float] = {
            mib: _seconds(_scan(lab, "port/read", mib * MIB, access), side) for mib in sizes
        }
        curves.append(line(f"{side}, {access}", {mib: _LOOPS * s for mib, s in times.items()}))
    return Plot(
        id="buffers",
        where="Figure 9",
        title="500 loops over a buffer",
        x="Buffer (MiB)",
        y="Time (s)",
        curves=curves,
        note=_SAME_HARDWARE,
    )


def _split(lab: Lab) -> Plot:
    curves, shares = [], range(0, 101, 10)
    for size in (512 * KIB, MIB, 75 * MIB):
        loop = _scan(lab, "port/split", size)
        native, port, shim = (_LOOPS * _seconds(loop, side) for side in _SIDES)
        mixed = {float(share): native + (port - native) * share / 100 for share in shares}
        curves.append(line(f"port, {format_size(size)}", mixed))
    return Plot(
        id="split",
        where="Figure 10",
        title="500 loops, split between a buffer inside and one outside",
        x="Loops inside (%)",
        y="Time (s)",
        curves=[*curves, line(f"shim, {format_size(size)}", dict.fromkeys(mixed, shim))],
        log_y=True,
        note="Each loop is priced by its side, so only the ends of a line are evidence.",
    )


def _with_ecalls(lab: Lab, seconds: float, ecalls: int) -> float:
    """Work inside that is cut into so many calls."""
    model = paper_settings(lab, **_as_port()).model(None, False)
    return seconds + ecalls * _native.ecall_ns(model, 1e9 * seconds / ecalls) / 1e9


def _ecall_counts(size: int, loops: int) -> list[int]:
    return [loops * size // _INT_BYTES // ints for ints in INTS_PER_READ]


def _published(name: str, points: dict[float, float]) -> Curve:
    return Curve(name=name, basis="hardware", points=list(points.items()), published=True)


def _ecalls(lab: Lab) -> Plot:
    inside = 10 * _seconds(_scan(lab, "port/ecalls", 4 * MIB), "port")
    times = {float(n): _with_ecalls(lab, inside, n) for n in _ecall_counts(4 * MIB, 10)}
    return Plot(
        id="ecalls",
        where="Figure 11",
        title="10 loops over 4 MiB, cut into ECALLs",
        x="ECALLs",
        y="Time (s)",
        curves=[line("port", times), _published("port", {40: 0.0057, 10_485_760: 57})],
        log_x=True,
        log_y=True,
    )


def _race(
    lab: Lab, outside_loops: int, inside_loops: int = 10
) -> tuple[dict[int, float], dict[int, float]]:
    """Algorithm 4, ported and shimmed: seconds by the number of calls."""
    large, small = (_scan(lab, "port/combined", mib * MIB) for mib in (64, 2))
    large = large.taking(_LARGE_LOOP_SECONDS)
    outside, inside = outside_loops * _seconds(large, "native"), _seconds(small, "port")
    shim = outside_loops * _seconds(large, "shim") + inside_loops * _seconds(small, "shim")
    counts = _ecall_counts(2 * MIB, inside_loops)
    port = {n: outside + _with_ecalls(lab, inside_loops * inside, n) for n in counts}
    return port, dict.fromkeys(counts, shim)


def _combined(loops: int, where: str, lab: Lab) -> Plot:
    port, shim = ({float(n): s for n, s in each.items()} for each in _race(lab, loops))
    return Plot(
        id=f"combined-{loops}",
        where=where,
        title=f"{loops:,} loops over 64 MiB outside, then 10 over 2 MiB inside",
        x="ECALLs",
        y="Time (s)",
        curves=[line("port", port), line("shim", shim)],
        note="A loop outside takes 6 ms, as it did in the paper.",
    )


def _ties(lab: Lab) -> dict[float, Tie]:
    ties = {}
    for loops in _OUTSIDE_LOOPS:
        # Ten loops inside make at most 5,242,880 ECALLs, and the later ties lie beyond that.
        tie, why_not = find_tie(*_race(lab, loops, inside_loops=loops // 100))
        if not tie:
            raise NoFigure(why_not)
        ties[float(loops)] = tie
    return ties


def _tie_counts(lab: Lab) -> Plot:
    ours = {loops: tie.ecalls for loops, tie in _ties(lab).items()}
    return Plot(
        id="ties",
        where="Section IV-C",
        title="ECALLs at which a port and a shim tie",
        x="Loops outside",
        y="ECALLs",
        curves=[line("tie", ours), _published("tie", {1000: 2_100_000, 2000: 4_000_000})],
    )


def _tie_rates(lab: Lab) -> Plot:
    ours = {loops: tie.ecalls_per_second for loops, tie in _ties(lab).items()}
    return Plot(
        id="rates",
        where="Section IV-C",
        title="The rate of ECALLs at that tie",
        x="Loops outside",
        y="ECALLs a second",
        curves=[line("tie", ours), _published("tie", dict.fromkeys(ours, 110_000))],
    )


PLOTS: dict[str, Callable[[Lab], Plot]] = {
    **{f"Figure {n}": partial(_bandwidth, each) for n, each in enumerate(OPERATIONS, 1)},
    "Figure 7": _rand,
    "Figure 8": _syscalls,
    "Figure 9": _buffers,
    "Figure 10": _split,
    "Figure 11": _ecalls,
    "Figure 12a": partial(_combined, 1000, "Figure 12a"),
    "Figure 12b": partial(_combined, 2000, "Figure 12b"),
    "the ties of Section IV-C": _tie_counts,
    "the rates of Section IV-C": _tie_rates,
}
