"""Advice: the settings to choose, and how the choice changes with threads, memory and machine."""

import json
from collections.abc import Iterator
from dataclasses import replace

from enclavelab.core.units import (
    MIB,
    counted,
    format_rate,
    format_seconds,
    format_size,
    format_times,
)
from enclavelab.predict.advice.candidates import CAN_HANG, RESPONDERS
from enclavelab.report.charts import Axis, Bar, BarChart, LineChart, Point
from enclavelab.report.notes import Note, Notes, noted, warnings
from enclavelab.report.tables import Cell, Column, Table, brief_table
from enclavelab.report.text import sentences, shell_line
from enclavelab.report.view import Figure, Shown, View
from enclavelab.report.views.alternatives import alternatives_blocks, alternatives_text, next_note
from enclavelab.report.views.bases import against
from enclavelab.report.views.capacity import (
    WORKERS,
    capacity_blocks,
    capacity_figures,
    capacity_text,
    plain_name,
)
from enclavelab.report.views.findings import findings_block
from enclavelab.report.views.porting import TIMES_NATIVE, porting_blocks, verdict_text
from enclavelab.report.views.prediction import basis_text, rate_unit, subject
from enclavelab.report.views.ratios import ranged, span
from enclavelab.report.views.short_advice import Given, short_forms, workers_step
from enclavelab.report.views.verdict import cannot_run, verdict_note
from enclavelab.results.advice import Advice, Choice

_TITLE = "Which technology and settings to use"
_ONE_REPLICA = (
    "What follows is the most that one replica can serve, whatever its latency. For the capacity "
    "above, keep to the {} given there."
)
_MOST_LINEAR = 16  # threads, on an axis that is not logarithmic
_BOUNDS = {
    "call": "goes on system calls, and the data and memory that they move",
    "compute": "is the program's own work",
    "memory": "goes on protecting memory",
    "paging": "goes on EPC paging",
    "wake-up": "goes on halting processors and waking them",
}


def view(advice: Advice, profile: str | None = None, given: Given | None = None) -> View:
    """`profile` is the path of the recording, if it is kept. `given` makes the next command."""
    prediction, best, secure = advice.prediction, advice.best, advice.best_secure
    if advice.verdict == "cannot-run":
        return _cannot_run(advice, profile)
    chosen = {"Best": best} | ({} if secure == best else {"Secure": secure})
    choice = [*(_choice(advice, *each) for each in chosen.items()), *_comparisons(advice)]
    if advice.capacity:
        kept = "workers" + ", the calling mode and the EDMM setting" * _has_modes(advice)
        choice.insert(0, Note("Peak", _ONE_REPLICA.format(kept)))
    return View(
        _TITLE,
        subject(prediction),
        sentences(
            alternatives_text(advice),
            capacity_text(advice),
            f"The best choice is {_name(advice, best)}, at a slowdown of "
            f"{ranged(best.slowdown)}: {basis_text(prediction)}.",
            f"It is not secure; the best that is secure is {_name(advice, secure)}, "
            f"at {format_times(secure.slowdown.estimate)}."
            if secure != best
            else "",
            "Another calling mode may be as fast." if advice.too_close_to_call else "",
            f"Port or shim? {verdict_text(advice.port_or_shim)}" if advice.port_or_shim else "",
        ),
        [*capacity_figures(advice), *_figures(advice, chosen)][:4],
        [
            *alternatives_blocks(advice),
            *_for_the_target(advice),
            *capacity_blocks(advice),
            Notes("The choice", choice),
            _choices(advice),
            *(porting_blocks(advice.port_or_shim, advice.settings) if advice.port_or_shim else ()),
            Notes("The job as recorded", list(_as_recorded(advice))),
            findings_block(advice.findings),
            *_threads(advice),
            *_elsewhere(advice),
            Notes("Notes", noted("Note", advice.notes)),
            Notes("Left out of the predictions", noted("", prediction.left_out), detail=True),
        ],
        headed=True,
        verdict=verdict_note(advice, advice.findings),
        short=short_forms(
            advice, list(_short_choices(advice, chosen)), _short_basis(advice), given
        ),
    )


