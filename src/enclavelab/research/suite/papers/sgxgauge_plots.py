"""SGXGauge's figures, from replays."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from statistics import geometric_mean

from enclavelab.core.errors import BadInput
from enclavelab.core.units import GIB, MIB
from enclavelab.platforms.quantities import Value
from enclavelab.profiles.replay import PricedServer
from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.papers.lab import Lab
from enclavelab.research.suite.papers.sgxgauge_judges import BANDWIDTH_LOST, slowdown_of
from enclavelab.research.suite.papers.sgxgauge_replays import (
    ONLY_WHOLE,
    PORTED,
    Mode,
    Replayed,
    at_sizes,
    by_workload,
    case_at,
    empty_program,
    file_runs,
    replayed,
    settings_of,
)
from enclavelab.research.suite.workload import SIZES, Case
from enclavelab.results.claims import Curve, Plot

_NAMES: dict[Mode, Sequence[str]] = {"ported": PORTED, "LibOS": PORTED + ONLY_WHOLE}
_QUICK_CONNECTIONS = (1, 16, 256)
_RESPONDERS = 8
_WITH_START_UP = "Start-up is included, as a driver would count it."
_MODELLED = "These are modelled, and no hardware counted them."


def _ours(name: str, places: Iterable[float | str], values: Iterable[float]) -> Curve:
    return Curve(name=name, basis="predicted", points=list(zip(places, values, strict=True)))


def _theirs(name: str, places: Iterable[float | str], values: Iterable[float]) -> Curve:
    points = list(zip(places, values, strict=True))
    return Curve(name=name, basis="hardware", points=points, published=True)


def _plot(id: str, where: str, title: str, y: str, curves: list[Curve], **more: object) -> Plot:
    fields = {"id": id, "where": where, "title": title, "x": "size", "y": y, "curves": curves}
    return Plot.model_validate(fields | more)


def _slowdowns(lab: Lab, mode: Mode) -> dict[str, list[float]]:
    found = by_workload(lab, _NAMES[mode], mode)
    return {name: [each.slowdown for each in sizes] for name, sizes in found.items()}


def _libos_over_ported(lab: Lab) -> dict[str, list[float]]:
    libos = _slowdowns(lab, "LibOS")
    return {
        name: [whole / port for whole, port in zip(libos[name], ports, strict=True)]
        for name, ports in _slowdowns(lab, "ported").items()
    }


def table_4(lab: Lab) -> Plot:
    rows = {
        "ported over vanilla": (_slowdowns(lab, "ported"), (2.0, 3.0, 3.4)),
        "LibOS over vanilla": (_slowdowns(lab, "LibOS"), (2.03, 3.13, 3.7)),
        "LibOS over ported": (_libos_over_ported(lab), (1.03, 1.03, 0.9)),
    }
    if not rows["ported over vanilla"][0].keys() >= set(PORTED):
        raise NoFigure("Table 4's means need all six ports.")
    curves = []
    for name, (ours, theirs) in rows.items():
        means = map(geometric_mean, zip(*ours.values(), strict=True))
        curves += [_ours(name, SIZES, means), _theirs(name, SIZES, theirs)]
    lacking = [name for name in ONLY_WHOLE if name not in rows["LibOS over vanilla"][0]]
    note = "Geometric means of whole processes, which also make and check their input."
    note += f" Without {', '.join(lacking)}." if lacking else ""
    return _plot("table-4", "Table 4", "Run time", "slowdown", curves, note=note)


def fig_2(lab: Lab) -> Plot:
    sizes = at_sizes(lab, "hashjoin", "ported")
    counts = {
        "evictions": [each.evictions for each in sizes],
        "modelled TLB misses": [each.tlb_misses for each in sizes],
    }
    curves = [_ours(name, SIZES, (n / max(of[0], 1) for n in of)) for name, of in counts.items()]
    curves.append(_theirs("evictions", ["high"], [100]))
    note = "The paper does not name its workload. Ours is the hash join, whose sizes match."
    return _plot("fig-2", "Fig. 2", "Crossing the EPC", "times those at low", curves, note=note)


def _latency_us(lab: Lab, case: Case, native: bool = False, **changes: Value) -> float:
    """As ab gives it: the connections over the throughput. ab has one thread, on that machine."""
    connections = int(case.point["connections"])
    settings = settings_of(lab, case, "LibOS", **changes)
    try:
        server = PricedServer(lab.profile(case), settings, native=native)
        peak = server.peak(connections=connections, client_threads=1)
    except BadInput as error:
        raise NoFigure(f"lighttpd could not be replayed: {error.cause}") from error
    return connections * peak.elapsed_ns / max(server.window.requests, 1) / 1e3


def _by_connections(lab: Lab) -> dict[int, Case]:
    cases = lab.cases("gauge/lighttpd-latency", full=True)
    found = {int(c.point["connections"]): c for c in cases if c.point["calling"] == "exit"}
    return {n: case for n, case in found.items() if n in _QUICK_CONNECTIONS or not lab.plan.quick}


def fig_3(lab: Lab) -> Plot:
    cases = _by_connections(lab)
    curves = [
        _ours(name, cases, (_latency_us(lab, case, native) for case in cases.values()))
        for name, native in (("vanilla", True), ("enclave", False))
    ]
    axes = {"x": "connections", "log_x": True, "log_y": True}
    return _plot("fig-3", "Fig. 3", "lighttpd's latency", "microseconds", curves, **axes)


def fig_4(lab: Lab) -> Plot:
    curves = [_ours(name, SIZES, each) for name, each in _libos_over_ported(lab).items()]
    return _plot("fig-4", "Fig. 4", "A library OS against a port", "LibOS over ported", curves)


def _each_workload(
    id: str,
    title: str,
    y: str,
    mode: Mode,
    figure: Callable[[Replayed], float],
    lab: Lab,
    note: str = "",
    published: Mapping[str, Sequence[float]] | None = None,
) -> Plot:
    found = by_workload(lab, _NAMES[mode], mode)
    curves = [_ours(name, SIZES, map(figure, sizes)) for name, sizes in found.items()]
    curves += [_theirs(name, SIZES, values) for name, values in (published or {}).items()]
    positive = all(value > 0 for curve in curves for _, value in curve.points)
    return _plot(id, f"Fig. {id.split('-')[1]}", title, y, curves, note=note, log_y=positive)


def fig_6a(lab: Lab) -> Plot:
    empty = replayed(lab, empty_program(lab), "LibOS")
    places, ocalls = ("OCALLs", "evictions", "load-backs"), empty.bill.startup_ocalls
    ours = (max(1, ocalls + empty.bill.ocalls), max(1, empty.evictions), max(1, empty.load_backs))
    curves = [
        _ours("empty program", places, ours),
        _theirs("empty program", places, (1e3, 1e6, 700)),
    ]
    return _plot("fig-6a", "Fig. 6a", "An empty program", "count", curves, x="event", log_y=True)


def fig_6d(lab: Lab) -> Plot:
    case = _by_connections(lab)[16]
    exitless = _latency_us(lab, case, calling="exitless", responders=_RESPONDERS)
    curves = [_ours("lighttpd", ("exit", "exitless"), (_latency_us(lab, case), exitless))]
    title = f"lighttpd with {_RESPONDERS} responders"
    return _plot("fig-6d", "Fig. 6d", title, "microseconds", curves, x="calling")


def fig_9(lab: Lab) -> Plot:
    curves = []
    for mode in _NAMES:
        bill = at_sizes(lab, "btree", mode)[-1].bill
        counts = {
            f"{phase}: {name.replace('_', '-')}": count
            for phase, pages in (("start-up", bill.startup_pages), ("run", bill.pages))
            for name, count in pages
        }
        curves.append(_ours(mode, counts, counts.values()))
    note = "Totals for each phase. `bench --details` draws the emulated run over time."
    return _plot("fig-9", "Fig. 9", "The large B-tree's pages", "pages", curves, x="", note=note)


def fig_10(lab: Lab) -> Plot:
    curves, places = [], ("read", "write")
    for files, (profile, bill) in file_runs(lab).items():
        uses = {use.name: use for use in profile.totals.by_syscall}
        added = (bill.by_syscall[uses[n].number].added_ns / uses[n].kernel_ns for n in places)
        curves.append(_ours(files, places, (1 + share for share in added)))
    for files, lost in BANDWIDTH_LOST.items():
        curves.append(_theirs(files, places, map(slowdown_of, lost)))
    note = "Ours is the time in the calls, to and from the page cache, in the fastest of three "
    note += "recordings. The paper's come from its percentages of bandwidth lost."
    return _plot("fig-10", "Fig. 10", "File I/O", "slowdown", curves, x="", note=note, log_y=True)


def fig_10d(lab: Lab) -> Plot:
    ocalls = {files: bill.ocalls for files, (_, bill) in file_runs(lab).items()}
    curves = [_ours("OCALLs", ocalls, ocalls.values())]
    return _plot("fig-10d", "Fig. 10d", "File I/O's OCALLs", "count", curves, x="file", log_y=True)


def instances(lab: Lab) -> Plot:
    case, counts = case_at(lab, "btree", "low"), (1, 2, 3, 4)
    faults = (replayed(lab, case, "ported", epc_replicas=n).bill.epc_faults for n in counts)
    title, curves = "Small B-trees that share the EPC", [_ours("btree", counts, faults)]
    return _plot("instances", "Section 3.2.1", title, "EPC faults of each", curves, x="enclaves")


def enclave_size(lab: Lab) -> Plot:
    case, sizes = case_at(lab, "blockchain", "low"), (256 * MIB, GIB, 4 * GIB)
    slowdowns = (replayed(lab, case, "LibOS", enclave_bytes=size).slowdown for size in sizes)
    curves = [_ours("blockchain", (size / MIB for size in sizes), slowdowns)]
    title = "The enclave's size"
    return _plot("enclave-size", "Section 5.4.1", title, "slowdown", curves, x="MiB", log_x=True)


def _figure(
    id: str, title: str, y: str, mode: Mode, figure: Callable[[Replayed], float]
) -> "partial[Plot]":
    return partial(_each_workload, id, title, y, mode, figure)


PLOTS: dict[str, Callable[[Lab], Plot]] = {
    "Table 4": table_4,
    "Fig. 2": fig_2,
    "Fig. 3": fig_3,
    "Fig. 4": fig_4,
    "Fig. 5a": _figure("fig-5a", "Ports", "slowdown", "ported", lambda run: run.slowdown),
    "Fig. 5b": partial(
        _figure("fig-5b", "Ports' evictions", "pages", "ported", lambda run: run.evictions),
        note=_WITH_START_UP,
        published={"openssl": (389e3, 433e3, 721e3), "btree": (79e3, 116e3, 305e3)},
    ),
    "Fig. 6a": fig_6a,
    "Fig. 6b": _figure(
        "fig-6b", "Under a library OS", "slowdown", "LibOS", lambda run: run.slowdown
    ),
    "Fig. 6c": partial(
        _figure("fig-6c", "Its load-backs", "pages", "LibOS", lambda run: run.load_backs),
        note=_WITH_START_UP,
    ),
    "Fig. 6d": fig_6d,
    "Fig. 8, TLB misses": partial(
        _figure("fig-8", "Ports' TLB misses", "count", "ported", lambda run: run.tlb_misses),
        note=_MODELLED,
    ),
    "Fig. 8, their ratio": partial(
        _figure(
            "fig-8-ratio",
            "Ports' TLB misses over vanilla's",
            "ratio",
            "ported",
            lambda run: run.tlb_misses / run.native_tlb_misses,
        ),
        note=f"{_MODELLED} Vanilla's leave out what context switches cause.",
    ),
    "Fig. 8, page faults": _figure(
        "fig-8-faults",
        "Ports' page faults",
        "for each page used",
        "ported",
        lambda run: 1 + run.bill.pages.load_backs / run.used_pages,
    ),
    "Fig. 9": fig_9,
    "Fig. 10": fig_10,
    "Fig. 10d": fig_10d,
    "Section 3.2.1": instances,
    "Section 5.4.1": enclave_size,
}
