"""A prediction: how much slower, why, and what to do about it."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from enclavelab.core.units import (
    MIB,
    counted,
    format_count,
    format_rate,
    format_seconds,
    format_size,
    format_times,
)
from enclavelab.report.charts import Axis, Bar, BarChart, LineChart, Point
from enclavelab.report.notes import Note, Notes, noted, step, warnings
from enclavelab.report.tables import (
    Cell,
    Column,
    Table,
    Worded,
    brief_table,
    detail_columns,
    worded,
)
from enclavelab.report.text import job_line, sentences, shell_line
from enclavelab.report.view import Figure, Shown, View
from enclavelab.report.views.bases import (
    against,
    baseline,
    calling_words,
    not_measured,
    platform_heading,
)
from enclavelab.report.views.cpu_time import cpu_against_slowdown
from enclavelab.report.views.findings import findings_block
from enclavelab.report.views.latency import latency_chart, latency_lines
from enclavelab.report.views.next_step import Invocation, next_step
from enclavelab.report.views.ratios import ranged, span
from enclavelab.report.views.short_prediction import short_forms
from enclavelab.report.views.stacks import flame_graph, functions_table
from enclavelab.report.views.startup import startup_lines, startup_sources
from enclavelab.report.views.verdict import cannot_run, settling_step, short_verdict, verdict_note
from enclavelab.results import Finding, Prediction
from enclavelab.results.prediction import Cost, FileCost
from enclavelab.results.verdict import fails

_MOST_CAUSES = 5
_TIMELINE_CAUSES = 3
# Anything that adds less than this share of the added time is not worth a line.
_SMALLEST_SHARE = 0.01
_ADDED = "Added CPU time (ms)"


def view(prediction: Prediction, asked: Invocation | None = None) -> View:
    """With `asked`, it ends with the next command to try."""
    title, findings = f"What it costs {inside(prediction)}", prediction.findings
    if prediction.verdict == "cannot-run":
        return cannot_run(title, subject(prediction), prediction, findings)
    causes = _main_causes(prediction)
    in_cpu_time = " in CPU time" if prediction.server and cpu_against_slowdown(prediction) else ""
    breaks = ", ".join(finding.id for finding in findings if finding.breaks)
    answer, figures = zip(*_answer(prediction), strict=True)
    blocks = [
        Notes("", answer, brief=True),
        Notes("Warnings", warnings(prediction.warnings), joined=True),
        *latency_chart(prediction, inside(prediction), rate_unit(prediction)),
        *_causes(prediction, causes),
        flame_graph(prediction),
        *_culprits(prediction),
        *_paging(prediction),
        Notes("Calls, memory and the recording", list(_facts(prediction))),
        findings_block(prediction.findings),
        _miss_ratio(prediction),
        _timeline(prediction),
        *_costs(prediction),
        *startup_sources(prediction),
    ]

    def steps(known: list[Finding]) -> list[Notes]:
        """They name no finding but those."""
        if not asked:
            return []
        reason, command = next_step(prediction.model_copy(update={"findings": known}), asked)
        return step(f"{reason}:", shell_line(command))

    verdict, calling = short_verdict(prediction, findings), calling_words(prediction.settings)
    short = short_forms(
        prediction,
        [verdict, answer[0]] if verdict else answer[:1],
        prediction.platform + _target(prediction, calling * (prediction.calling != "exit")),
        [(label, seconds / _gross(prediction)) for label, seconds in causes],
        list(_paging(prediction)),
        lambda shown: settling_step(prediction) or steps(shown),
    )
    return View(
        title,
        subject(prediction, calling),
        sentences(
            f"The slowdown {inside(prediction)} is {ranged(prediction.slowdown)}"
            f"{against(prediction.settings)}: {basis_text(prediction)}.",
            f"The largest cost{in_cpu_time} is {causes[0][0]}." if causes else "",
            f"It would fail without a fix for {breaks}." if breaks else "",
        ),
        [figure for each in figures for figure in each],
        [*blocks, *steps(findings)],
        headed=True,
        verdict=verdict_note(prediction, findings),
        short=list(short),
    )


def subject(prediction: Prediction, more: str = "") -> str:
    job = job_line(prediction.command, prediction.image)
    return f"{job}\n{platform_heading('on ', prediction.platform, _target(prediction, more))}"


def _target(prediction: Prediction, more: str) -> str:
    """To follow the platform's name."""
    values = prediction.settings.values
    cores = counted(int(values["cores"]), "core")
    if values["smt"] > 1:
        cores += f" x {values['smt']:.0f} threads"
    target = f" ({cores}), {prediction.runtime}"
    if sharers := _sharers(prediction):
        target += f", EPC shared with {sharers}"
    return f"{target}, {more}" if more else target


