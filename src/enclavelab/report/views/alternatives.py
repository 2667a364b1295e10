"""The table that advice opens with: the job on each technology and runtime."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import inf

from enclavelab.core.units import (
    counted,
    first_few,
    format_count,
    format_ratio,
    format_seconds,
    format_times,
)
from enclavelab.report.notes import Note, Notes, noted
from enclavelab.report.tables import Cell, Column, Table, Worded, worded
from enclavelab.report.text import sentences, shell_line
from enclavelab.report.view import Shown
from enclavelab.report.views.prediction import rate_unit
from enclavelab.report.views.ratios import ranged
from enclavelab.results.advice import Advice
from enclavelab.results.alternatives import PLAIN_MACHINES, Alternative
from enclavelab.results.verdict import Verdict
from enclavelab.runtimes.interface import INSECURE_CALLINGS

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_VERDICTS: dict[Verdict, str] = {
    "runs": "runs",
    "unsure": "unsure",
    "needs-changes": "if changed",
    "cannot-run": "cannot run",
}


def alternatives_text(advice: Advice) -> str:
    """The table, for a page's conclusion."""
    return sentences(
        *(
            f"{row.name} has a predicted slowdown of {ranged(row.slowdown)} against {row.baseline}"
            f"{', if it runs' * (row.verdict != 'runs')}."
            if row.slowdown
            else sentences(f"{row.name} cannot run it.", _reason(advice, row))
            for row in advice.alternatives
        )
    )


def alternatives_blocks(advice: Advice) -> Iterator[Shown]:
    if not advice.alternatives:
        return
    yield _table(advice)
    if any(row.slowdown for row in advice.alternatives):
        texts = [_too_close(advice.alternatives), _reading(advice)]
        yield Notes("How to read the comparison", noted("", texts), indent=0, joined=True)


def short_alternatives(advice: Advice) -> Iterator[Shown]:
    """What each trusts and is compared with is said once, below the table."""
    if not advice.alternatives:
        return
    yield _table(advice, short=True)
    text = sentences(
        "Predicted, not measured. SGX is timed against a native run, and a VM against a plain VM. "
        "With SGX you trust your program and its runtime, and with a VM its whole system too.",
        f"'machines' is how many do the work of {PLAIN_MACHINES} unprotected ones.",
        "Rows whose ranges overlap are too close to call." * bool(_too_close(advice.alternatives)),
    )
    yield Notes("", [Note("", text)], indent=0, joined=True)


def other_plans(advice: Advice) -> Iterator[Shown]:
    """The high end's answer on each other technology. One in doubt is left to the full table."""
    answers = []
    for row in advice.alternatives:
        if row.is_target or row.doubts or not row.plan:
            continue
        if not (need := row.plan.need):
            answer = "misses the p99"
        elif advice.rate:
            answer = (
                f"needs {counted(need.replicas, 'replica')} on {counted(need.machines, 'machine')}"
            )
        else:
            answer = f"serves {format_count(need.rate)} a second"
        answers.append(f"{row.name}{', if it runs,' * (row.verdict != 'runs')} {answer}")
    if answers:
        yield Notes("", [Note("Others", f"At the high end, {'; '.join(answers)}.")])


def next_note(advice: Advice, profile: str | None) -> Note | None:
    """For a program that the target cannot run: the fastest of those that surely can."""
    able = [each for each in advice.alternatives if each.verdict == "runs"]
    if not able:
        return None
    row = min(able, key=lambda each: each.slowdown.estimate if each.slowdown else inf)
    options = ["--platform", row.platform]
    options += ["--runtime", row.runtime] if row.baseline == "native" else []
    text = f"For advice on one that runs it, such as {row.name}"
    if not profile:
        old = advice.settings.technology.title
        text += f", run this command again with {shell_line(options)}, and no option for {old}."
        return Note("Next", text)
    values = advice.settings.values
    for name in ("cores", "smt", "cpu_speed"):
        if name in advice.settings.overridden:
            options += [f"--{name.replace('_', '-')}", f"{values[name]:g}"]
    options += ["--load-inside"] if values.get("load_inside") else []
    options += ["--rate", f"{advice.rate:.12g}"] if advice.rate else []
    if advice.p99_seconds:
        options += ["--p99", f"{advice.p99_seconds * 1e3:f}".rstrip("0").rstrip(".") + "ms"]
    command = shell_line(["enclavelab", "advise", *options, "--profile", profile])
    return Note("Next", f"{text}:", code=[command])