def _cannot_run(advice: Advice, profile: str | None) -> View:
    """One screen. Its table has the reason, so only a page shows the findings in full."""
    shown = cannot_run(_TITLE, subject(advice.prediction), advice, advice.findings)
    if not (step := next_note(advice, profile)):
        return shown
    breaking = [each for each in advice.findings if each.breaks]
    fixes = noted("Fix", dict.fromkeys(each.fix for each in breaking))
    doubts = next((row.warnings for row in advice.alternatives if row.warnings), [])
    blocks: list[Shown] = [
        *alternatives_blocks(advice),
        Notes("", [*fixes, step], brief=True),
        replace(findings_block(breaking), detail=True),
        Notes("", [step], page_only=True),
        Notes("Warnings", warnings(doubts)),
    ]
    return replace(shown, conclusion=alternatives_text(advice), blocks=blocks, short=())


def _for_the_target(advice: Advice) -> Iterator[Notes]:
    for row in advice.alternatives:
        if row.is_target:
            text = f"The rest is for {row.name}. --platform and --runtime choose another."
            yield Notes("", [Note("", text)], indent=0, joined=True)


def _has_modes(advice: Advice) -> bool:
    return advice.settings.technology.has_enclave


def _workers(advice: Advice, count: int, extrapolated: bool) -> str:
    return (
        counted(count, advice.workers, WORKERS[advice.workers]) + " (extrapolated)" * extrapolated
    )


def _name(advice: Advice, choice: Choice) -> str:
    name = f"{choice.calling} with " if _has_modes(advice) else ""
    name += _workers(advice, choice.threads, choice.extrapolated)
    return name + (f" and {counted(choice.responders, 'responder')}" if choice.responders else "")


def _speed(advice: Advice, throughput: float | None, unit: bool = False) -> str:
    assert throughput is not None  # a program that cannot run has another view
    if advice.prediction.server:
        return format_rate(throughput) + (f" {rate_unit(advice.prediction)}" if unit else "")
    return format_seconds(1 / throughput) + (" to run" if unit else "")


def _throughput(advice: Advice) -> str:
    unit = rate_unit(advice.prediction) if advice.prediction.server else "runs a second"
    return f"Throughput ({unit})"


def _figures(advice: Advice, chosen: dict[str, Choice]) -> Iterator[Figure]:
    for label, choice in chosen.items():
        slowdown, speed = choice.slowdown, _speed(advice, choice.throughput)
        yield Figure(
            f"{label}: slowdown", format_times(slowdown.estimate), span(slowdown, "range ")
        )
        if advice.prediction.server:
            yield Figure(f"{label}: peak", speed, rate_unit(advice.prediction))
        else:
            yield Figure(f"{label}: run time", speed)
    if len(chosen) == 1 and advice.best.enclaves:
        yield Figure("Start-up", format_seconds(advice.best.startup_seconds))


def _choice(advice: Advice, label: str, choice: Choice) -> Note:
    name = _name(advice, choice)
    if advice.edmm or choice.edmm:
        name += f", EDMM {'on' if choice.edmm else 'off'}"
    if label == "Best" and choice.secure and _has_modes(advice):
        name += "; also the best that is secure"
    startup = f", start-up {format_seconds(choice.startup_seconds)}" if choice.enclaves else ""
    speed = _speed(advice, choice.throughput, unit=True)
    texts = [f"{speed}, slowdown {ranged(choice.slowdown)}{startup}"]
    if choice.enclaves > 1:
        total = format_size(choice.memory_bytes)
        texts.append(f"It runs {choice.enclaves} enclaves, which take {total} in all.")
    if choice.enclave_bytes and not choice.manifest:
        slots = f" and {choice.thread_slots} thread slots" if choice.thread_slots else ""
        texts.append(f"Give an enclave {format_size(choice.enclave_bytes)}{slots}.")
    more = noted("", texts) + noted("", [choice.caveat or ""], "" if choice.secure else "warning")
    more += noted("", [_responders(advice, choice), workers_step(advice, choice.threads)])
    if choice.options:
        more.append(Note("Options", code=[shell_line(choice.options)]))
    if choice.manifest:
        more.append(_keys(choice, advice.best))
    return Note(label, name, "answer", more)


def _responders(advice: Advice, choice: Choice) -> str:
    if not choice.responders:
        return ""
    text = "Responders are threads outside the enclave that make its system calls."
    if choice.calling in CAN_HANG and RESPONDERS[choice.calling] not in advice.settings.overridden:
        text += f" Every thread needs one, even an idle one or {_runtime(advice)}'s own."
    return text