def _sharers(prediction: Prediction) -> str:
    values = prediction.settings.values
    copies, other = int(values.get("epc_replicas", 1)) - 1, values.get("other_epc_bytes", 0)
    sharers = [f"{copies:,} more {'copy' if copies == 1 else 'copies'} of the job"] * (copies > 0)
    sharers += [f"{format_size(other)} of other enclaves"] * (other > 0)
    return " and ".join(sharers) if prediction.settings.technology.has_epc else ""


def basis_text(prediction: Prediction) -> str:
    return f"predicted, {not_measured(prediction.settings)}"


def inside(prediction: Prediction) -> str:
    return f"in {prediction.settings.technology.a_place}"


def rate_unit(prediction: Prediction) -> str:
    return f"{'operations' if prediction.operations else 'requests'} a second"


def _answer(prediction: Prediction) -> Iterator[tuple[Note, list[Figure]]]:
    """Each line of it, with the same as headline figures."""
    slowdown, place = prediction.slowdown, inside(prediction)
    plain, versus = baseline(prediction.settings), against(prediction.settings)
    ends = span(slowdown, "range ") + versus
    figures = [Figure("Slowdown", format_times(slowdown.estimate), ends)]
    text = f"{ranged(slowdown)}{versus}, {basis_text(prediction)}"
    if fails(prediction.verdict):
        yield Note("Slowdown", f"{text}. It holds only once the program runs.", "answer"), figures
        return
    yield Note("Slowdown", text, "answer"), figures
    if (server := prediction.server) and server.enclave_throughput is not None:
        # Both peaks come from the model: the recording's load need not have reached either.
        native, enclave = map(format_rate, (server.native_throughput, server.enclave_throughput))
        unit, clients = rate_unit(prediction), counted(server.connections, "connection")
        figures = [Figure("Native peak", native, unit), Figure(f"Peak {place}", enclave, unit)]
        yield Note("Peak", f"{native} {unit} {plain}, {enclave} {place}, with {clients}"), figures
        yield from latency_lines(prediction, place, unit)
    else:
        native = format_seconds(prediction.native.seconds)
        enclave = format_seconds(prediction.enclave.seconds)
        basis = "native" if prediction.settings.values["cpu_speed"] == 1 else prediction.basis
        figures = [Figure("Native time", native, basis=basis), Figure(f"Time {place}", enclave)]
        yield Note("Time", f"{native} {plain}, {enclave} {place}"), figures
    yield from startup_lines(prediction)


def _gross(prediction: Prediction) -> float:
    return sum(max(seconds, 0) for seconds in prediction.added_cpu_seconds.values())


def _ranked(prediction: Prediction) -> list[tuple[str, float]]:
    labels = prediction.settings.technology.cause_labels
    ranked = sorted(prediction.added_cpu_seconds.items(), key=lambda item: -item[1])
    return [(labels.get(cause, cause), seconds) for cause, seconds in ranked if seconds]


def _main_causes(prediction: Prediction) -> list[tuple[str, float]]:
    """What adds the most CPU seconds, in order, and then the rest as one."""
    gross = _gross(prediction)
    rows = [row for row in _ranked(prediction)[:_MOST_CAUSES] if row[1] > _SMALLEST_SHARE * gross]
    rest = gross - sum(seconds for _, seconds in rows)
    return [*rows, ("everything else", rest)] if rest > _SMALLEST_SHARE * gross else rows


def _causes(prediction: Prediction, causes: list[tuple[str, float]]) -> Iterator[Shown]:
    native = format_seconds(prediction.native.cpu_seconds)
    why = f"CPU time goes from {native} to {format_seconds(prediction.enclave.cpu_seconds)}"
    latency = prediction.server and prediction.server.latency
    if latency and latency.rate and not prediction.settings.technology.has_enclave:
        why += " at the peak. At a lower rate more requests find a vCPU halted, and wait for it"
    gross = _gross(prediction)
    rows: list[list[Cell]] = [
        [label, s / gross, f"{s / gross:.0%}", format_seconds(s)] for label, s in causes
    ]
    saved = gross - sum(prediction.added_cpu_seconds.values())
    if saved > _SMALLEST_SHARE * gross:
        rows.append(["saved by serving syscalls inside", 0, "", format_seconds(-saved)])
    apart = cpu_against_slowdown(prediction)
    yield Notes("", [Note("Why", f"{why}. {apart}" if apart else why)], brief=True)
    yield brief_table("", ["", Column("", role="bar"), "", ""], rows, joined=True)
    bars = [Bar(label, s, note=f"{s / gross:.0%} of all") for label, s in causes]
    axis = Axis("Added CPU time", "s")
    yield BarChart("causes", "Where the added time goes", bars, axis, sentences(f"{why}.", apart))


