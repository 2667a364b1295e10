"""Advice in short: the answer to what was asked, what else there is to choose, and a step."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from enclavelab.core.secret_rules import MASK
from enclavelab.core.secrets import inherited_secrets, marked, redact_command
from enclavelab.core.units import format_times
from enclavelab.report.notes import Note, Notes, noted, step, warnings
from enclavelab.report.text import gist, sentences, shell_line
from enclavelab.report.view import Short, Shown
from enclavelab.report.views.alternatives import other_plans, short_alternatives
from enclavelab.report.views.capacity import short_capacity
from enclavelab.report.views.findings import short_findings
from enclavelab.report.views.porting import short_porting
from enclavelab.report.views.verdict import settling_step, short_verdict
from enclavelab.results.advice import Advice
from enclavelab.runtimes.registry import runtime_for

_SPARE_ROWS = 4


@dataclass(frozen=True)
class Given:
    """What `advise` was given, and `configure` must be given too."""

    source: list[str]
    """The arguments that name the job or its profile."""
    options: list[tuple[str, str]] = field(default_factory=list)
    """The flags that describe the machine and the settings, each with its value."""
    manifest: str | None = None


def short_forms(
    advice: Advice, choices: Sequence[Note], basis: str, given: Given | None
) -> list[Short]:
    """`choices` are the best settings for the target, shown if nothing else was asked."""
    verdict = short_verdict(advice, advice.findings)
    doubts = warnings(map(gist, [*advice.prediction.warnings, *advice.warnings]))
    asked = advice.capacity or advice.port_or_shim
    blocks: list[Shown] = [
        Notes("", [*([verdict] if verdict else []), *_fastest(advice)]),
        *short_capacity(advice),
        *(short_porting(advice.port_or_shim, advice.settings) if advice.port_or_shim else ()),
        *(other_plans if advice.capacity else short_alternatives)(advice),
        Notes("", [] if asked else [Note("Settings", basis), *choices]),
        Notes("", [*doubts, *short_findings(advice.findings, most=0, whole=False)]),
    ]
    more = ["faster settings"] if asked else ["the keys to set"] * bool(advice.best.manifest)
    more += ["fixes", "threads", "platforms"]
    steps = _steps(advice, given)
    return [Short(blocks, more, steps, (), spaced, _SPARE_ROWS) for spaced in (True, False)]


def _fastest(advice: Advice) -> Iterator[Note]:
    ratios = {row.name: row.slowdown.estimate for row in advice.alternatives if row.slowdown}
    if len(ratios) < 2 or advice.capacity or advice.port_or_shim:
        return
    rows = {row.name: row for row in advice.alternatives}
    best = rows[min(ratios, key=ratios.__getitem__)]
    text = sentences(
        f"{best.name}, with a predicted slowdown of {format_times(ratios[best.name])}"
        + (", if it runs." if best.verdict != "runs" else "."),
        f"{' and '.join(best.too_close_to)} may be as fast." if best.too_close_to else "",
    )
    yield from noted("Fastest", [text], "answer")


def _steps(advice: Advice, given: Given | None) -> list[Notes]:
    """They lead to the settings that the screen's figures are for."""
    runtime, capacity = runtime_for(advice.settings), advice.capacity
    if advice.verdict == "needs-changes":
        return step("Make the changes above, then run this command again.")
    if capacity and not capacity.to_order:
        return step("Ask for a longer p99, or try the fixes that --verbose gives.")
    can_configure = runtime.main_file and (runtime.takes_images or not advice.image)
    if not (given and can_configure) or (advice.port_or_shim and not capacity):
        where = "'enclavelab predict', with the same job or profile, shows where the cost is."
        return settling_step(advice) or step(where)
    need, chosen = capacity and capacity.to_order, capacity or advice.best_secure
    if knob := workers_step(advice, need.workers if need else advice.best_secure.threads):
        # A configuration is sized from a recording, and this one has other workers.
        return step(f"{knob} Then run this command again on the job, to get its configuration.")
    settings = "the plan's settings" if capacity else "the best secure settings"
    if given.manifest and chosen.manifest:
        todo = f"put {settings} in your manifest"
        lines = [f"{key} = {json.dumps(value)}" for key, value in chosen.manifest.items()]
    else:
        todo = f"configure it with {settings}"
        lines = [_configure(runtime.name, chosen.options, given)]
    if advice.check_command:
        todo, lines = f"see if it runs, then {todo}", [shell_line(advice.check_command), *lines]
    masked = f" (fill in each {MASK})" * any(MASK in line for line in lines)
    return step(f"{todo[0].upper()}{todo[1:]}{masked}:", *lines)


def workers_step(advice: Advice, workers: int) -> str:
    if workers == advice.recorded_threads:
        return ""
    knob = f"the program's own {advice.workers} count"
    if advice.threads_parameter:
        knob = f"the job's parameter {advice.threads_parameter}"
    return f"Set {knob} to {workers}, from {advice.recorded_threads}."


def _configure(runtime: str, options: Sequence[str], given: Given) -> str:
    def subject(flag: str, value: str) -> tuple[str, str]:
        return flag, value.rpartition("=")[0] if flag in ("--set", "--mount") else ""

    pairs = [*given.options, *zip(options[::2], options[1::2], strict=True)]
    last = {subject(*pair): pair for pair in pairs}
    words = [word for pair in last.values() for word in pair]
    command = ["enclavelab", "configure", runtime, *words, *given.source]
    return shell_line(redact_command(marked(command, inherited_secrets())))