def _runtime(advice: Advice) -> str:
    return advice.settings.runtime_model.title


def _short_choices(advice: Advice, chosen: dict[str, Choice]) -> Iterator[Note]:
    for label, choice in chosen.items():
        name = _workers(advice, choice.threads, choice.extrapolated)
        if choice.responders:
            name += f" and {counted(choice.responders, 'responder')}"
        more = [Note("Options", code=[shell_line(choice.options)])] if choice.options else []
        more += noted("", [_responders(advice, choice), workers_step(advice, choice.threads)])
        if choice.secure:
            more += noted("", [choice.caveat or ""])
        else:
            more.append(Note("Risk", choice.caveat or "It weakens security.", "risk"))
        yield Note(label, f"slowdown {ranged(choice.slowdown)}, with {name}", "answer", more)


def _short_basis(advice: Advice) -> str:
    runtime = f"{_runtime(advice)} on " * _has_modes(advice)
    return sentences(
        f"For {runtime}{advice.prediction.platform}; {basis_text(advice.prediction)}.",
        "Another calling mode may be as fast as the best." if advice.too_close_to_call else "",
    )


def _keys(choice: Choice, best: Choice) -> Note:
    """All of the best's, and of another choice's only how they differ."""
    keys, text = choice.manifest, ""
    if choice != best and best.manifest:
        dropped = " and ".join(key for key in best.manifest if key not in keys)
        keys = {key: value for key, value in keys.items() if best.manifest.get(key) != value}
        text = "The same as above" + f", without {dropped}" * bool(dropped)
        text += f", {'and' if dropped else 'but'} with:" if keys else "."
    return Note("Keys", text, code=[f"{key} = {json.dumps(keys[key])}" for key in keys])


def _comparisons(advice: Advice) -> Iterator[Note]:
    for other in advice.choices[1:]:
        share = other.share_of_best
        verdict = (
            f"{_name(advice, other)} gives {share.estimate:.0%} of the best's speed "
            f"(range {share.low:.0%} to {share.high:.0%})"
        )
        if other.too_close_to_call:
            verdict += ": too close to call"
            if advice.best.secure and not other.secure:
                verdict += ", so the secure one is chosen"
        yield Note("Versus", f"{verdict}.")
    basis = f"Every figure is {basis_text(advice.prediction)}"
    if advice.load_threads:
        basis += f"; with {counted(advice.load_threads, 'client thread')} on the same cores"
    yield Note("Basis", f"{basis}.")


def _choices(advice: Advice) -> Table:
    columns = ["Choice", "Secure", _throughput(advice), "Slowdown (x)", "Low (x)", "High (x)"]
    return Table(
        "choices",
        "Each calling mode at its best" if _has_modes(advice) else "The choices",
        [*columns, "Start-up (s)"],
        [
            [
                *(_name(advice, each), "yes" if each.secure else "no", each.throughput),
                *(each.slowdown.estimate, each.slowdown.low, each.slowdown.high),
                each.startup_seconds,
            ]
            for each in advice.choices
        ],
        f"A slowdown is against a {plain_name(advice)} run with as many threads, and leaves out "
        "start-up.",
        detail=True,
    )


def _as_recorded(advice: Advice) -> Iterator[Note]:
    prediction = advice.prediction
    given = f"slowdown {ranged(prediction.slowdown)}{against(advice.settings)}"
    if _has_modes(advice):
        given += f" with {prediction.calling} calls"
    if advice.load_threads:
        given += ", and the clients elsewhere, as in the findings and the bars"
    yield Note("As given", given)
    share = f"{advice.bound_share:.0%} of its CPU time {_BOUNDS[advice.bound]}"
    yield Note("Class", f"{advice.bound}-bound: {share}")
    if advice.edmm:
        off, on = advice.edmm
        before, after = _speed(advice, off.throughput), _speed(advice, on.throughput, unit=True)
        same = before == _speed(advice, on.throughput)
        yield Note(
            "EDMM",
            f"takes start-up from {format_seconds(off.startup_seconds)} to "
            f"{format_seconds(on.startup_seconds)}, and "
            + (f"leaves it at {after}" if same else f"{before} to {after}"),
        )
    if not advice.capacity:  # They then stand beside the figures that machines are ordered by.
        yield from warnings([*prediction.warnings, *advice.warnings])