def _culprits(prediction: Prediction) -> Iterator[Table]:
    leaves = prediction.settings.technology.has_enclave

    def table(kind: str, costs: Sequence[Cost], *more: str, caption: str = "") -> Table:
        rows: list[list[Cell | Worded]] = []
        for cost in costs:
            how = [cost.protection] if isinstance(cost, FileCost) else []
            name = Worded(cost.name, " ".join([cost.name, *(f"({each})" for each in how)]))
            added = worded(cost.added_cpu_seconds, format_seconds, 1e3)
            rows.append([name, *how, cost.calls, *[cost.ocalls] * leaves, added])
        title = f"Costliest {kind}s"
        columns: list[Column | str] = [Column(kind.title(), title, "path"), *detail_columns(*more)]
        columns += [Column("Calls", "calls"), *["OCALLs"] * leaves, Column(_ADDED, "added")]
        return Table(f"{kind}s", title, columns, rows, caption, joined=True)

    caption = "The calls are counted in the native run."
    caption += " An OCALL is a call to the host." if leaves else " Wake-ups are not in this table."
    yield functions_table(prediction)
    yield table("syscall", prediction.syscalls, caption=caption)
    yield table("file", prediction.files, "Protection")


def _paging(prediction: Prediction) -> Iterator[Table]:
    rows: list[list[Cell | Worded]] = [
        [
            p.policy,
            p.faults,
            p.first_uses,
            p.evictions,
            p.load_backs,
            worded(p.slowdown, format_times),
        ]
        for p in prediction.paging
    ]
    columns: list[Column | str] = [Column("Policy", "Paging policy"), "Faults", "First uses"]
    columns += ["Evictions", "Load-backs", Column("Slowdown (x)", "Slowdown")]
    caption = "A first use loads a page that start-up evicted. Other load-backs were read ahead."
    if rows:
        yield Table("paging", "Paging policies", columns, rows, caption)


def _costs(prediction: Prediction) -> Iterator[Table]:
    slowdown, ranked = prediction.slowdown, _ranked(prediction)
    calling = [prediction.calling] * prediction.settings.technology.has_enclave
    row: list[Cell] = [prediction.platform, prediction.runtime, *calling]
    row += [slowdown.estimate, slowdown.low, slowdown.high, prediction.headline_startup_seconds]
    names = [
        "Platform",
        "Runtime",
        *["Calling"] * len(calling),
        "Slowdown (x)",
        "Low (x)",
        "High (x)",
        "Start-up (s)",
    ]
    yield Table("slowdown", "The slowdown and its range", names, [row], detail=True)
    saving = "A negative figure is a saving." if any(s < 0 for _, s in ranked) else ""
    rows: list[list[Cell | Worded]] = [[label, s * 1e3] for label, s in ranked]
    yield Table("causes", "Every cause", ["Cause", _ADDED], rows, saving, detail=True)


def _calls(prediction: Prediction) -> str:
    counts = prediction.counts
    if not prediction.settings.technology.has_enclave:
        inside = f"{format_count(counts.syscalls)} syscalls stay in the guest"
        if counts.halts is None:
            return inside
        halts, wakes, notified = (
            format_count(n or 0) for n in (counts.halts, counts.cross_wakes, counts.notifications)
        )
        return (
            f"{inside}; {'at the peak, ' * bool(prediction.server)}halts of a vCPU: {halts}, "
            f"wake-ups of another: {wakes}, notifications of a device: {notified}"
        )
    calls = f"{format_count(counts.syscalls)} syscalls make {format_count(counts.ocalls)} OCALLs"
    calls += " (calls to the host)"
    if prediction.operations:
        calls += f", {format_count(counts.ocalls / prediction.operations)} for each operation"
        if prediction.server:
            calls += f" ({format_count(prediction.server.peak_ocalls_per_operation)} at the peak)"
    if counts.epc_faults:
        calls += f"; {format_count(counts.epc_faults)} EPC faults"
    return calls


