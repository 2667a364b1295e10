"""Advice in short: the answer to what was asked, the technologies side by side, and a step."""

from collections.abc import Iterator, Sequence

from enclavelab.core.units import format_times
from enclavelab.report.notes import Note, Notes, noted, step, warnings
from enclavelab.report.text import gist, sentences, shell_line
from enclavelab.report.view import Short, Shown
from enclavelab.report.views.alternatives import short_alternatives
from enclavelab.report.views.capacity import short_capacity
from enclavelab.report.views.findings import short_findings
from enclavelab.report.views.porting import short_porting
from enclavelab.report.views.verdict import settling_step, short_verdict
from enclavelab.results.advice import Advice
from enclavelab.runtimes.registry import runtime_for


def short_form(advice: Advice, choices: Sequence[Note], basis: str) -> Short:
    """`choices` are the best settings for the target. A capacity has its own."""
    verdict = short_verdict(advice, advice.findings)
    doubts = warnings(map(gist, [*advice.prediction.warnings, *advice.warnings]))
    blocks: list[Shown] = [
        Notes("", [*([verdict] if verdict else []), *_fastest(advice)]),
        *short_capacity(advice),
        *(short_porting(advice.port_or_shim, advice.settings) if advice.port_or_shim else ()),
        *short_alternatives(advice),
        Notes("", [] if advice.capacity else [Note("Settings", basis), *choices]),
        Notes("", [*doubts, *short_findings(advice.findings, most=0, whole=False)]),
    ]
    more = ["the keys to set"] * bool(advice.best.manifest) + ["fixes", "threads", "platforms"]
    return Short(blocks, more, settling_step(advice) or _configuring(advice))


def _fastest(advice: Advice) -> Iterator[Note]:
    ratios = {row.name: row.slowdown.estimate for row in advice.alternatives if row.slowdown}
    if len(ratios) < 2 or advice.capacity or advice.port_or_shim:
        return
    rows = {row.name: row for row in advice.alternatives}
    best = rows[min(ratios, key=ratios.__getitem__)]
    text = sentences(
        f"{best.name} has the least predicted slowdown, {format_times(ratios[best.name])}"
        + (", if it runs." if best.verdict != "runs" else "."),
        f"It is too close to call against {' and '.join(best.too_close_to)}."
        if best.too_close_to
        else "",
    )
    yield from noted("Fastest", [text], "answer")


def _configuring(advice: Advice) -> list[Notes]:
    runtime = runtime_for(advice.settings)
    if advice.verdict == "needs-changes":
        return step("Make the changes above, then run this command again.")
    if not runtime.main_file or (advice.image and not runtime.takes_images):
        return step("'enclavelab predict', with the same job or profile, shows where the cost is.")
    options = advice.best_secure.options
    if capacity := advice.capacity:
        options = ["--calling", capacity.calling, *["--set", "edmm=true"] * capacity.edmm]
    command = shell_line(["enclavelab", "configure", runtime.name, *options])
    return step(f"Give the same job or profile, and the same platform, to `{command}`.")
