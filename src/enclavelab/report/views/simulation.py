"""What `simulate` gave for each design of the chip."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from enclavelab.core.grouping import grouped
from enclavelab.core.units import counted, format_count, format_rate, format_seconds, format_times
from enclavelab.platforms.quantities import format_value
from enclavelab.report.charts import (
    MOST_BARS,
    MOST_LINES,
    MOST_POINTS,
    Axis,
    Bar,
    BarChart,
    Drawn,
    LineChart,
    Point,
    shown_of,
    thinned,
)
from enclavelab.report.notes import Note, Notes, noted
from enclavelab.report.tables import Cell, Table, brief_table
from enclavelab.report.text import sentences
from enclavelab.report.view import Figure, Shown, View
from enclavelab.report.views.claims import claim_blocks
from enclavelab.report.views.paper import paper_blocks
from enclavelab.research.chip.designs import meaning
from enclavelab.research.chip.settings import spec_of
from enclavelab.results.simulation import Agreement, Result, Simulation, Sweep

# Each with its label on a page, and its heading on a screen.
_CAUSES = {
    "work": ("work", "work"),
    "pack": ("packing calls", "pack"),
    "responder_syscall": ("the syscall itself", "syscall"),
    "responder_communication": ("communication", "comm."),
    "poll": ("polling", "poll"),
    "context_switch": ("context switches", "switch"),
    "transitions": ("transitions", "trans."),
}
_MISSES = ("cold", "capacity", "sharing", "upgrade", "inclusion")
_LINES = (
    "Going through a cache line counts as one access, however many instructions or words it "
    "holds, so miss rates are far above those that a processor's counters give."
)


def view(simulation: Simulation, trace: str | None = None) -> View:
    """`trace` is the file that the command wrote one to."""
    workloads, paper = grouped(simulation.results, _workload_name), simulation.paper
    found = [f"{name}: {_conclusion(results)}" for name, results in workloads.items()]
    figures = [_best(name, results) for name, results in workloads.items()]
    if paper:
        judged = f"over {counted(len(paper.judged), 'figure')}"
        figures.append(Figure("Mean error from the paper", f"{paper.mean_error:.1%}", judged))
    designs = dict.fromkeys(each.design for each in simulation.results)
    plotted = paper and paper.plots
    blocks: list[Shown] = [
        Notes("", [Note("Paper", _agreement(paper))] if paper else [], brief=True),
        Notes("Results", noted("Simulated", found), brief=not paper, joined=True),
        Notes("", [Note("Chip", _chip_text(simulation))], brief=True, joined=True),
        Notes("The designs", [Note(name, meaning(name)) for name in designs], indent=12),
    ]
    for number, (name, results) in enumerate(workloads.items(), 1):
        largest, where = _at_most_workers(results)
        blocks += _rates(name, results)
        blocks += [] if plotted else [_throughput(f"throughput-{number}", name, results)]
        blocks += _along_setting(f"setting-{number}", f"{name}: the sweep {where}", largest)
        blocks += [*_splits(number, name, largest, where), *_split_tables(largest, where)]
    for number, sweep in enumerate(simulation.sweeps, 1):
        blocks.append(_sweep(sweep))
        if not (plotted and sweep.title.startswith("Figure")):
            blocks += _along_setting(f"sweep-{number}", sweep.title, sweep.results)
    notes = [*_area_notes(simulation.results), *noted("Note", [*simulation.notes, _LINES])]
    if trace is not None:
        notes.append(Note("Trace", f"Open {trace} in Perfetto. Each case is a process."))
    blocks += paper_blocks(paper, paper.errors if paper else None)
    return View(
        "Simulation",
        f"Chip · {_chip_text(simulation)}",
        _agreement(paper) if paper else sentences(*(f"Simulated {text}" for text in found)),
        figures,
        [
            *blocks,
            _every_case(simulation.results),
            Notes("Notes", notes),
            *claim_blocks(paper, simulation.claims),
        ],
    )


def _agreement(paper: Agreement) -> str:
    worst = max(
        (each for each in paper.figures if each.id in paper.judged),
        key=lambda each: abs(paper.errors[each.id]),
    )
    caveat = (
        f"{len(set(paper.judged) & set(paper.fitted))} of them is fitted, and the rest are"
        if paper.thin_mean_error is None
        else f"With thin syscalls, fitted to them, it is {paper.thin_mean_error:.1%}. They are"
    )
    return (
        f"Our simulated figures for EX-L, SSE-ONCPU and SSE-OFFCPU are {paper.mean_error:.1%} from "
        f"the {len(paper.judged)} published ones on average, and {paper.errors[worst.id]:+.1%} at "
        f"worst ({worst.label}). {caveat} no independent check: see the notes."
    )


def _fastest_enclave(results: Sequence[Result]) -> Result:
    """At the most workers. It is bl, which has no enclave, only if there is nothing else."""
    return max(results, key=lambda each: (each.workers_asked, each.design != "bl", each.throughput))


def _conclusion(results: Sequence[Result]) -> str:
    best = _fastest_enclave(results)
    most = best.workers_asked
    largest = [each for each in results if each.workers_asked == most]
    enclaves = [each for each in largest if each.design != "bl"] or largest
    name = best.design + (f" with {_point_text(best.point)}" if best.point else "")
    if _is_short(best):
        name += f" (with room for {best.workers})"
    peers = {
        each.design: each.throughput
        for each in largest
        if each.point == best.point and each is not best and each.throughput
    }
    others: list[str] = [design for design in ("ex-l", "ex-b") if design in peers] or [
        design for design in peers if design != "bl"
    ]
    ratios = [
        f"{format_times(best.throughput / peers[design])} that of {design}" for design in others[:2]
    ]
    if "bl" in peers:
        ratios.append(f"{best.throughput / peers['bl']:.0%} of that with no enclave (bl)")
    lead = "has the highest throughput," if len(enclaves) > 1 else "has a throughput of"
    return (
        f"at {counted(most, 'worker')}, {name} {lead} {format_rate(best.throughput)} a second"
        f"{': ' if ratios else ''}{', '.join(ratios)}."
    )


def _chip_text(simulation: Simulation) -> str:
    swept = simulation.results[0].point
    fixed = {name: value for name, value in simulation.changed.items() if name not in swept}
    changes = ", ".join(filter(None, [_point_text(fixed), *(f"{name} swept" for name in swept)]))
    text = f"The SSE paper's, with {changes}."
    if not changes:
        text = f"The SSE paper's: {simulation.chip['cores']} cores."
    if simulation.platform:
        text += f" A transition takes as long as on {simulation.platform}."
    recorded = f" The profile is {simulation.profile}." if simulation.profile else ""
    return f"{text} Seed {simulation.seed}.{recorded}"


def _fewer_workers(results: Sequence[Result]) -> str:
    fewer = (f"{each.workers} in {each.design}" for each in results if _is_short(each))
    listed = ", ".join(dict.fromkeys(fewer))
    return f"Responders leave cores for fewer workers: {listed}." if listed else ""


def _is_short(result: Result) -> bool:
    return result.workers < result.workers_asked


def _rate(result: Result) -> str:
    rate = format_rate(result.throughput).replace(" million", " M").replace(" billion", " G")
    return rate + ("*" if _is_short(result) else " ")


def _at_most_workers(results: Sequence[Result]) -> tuple[list[Result], str]:
    """Of each design and point, the result with the most workers; and words for how many."""
    series = grouped(results, lambda each: f"{each.design} {each.point}").values()
    largest = [max(each, key=lambda result: result.workers_asked) for each in series]
    counts = {each.workers_asked for each in largest}
    where = f"at {counted(min(counts), 'worker')}" if len(counts) == 1 else "at the most workers"
    return largest, where


def _best(name: str, results: Sequence[Result]) -> Figure:
    best = _fastest_enclave(results)
    detail = f"{best.unit} a second: {_case(best)}, {counted(best.workers, 'worker')}"
    return Figure(f"Best on {name}", format_rate(best.throughput), detail)


def _case(result: Result) -> str:
    return ", ".join(filter(None, [result.design, _point_text(result.point)]))


def _rate_axis(results: Sequence[Result], log: bool | None = False) -> Axis:
    return Axis(f"Throughput ({results[0].unit} a second)", log=log, format="~s")


def _rates(workload: str, results: Sequence[Result]) -> Iterator[Shown]:
    counts = sorted({each.workers_asked for each in results})
    rows: list[list[Cell]] = []
    for point, at_point in grouped(results, lambda each: _point_text(each.point)).items():
        rows += [[point]] if point else []
        for design, row in grouped(at_point, lambda each: each.design).items():
            cells = {each.workers_asked: _rate(each) for each in row}
            rows.append([design, *(cells.get(count, "") for count in counts)])
    heading = f"{workload}: {results[0].unit} a second (simulated)"
    yield brief_table(heading, ["  workers", *(f"{count} " for count in counts)], rows)
    yield Notes("", noted("  *", [_fewer_workers(results)]), indent=4, brief=True, joined=True)


def _throughput(slug: str, name: str, results: Sequence[Result]) -> Drawn:
    """A curve for each design; or a bar, if there is only one number of workers."""
    cases = list(grouped(results, _case).values())
    curves = len({each.workers_asked for each in results}) > 1
    kept = thinned(cases, MOST_LINES if curves else MOST_BARS)
    caption = sentences(
        "The design bl has no enclave." if any(r.design == "bl" for r in results) else "",
        _fewer_workers(results),
        shown_of(len(kept), len(cases), "evenly spaced cases"),
    )
    if not curves:
        bars = [Bar(_case(each), each.throughput) for each, *_ in kept]
        return BarChart(slug, f"{name}: throughput", bars, _rate_axis(results), caption)
    points = [
        Point(each.workers_asked, each.throughput, _case(each), note=_fewer_workers([each]))
        for case in kept
        for each in thinned(sorted(case, key=lambda each: each.workers_asked), MOST_POINTS)
    ]
    x = Axis("Workers asked for", format="d")
    return LineChart(slug, f"{name}: scaling", points, x, _rate_axis(results), caption)


def _misses(result: Result, kind: str) -> float:
    return float(1000 * getattr(result.misses, kind) / (result.accesses or 1))


def _splits(number: int, name: str, results: Sequence[Result], where: str) -> Iterator[BarChart]:
    kept = thinned(results, MOST_BARS)
    some = shown_of(len(kept), len(results), "evenly spaced cases")
    bars = [Bar(_case(r), r.breakdown[cause], _CAUSES[cause][0]) for r in kept for cause in _CAUSES]
    title, axis = f"{name}: a worker's time {where}", Axis("Time of an average worker", "s")
    yield BarChart(
        f"time-{number}", title, bars, axis, sentences("Shorter is better.", some), "stacked"
    )
    bars = [Bar(_case(each), _misses(each, kind), kind) for each in kept for kind in _MISSES]
    title, axis = f"{name}: L1 misses by kind {where}", Axis("L1 misses in 1,000 line accesses")
    yield BarChart(f"misses-{number}", title, bars, axis, sentences(_LINES, some), "stacked")


def _split_tables(results: Sequence[Result], where: str) -> Iterator[Table]:
    def table(title: str, columns: Sequence[str], cells: Callable[[Result], list[str]]) -> Table:
        rows = []
        for point, at_point in grouped(results, lambda each: _point_text(each.point)).items():
            rows += [*([[point]] if point else []), *([r.design, *cells(r)] for r in at_point)]
        return brief_table(f"{title} {where} (simulated)", ["", *columns], rows)

    plain = {
        _point_text(each.point): each.worker_seconds for each in results if each.design == "bl"
    }
    relative = len(results) > len(plain) > 0 and all(plain.values())

    def times(each: Result) -> list[str]:
        total = each.worker_seconds
        last = (
            format_times(total / plain[_point_text(each.point)])
            if relative
            else format_seconds(total)
        )
        return [*(f"{each.breakdown[cause] / (total or 1):.0%}" for cause in _CAUSES), last]

    def loads(each: Result) -> list[str]:
        mesh = each.mesh.mean_link_load, each.mesh.busiest_link_load
        return [
            f"{load:.1%}" for load in (*mesh, each.dram.load, each.dram.busiest_controller_load)
        ]

    columns = [*(short for _, short in _CAUSES.values()), "of bl" if relative else "total"]
    yield table("A worker's time", columns, times)
    title, kinds = "L1 misses by kind, and L2, in 1,000 line accesses", (*_MISSES, "L2")
    yield table(title, kinds, lambda each: [f"{_misses(each, kind.lower()):.1f}" for kind in kinds])
    yield table("Mesh and DRAM load", ["mean link", "busiest link", "DRAM", "busiest DRAM"], loads)


def _sweep(sweep: Sweep) -> Table:
    first, workloads = sweep.results[0], grouped(sweep.results, _workload_name)
    points = (next(iter(each.point.items())) for each in workloads[_workload_name(first)])
    about = Note(f"{first.design}, {first.workers} workers, {first.unit} a second", tone="faint")
    return brief_table(
        Note(f"{sweep.title} (simulated)", more=[about]),
        ["", *(f"{_setting_text(*point)} " for point in points)],
        ([name, *map(_rate, row)] for name, row in workloads.items()),
    )


def _along_setting(slug: str, title: str, results: Sequence[Result]) -> Iterator[LineChart]:
    """Throughput against the swept setting that takes the most values."""
    values = {name: {each.point[name] for each in results} for name in results[0].point}
    name = max(values, key=lambda each: len(values[each]), default="")
    if len(values.get(name, ())) < 2:
        return

    free = len({_point_text(each.point) for each in results}) > len(values[name])

    def series(result: Result) -> str:
        """Settings that move with the one on the axis do not make lines of their own."""
        rest = {key: value for key, value in result.point.items() if free and key != name}
        return ", ".join(filter(None, [_workload_name(result), result.design, _point_text(rest)]))

    lines = grouped(sorted(results, key=lambda each: each.point[name]), series)
    kept = thinned(list(lines), MOST_LINES)
    points = [
        Point(each.point[name], each.throughput, key, note=_point_text(each.point))
        for key in kept
        for each in thinned(lines[key], MOST_POINTS)
    ]
    unit = spec_of(name).unit
    x = Axis(name, "" if unit in ("count", "flag") else unit, log=None, format="d")
    caption = shown_of(len(kept), len(lines), "evenly spaced lines")
    yield LineChart(slug, title, points, x, _rate_axis(results, log=None), caption)


def _every_case(results: Sequence[Result]) -> Table:
    return Table(
        "results",
        "Every case",
        [
            *("Workload", "Design", "Workers", f"Throughput ({results[0].unit} a second)"),
            *("L2 misses", "Busiest link (%)", "DRAM load (%)"),
        ],
        [
            [
                *(_workload_name(each), _case(each), each.workers, each.throughput, each.misses.l2),
                *(100 * each.mesh.busiest_link_load, 100 * each.dram.load),
            ]
            for each in results
        ],
        detail=True,
    )


def _area_notes(results: Sequence[Result]) -> Iterator[Note]:
    areas = [each.area for each in results if each.area]
    if not areas:
        return
    sizes = sorted({(each.engines, each.logic_elements) for each in areas})
    listed = "; ".join(f"{format_count(size)} for {engines:,}" for engines, size in sizes)
    ignored = ", ".join(dict.fromkeys(name for each in areas for name in each.left_out))
    yield Note(
        "Area",
        f"FPGA logic elements for the simulated engines: {listed}. This estimate (the paper's "
        "Table II) scales with their number alone, not with their caches, queues or clock"
        + (f", so it ignores the change to {ignored}." if ignored else "."),
    )


def _workload_name(result: Result) -> str:
    return f"{result.workload}, {result.boundary}"


def _point_text(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {_setting_text(name, value)}" for name, value in values.items())


def _setting_text(name: str, value: float) -> str:
    spec = spec_of(name)
    text = f"{value / 1e6:g} MHz" if spec.unit == "Hz" else format_value(spec, value)
    return f"{text}/s" if name.endswith("per_second") else text