def _facts(prediction: Prediction) -> Iterator[Note]:
    sizing, counts, machine = prediction.sizing, prediction.counts, prediction.machine
    values = prediction.settings.values
    yield Note("Calls", _calls(prediction))
    run, start = counts.epc_pages, counts.startup_epc_pages
    if run and start and (run.evictions or start.evictions):
        yield Note(
            "Pages",
            f"start-up allocates {format_count(start.allocations)}, evicts "
            f"{format_count(start.evictions)} and loads back {format_count(start.load_backs)}; "
            f"the run evicts and loads back {format_count(run.load_backs)}, and flushes the TLB "
            f"{format_count(counts.modelled_tlb_flushes or 0)} times (modelled)",
        )

    memory = f"maps {format_size(sizing.peak_mapped_bytes)}"
    used = f"uses {format_size(sizing.used_bytes)}"
    if sizing.enclave_bytes:
        memory += f", in an enclave of {format_size(sizing.enclave_bytes)}"
        used += f", with {format_size(values['epc_bytes'])} of protected memory (EPC)"
        if sharers := _sharers(prediction):
            room = format_size(prediction.settings.epc_room_bytes(sizing))
            used += f" shared with {sharers}, which leaves {room} free for its data"
    threads = counted(sizing.peak_threads, "thread")
    if sizing.peak_processes > 1:
        threads = f"{sizing.peak_processes} processes of up to {threads}"
    yield Note("Sizing", f"{memory}; {used}; {threads}")

    speed = values["cpu_speed"]
    yield Note(
        "Native",
        f"{format_seconds(prediction.native.seconds)} on the recording machine "
        f"({machine.cpu_model}, {counted(machine.cores, 'core')})"
        + ("" if prediction.settings.technology.has_enclave else ", taken as the plain VM")
        + ("; --cpu-speed scales it" if speed == 1 else f", made {speed:g} times as fast"),
    )
    yield from noted("Stacks", prediction.stacks.notes if prediction.stacks else [])
    yield Note("Left out", "; ".join(prediction.left_out))


def _miss_ratio(prediction: Prediction) -> LineChart:
    curve, memory = prediction.miss_ratio_curve, Axis("Memory (MiB)", log=True)
    caption = (
        "How often a page that is used again would no longer be in a memory of each size. "
        f"The program uses {format_size(prediction.sizing.used_bytes)}."
    )
    if prediction.settings.technology.has_epc:
        epc = prediction.settings.values["epc_bytes"]
        memory = memory._replace(mark=(f"EPC: {format_size(epc)}", epc / MIB))
        caption += " A miss at the size of the protected memory (EPC) is a page fault."
    points = [Point(p.bytes / MIB, p.miss_ratio, note=f"{p.misses:,} misses") for p in curve]
    misses, is_flat = Axis("Page reuses that miss (%)", format="%"), len({p.y for p in points}) < 2
    title = "Miss-ratio curve"
    return LineChart("miss-ratio", title, [] if is_flat else points, memory, misses, caption)


def _timeline(prediction: Prediction) -> LineChart:
    slices = prediction.timeline if len(prediction.timeline) > 1 else []

    def added(*causes: str) -> list[float]:
        return [sum(each.added_cpu_seconds.get(cause, 0) for cause in causes) for each in slices]

    totals = {cause: sum(added(cause)) for cause in prediction.added_cpu_seconds}
    ranked = sorted((cause for cause in totals if totals[cause] > 0), key=lambda c: -totals[c])
    labels = prediction.settings.technology.cause_labels
    series = {"the program's own work": [each.native_cpu_seconds for each in slices]}
    series |= {labels.get(cause, cause): added(cause) for cause in ranked[:_TIMELINE_CAUSES]}
    if rest := ranked[_TIMELINE_CAUSES:]:
        series["everything else"] = added(*rest)
    points = [
        Point(each.end_seconds, so_far, name)
        for name, seconds in series.items()
        for each, so_far in zip(slices, accumulate(seconds), strict=True)
    ]
    x, y = Axis("Time in the recording (s)", zero=False), Axis("CPU time so far (s)")
    caption = "A cost is paid where its line is steep. Polling is left out."
    return LineChart("timeline", "Timeline", points, x, y, caption)