def _table(advice: Advice, short: bool = False) -> Table:
    by_rate = advice.p99_seconds is not None and advice.rate is None
    columns = [
        Column("Technology", "Technology"),
        Column("Verdict", "verdict", "words"),
        Column("Slowdown (x)", "slowdown"),
        Column("", "range"),
        *(Column(name, role="page") for name in ("Low (x)", "High (x)", "Against")),
        Column("p99 (ms)", "p99"),
        Column("Start-up (s)", "start-up"),
        Column("Rate (a second)", "rate") if by_rate else Column("Machines", "machines"),
        *(Column(name, role="page") for name in ("Trusts", "Too close to", "Platform", "Remark")),
        Column("", role="below"),
    ]
    rows: list[list[Cell | Worded]] = []
    for row in advice.alternatives:
        ratio, need = row.slowdown, row.plan and row.plan.need
        size = worded(need.rate, format_count) if by_rate and need else row.machines
        remark = sentences(_reason(advice, row), _doubt(row))
        about = f"Trusts {row.trusts}. Against {row.baseline}." if ratio and not short else ""
        if need and advice.rate:
            about += f" {counted(need.replicas, 'replica')}."
        rows.append(
            [
                row.name,
                Worded(row.verdict.replace("-", " "), _VERDICTS[row.verdict]),
                worded(ratio.estimate if ratio else None, format_times),
                f"{format_ratio(ratio.low)}-{format_ratio(ratio.high)}" if ratio else None,
                *((ratio.low, ratio.high) if ratio else (None, None)),
                row.baseline,
                worded(row.p99_seconds, format_seconds, 1e3),
                worded(row.startup_seconds, format_seconds),
                Worded(None, "not met") if row.plan and not need else size,
                *(row.trusts, ", ".join(row.too_close_to), row.platform, remark),
                sentences(about.lstrip(), remark),
            ]
        )
    return Table("technologies", "Which technology to use", columns, rows, flush=True)


def _reason(advice: Advice, row: Alternative) -> str:
    if not row.reason:
        return ""
    if row.baseline != "native" or advice.settings.technology.has_enclave:
        return _SENTENCE_END.split(row.reason)[0]
    # Advice for a VM leaves the workings of another technology out.
    return f"Stopped by {first_few(row.obstacles)}, which check --runtime {row.runtime} explains."


def _doubt(row: Alternative) -> str:
    if not row.slowdown:
        return ""
    risk = ", which weaken security" * (row.calling in INSECURE_CALLINGS)
    return sentences(
        f"With {row.calling} calls{risk}." * (row.calling != "exit"),
        *(_SENTENCE_END.split(doubt)[0] for doubt in row.doubts),
    )


def _too_close(rows: Sequence[Alternative]) -> str:
    """Names the largest groups in which every range overlaps every other."""
    groups = [
        [row.name for row in group]
        for size in range(2, len(rows) + 1)
        for group in combinations(rows, size)
        if all(one.is_too_close_to(other) for one, other in combinations(group, 2))
    ]
    groups.sort(key=lambda group: [row.name not in group for row in rows])
    named = [
        f"{', '.join(group[:-1])} and {group[-1]}"
        for group in groups
        if not any(set(group) < set(other) for other in groups)
    ]
    return f"Too close to call, as their ranges overlap: {'; '.join(named)}." if named else ""


def _machines(advice: Advice) -> str:
    unit, planned = rate_unit(advice.prediction), "at the high end of the range"
    if advice.rate:
        within = f" within {format_seconds(advice.p99_seconds)}" if advice.p99_seconds else ""
        rate = format_count(advice.rate)
        size = f"The machines and p99 are for {rate} {unit}{within}, {planned}."
        size += " A slower row can have a lower p99, on more replicas."
    elif advice.p99_seconds:
        within = format_seconds(advice.p99_seconds)
        size = f"The rate is the {unit} that one replica serves within {within}, {planned}."
    else:
        size = f"The machines do the work of {PLAIN_MACHINES} unprotected ones"
        size += ", and the p99 is for the recorded load." if advice.prediction.server else "."
    return size


def _reading(advice: Advice) -> str:
    return sentences(
        "All figures are predicted, not measured, for the same cores.",
        _machines(advice),
        "Start-up is what each adds, with boot and attestation.",
    )
