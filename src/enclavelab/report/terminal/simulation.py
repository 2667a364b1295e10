"""The screen of `simulate`."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from rich.text import Text

from enclavelab.core.grouping import grouped
from enclavelab.core.units import counted, format_count, format_rate, format_seconds, format_times
from enclavelab.platforms.quantities import format_value
from enclavelab.report.terminal.bench_analysis import paper_lines
from enclavelab.report.terminal.text import WIDTH, Paragraph, fit, hanging, labelled
from enclavelab.research.chip.settings import spec_of
from enclavelab.results.simulation import Agreement, Result, Simulation, Sweep

_LABEL = 19
_RATE = 12
_CAUSES = {
    "work": "work",
    "pack": "pack",
    "responder_syscall": "syscall",
    "responder_communication": "comm.",
    "poll": "poll",
    "context_switch": "switch",
    "transitions": "trans.",
}
_MISSES = ("cold", "capacity", "sharing", "upgrade", "inclusion", "l2")
_Columns = Mapping[str, Callable[[Result], str]]


def simulation_screen(simulation: Simulation, trace: str | None = None) -> list[Text]:
    workloads = grouped(simulation.results, workload_name)
    lines = labelled("Paper", agreement(simulation.paper)) if simulation.paper else []
    for name, results in workloads.items():
        lines += labelled("Simulated", f"{name}: {conclusion(results)}")
    lines += labelled("Chip", chip_text(simulation))
    for name, results in workloads.items():
        for section in (_throughput(name, results), *_details(results)):
            lines += [Text(), *section]
    for sweep in simulation.sweeps:
        lines += [Text(), *_sweep(sweep)]
    if simulation.paper:
        lines += [Text(), *paper_lines(simulation.paper, simulation.paper.errors)]
    lines += [Text(), *hanging(area_notes(simulation.results))]
    for note in simulation.notes:
        lines += labelled("Note", note)
    if trace is not None:
        lines += labelled("Trace", f"Open {trace} in Perfetto. Each case is a process.")
    return lines if lines[-1].plain else lines[:-1]


def agreement(paper: Agreement) -> str:
    worst = max(
        (each for each in paper.figures if each.id in paper.judged),
        key=lambda each: abs(paper.errors[each.id]),
    )
    return (
        f"Our simulated figures for EX-L, SSE-ONCPU and SSE-OFFCPU are {paper.mean_error:.1%} from "
        f"the {len(paper.judged)} published ones on average, and {paper.errors[worst.id]:+.1%} at "
        f"worst ({worst.label}). {len(set(paper.judged) & set(paper.fitted))} of them is fitted, "
        "and the rest are no independent check: see the notes."
    )


def fastest_enclave(results: Sequence[Result]) -> Result:
    """At the most workers. It is bl, which has no enclave, only if there is nothing else."""
    return max(results, key=lambda each: (each.workers_asked, each.design != "bl", each.throughput))


def conclusion(results: Sequence[Result]) -> str:
    best = fastest_enclave(results)
    most = best.workers_asked
    largest = [each for each in results if each.workers_asked == most]
    enclaves = [each for each in largest if each.design != "bl"] or largest
    name = best.design + (f" with {point_text(best.point)}" if best.point else "")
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


def chip_text(simulation: Simulation) -> str:
    swept = simulation.results[0].point
    fixed = {name: value for name, value in simulation.changed.items() if name not in swept}
    changes = ", ".join(filter(None, [point_text(fixed), *(f"{name} swept" for name in swept)]))
    text = f"The SSE paper's, with {changes}."
    if not changes:
        text = f"The SSE paper's: {simulation.chip['cores']} cores."
    if simulation.platform:
        text += f" A transition takes as long as on {simulation.platform}."
    recorded = f" The profile is {simulation.profile}." if simulation.profile else ""
    return f"{text} Seed {simulation.seed}.{recorded}"


def _throughput(workload: str, results: Sequence[Result]) -> Iterator[Text]:
    counts = sorted({each.workers_asked for each in results})
    across = (WIDTH - _LABEL) // _RATE
    yield Text(f"{workload}: {results[0].unit} a second (simulated)", "bold")
    for start in range(0, len(counts), across):
        shown = counts[start : start + across]
        yield _row("workers", [f"{count} " for count in shown], _RATE, "dim")
        for point, at_point in grouped(results, lambda each: point_text(each.point)).items():
            yield from labelled("", point, indent=1) if point else ()
            for design, row in grouped(at_point, lambda each: each.design).items():
                cells = {each.workers_asked: _rate(each) for each in row}
                yield _row(design, [cells.get(count, "") for count in shown], _RATE)
    if text := fewer_workers(results):
        yield from labelled("  *", text, "", 4)


def fewer_workers(results: Sequence[Result]) -> str:
    fewer = (f"{each.workers} in {each.design}" for each in results if _is_short(each))
    listed = ", ".join(dict.fromkeys(fewer))
    return f"Responders leave cores for fewer workers: {listed}." if listed else ""


def _is_short(result: Result) -> bool:
    return result.workers < result.workers_asked


def _rate(result: Result) -> str:
    rate = format_rate(result.throughput).replace(" million", " M").replace(" billion", " G")
    return rate + ("*" if _is_short(result) else " ")


def at_most_workers(results: Sequence[Result]) -> tuple[list[Result], str]:
    """Of each design and point, the result with the most workers; and words for how many."""
    series = grouped(results, lambda each: f"{each.design} {each.point}").values()
    largest = [max(each, key=lambda result: result.workers_asked) for each in series]
    counts = {each.workers_asked for each in largest}
    where = f"at {counted(min(counts), 'worker')}" if len(counts) == 1 else "at the most workers"
    return largest, where


def _details(results: Sequence[Result]) -> Iterator[Iterator[Text]]:
    largest, where = at_most_workers(results)

    def share(cause: str) -> Callable[[Result], str]:
        return lambda each: f"{each.breakdown[cause] / (each.worker_seconds or 1):.0%}"

    def misses(kind: str) -> Callable[[Result], str]:
        return lambda each: f"{1000 * getattr(each.misses, kind) / (each.accesses or 1):.1f}"

    time = {short: share(cause) for cause, short in _CAUSES.items()}
    total: _Columns = {"total": lambda each: format_seconds(each.worker_seconds)}
    plain = {point_text(each.point): each.worker_seconds for each in largest if each.design == "bl"}
    if len(largest) > len(plain) > 0 and all(plain.values()):
        total = {
            "of bl": lambda each: format_times(each.worker_seconds / plain[point_text(each.point)])
        }
    yield _table(f"A worker's time {where}", largest, {**time, **total}, 16, 8)
    kinds = {kind.replace("l2", "L2"): misses(kind) for kind in _MISSES}
    yield _table(f"L1 misses by kind, and L2 misses, in 1,000 accesses {where}", largest, kinds)
    loads: _Columns = {
        "mean link": lambda each: f"{each.mesh.mean_link_load:.1%}",
        "busiest link": lambda each: f"{each.mesh.busiest_link_load:.1%}",
        "DRAM": lambda each: f"{each.dram.load:.1%}",
        "busiest DRAM": lambda each: f"{each.dram.busiest_controller_load:.1%}",
    }
    yield _table(f"Mesh and DRAM load {where}", largest, loads, width=15)


def _table(
    title: str, results: Sequence[Result], columns: _Columns, label: int = _LABEL, width: int = 10
) -> Iterator[Text]:
    yield Text(f"{title} (simulated)", "bold")
    yield _row("", list(columns), width, "dim", label)
    for point, at_point in grouped(results, lambda each: point_text(each.point)).items():
        yield from labelled("", point, indent=1) if point else ()
        for each in at_point:
            yield _row(each.design, [cell(each) for cell in columns.values()], width, "", label)


def _row(name: str, cells: Sequence[str], width: int, style: str = "", label: int = _LABEL) -> Text:
    start = fit(f"  {name}" if label >= _LABEL else name, label)
    return Text((start + "".join(cell.rjust(width) for cell in cells)).rstrip(), style)


def _sweep(sweep: Sweep) -> Iterator[Text]:
    first = sweep.results[0]
    yield Text(f"{sweep.title} (simulated)", "bold")
    yield Text(f"  {first.design}, {first.workers} workers, {first.unit} a second", "dim")
    width = 10 if len(sweep.results) == 6 else _RATE
    for number, (name, row) in enumerate(grouped(sweep.results, workload_name).items()):
        if number == 0:
            values = [f"{setting_text(*next(iter(each.point.items())))} " for each in row]
            yield _row("", values, width, "dim")
        yield _row(name, list(map(_rate, row)), width)


def area_notes(results: Sequence[Result]) -> Iterator[Paragraph]:
    areas = [each.area for each in results if each.area]
    if not areas:
        return
    sizes = sorted({(each.engines, each.logic_elements) for each in areas})
    listed = "; ".join(f"{format_count(size)} for {engines:,}" for engines, size in sizes)
    ignored = ", ".join(dict.fromkeys(name for each in areas for name in each.left_out))
    yield Paragraph(
        "Area",
        f"FPGA logic elements for the simulated engines: {listed}. This estimate (the paper's "
        "Table II) scales with their number alone, not with their caches, queues or clock"
        + (f", so it ignores the change to {ignored}." if ignored else "."),
    )


def workload_name(result: Result) -> str:
    return f"{result.workload}, {result.boundary}"


def point_text(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {setting_text(name, value)}" for name, value in values.items())


def setting_text(name: str, value: float) -> str:
    spec = spec_of(name)
    text = f"{value / 1e6:g} MHz" if spec.unit == "Hz" else format_value(spec, value)
    return f"{text}/s" if name.endswith("per_second") else text