def _threads(advice: Advice) -> Iterator[Shown]:
    workers, curves = WORKERS[advice.workers], advice.curves
    place = "" if _has_modes(advice) else advice.settings.technology.title
    plain = plain_name(advice)
    names = [place or curve.calling if curve.calling else plain for curve in curves]
    firsts = {choice.calling: choice.threads for choice in reversed(advice.choices)}
    doubtful = advice.scaling == "hypothetical"
    rows: list[list[Cell]] = []
    for row in curves[0].points:
        rows.append([row.threads])
        for curve in curves:
            rates = [point.throughput for point in curve.points if point.threads == row.threads]
            is_choice = curve.calling is not None and firsts.get(curve.calling) == row.threads
            speed = _speed(advice, rates[0]) if rates else "hangs"
            rows[-1].append(speed + ("*" if is_choice else " "))
        other = "only if it can" if doubtful else "extrapolated"
        rows[-1].append(other if row.extrapolated else "recorded")
    what = rate_unit(advice.prediction) if advice.prediction.server else "run time"
    what += "; * marks the choice" if place else " in each calling mode; * marks a mode's choice"
    columns: list[Column | str] = [Column("", role="count"), *(f"{name} " for name in names)]
    columns.append(Column("", role="words"))
    yield brief_table(Note(workers.capitalize(), what), columns, rows)

    points = [
        Point(
            p.threads, p.throughput, name, note="extrapolated" if p.extrapolated else "as recorded"
        )
        for name, curve in zip(names, curves, strict=True)
        for p in curve.points
    ]
    counts, y = {point.x for point in points}, Axis(_throughput(advice))
    if len(counts) == 1:
        bars = [Bar(point.series, point.y) for point in points]
        title = "Throughput" + " in each calling mode" * _has_modes(advice)
        yield BarChart("threads", title, bars, y)
    else:
        x = Axis(workers.capitalize(), log=max(counts) > _MOST_LINEAR, format="d", zero=False)
        caption = f"It was recorded with {advice.recorded_threads}. Other counts are extrapolated"
        caption += ", and hold only if the program can use them." if doubtful else "."
        yield LineChart("threads", f"Throughput against {workers}", points, x, y, caption)
    crossovers = [
        f"{c.ahead} overtakes {c.behind} at {_workers(advice, c.threads, c.extrapolated)}"
        for c in advice.crossovers
    ]
    if not crossovers and len(curves) > 2 and len(rows) > 1:
        crossovers = ["none at these counts"]
    yield Notes("", noted("Crossover", crossovers), joined=True)


def _elsewhere(advice: Advice) -> Iterator[Shown]:
    if len(advice.epc) > 1:
        epc = advice.settings.values["epc_bytes"]
        used = format_size(advice.prediction.sizing.used_bytes)
        heading = Note("EPC", f"slowdown as recorded, by size; the program uses {used}")
        yield _bars(
            heading, [(format_size(p.bytes), p.slowdown, p.bytes == epc) for p in advice.epc]
        )
        yield LineChart(
            "epc",
            "With more or less protected memory",
            [
                Point(p.bytes / MIB, p.slowdown, note=f"{p.epc_faults:,} EPC faults")
                for p in advice.epc
            ],
            Axis("EPC (MiB)", log=True, mark=(f"EPC: {format_size(epc)}", epc / MIB)),
            TIMES_NATIVE,
            f"The job as recorded. It uses {used}.",
        )
    target = advice.settings.platform
    rows = [
        (f"{p.platform} ({p.runtime})", p.slowdown, p.platform == target) for p in advice.platforms
    ]
    yield _bars(Note("Platforms", "slowdown as recorded on each, with as many cores"), rows)
    caption = f"The job as recorded, with as many cores. The target is {target}."
    caption += " A confidential VM is compared with a plain one."
    bars = [Bar(name, ratio) for name, ratio, _ in rows]
    yield BarChart("platforms", "On other platforms", bars, TIMES_NATIVE, caption)


def _bars(heading: Note, rows: list[tuple[str, float, bool]]) -> Table:
    longest = max(ratio for _, ratio, _ in rows) or 1
    return brief_table(
        heading,
        ["", Column("", role="bar"), "", Column("", role="words")],
        ([name, x / longest, format_times(x), "the target" * target] for name, x, target in rows),
    )
