"""Port or shim, as part of the advice."""

from enclavelab.core.units import format_rate, format_size, format_times
from enclavelab.platforms import Settings
from enclavelab.report.charts import Axis, Bar, BarChart, Drawn, LineChart, Point
from enclavelab.report.notes import Note, Notes, noted, warnings
from enclavelab.report.view import Shown
from enclavelab.report.views.bases import not_measured
from enclavelab.report.views.findings import place_text
from enclavelab.report.views.ratios import ranged
from enclavelab.results.porting import PortOrShim

TIMES_NATIVE = Axis("Slowdown (times native)")
_CONDITIONS = {
    "fits-cache": "The sensitive data fits in the cache, and the rest does not",
    "mostly-outside": "Most of the work is outside the enclave",
    "few-ecalls": "ECALLs are fewer than the flip rate",
}


def porting_blocks(answer: PortOrShim, settings: Settings) -> list[Shown]:
    conditions = [
        Note(
            "yes" if c.holds else "no",
            f"{_CONDITIONS[c.id]}: {c.evidence}",
            "good" if c.holds else "risk",
        )
        for c in answer.conditions
    ]
    held = sum(condition.holds for condition in answer.conditions)
    notes = [
        *_answer(answer),
        *noted("OCALLs", [_ocalls(answer)]),
        Note("Flips at", _flip(answer)),
        Note(
            "Rule", f"{held} of the 3 conditions for porting (Hasan et al.) hold:", "", conditions
        ),
        *warnings(answer.warnings),
        *noted("Assumed", ["; ".join(answer.assumed)]),
        Note("Left out", "; ".join(answer.left_out)),
    ]
    heading = _heading(answer, settings)
    return [_chart(answer), Notes("Port or shim: the reasons", notes, heading=heading)]


def short_porting(answer: PortOrShim, settings: Settings) -> list[Shown]:
    notes = [*_answer(answer), *noted("Assumed", ["; ".join(answer.assumed)])]
    return [Notes("", [*notes, *warnings(answer.warnings)], heading=_heading(answer, settings))]


def _heading(answer: PortOrShim, settings: Settings) -> Note:
    return Note("Port or shim?", f"{answer.basis}, {not_measured(settings)}")


def _answer(answer: PortOrShim) -> list[Note]:
    return [
        Note("Verdict", verdict_text(answer), "answer"),
        Note("Shim", f"{ranged(answer.shim)} with the whole program inside"),
        Note("Port", f"{ranged(answer.port)} with only the sensitive part inside"),
        Note("Inside", _inside(answer)),
    ]


def verdict_text(answer: PortOrShim) -> str:
    if answer.verdict == "shim":
        return "Shim: it is faster, and needs no change to the program."
    if answer.verdict == "port":
        gain = format_times(answer.shim.estimate / answer.port.estimate)
        if answer.sensitive.origins["ecall_rate"] == "assumed":
            return f"Port, if ECALLs are rare: it is then {gain} as fast as the shim."
        return f"Port: it is {gain} as fast as the shim."
    overlap = "It is too close to call: the ranges overlap."
    if not answer.leader:
        return overlap
    return (
        f"{overlap} It leans to the {answer.leader}, which is ahead whether the platform's costs "
        "are all low or all high."
    )


def _inside(answer: PortOrShim) -> str:
    part = answer.sensitive
    figures = {
        "bytes": format_size(part.bytes),
        "share": f"{part.share * 100:.3g}% of the CPU time",
        "ecall_rate": f"{format_rate(part.ecall_rate)} calls a second of native run time",
    }
    text = ", ".join(f"{figure} ({part.origins[name]})" for name, figure in figures.items())
    return f"{', '.join(part.symbols)}: {text}" if part.symbols else text


def _ocalls(answer: PortOrShim) -> str:
    places = "; ".join(map(place_text, answer.ocall_places))
    if answer.sensitive.symbols:
        return places and f"the port would make them in {places}"
    return places and f"keep these outside, since they would make the most: {places}"


def _flip(answer: PortOrShim) -> str:
    if not answer.flip:
        return f"no rate: on {answer.platform} the shim is as fast as a port with no ECALLs"
    ported, native = format_rate(answer.flip.rate), format_rate(answer.flip.native_rate)
    low = answer.flip.native_low
    clear = f"below {format_rate(low)} of those" if low else "at no rate"
    return (
        f"{ported} ECALLs a second of ported run time on {answer.platform}. That is {native} a "
        "second of native run time, which is what --ecall-rate counts. The port is clearly "
        f"faster {clear}, and the shim above {format_rate(answer.flip.native_high)}."
    )


def _chart(answer: PortOrShim) -> Drawn:
    if not answer.curve:
        sides = {"port": answer.port, "shim": answer.shim}
        bars = [Bar(side, s.estimate, low=s.low, high=s.high) for side, s in sides.items()]
        caption = "Shorter is faster. The lines are ranges."
        return BarChart("port-or-shim", "Port or shim", bars, TIMES_NATIVE, caption)
    ratios = [(each.native_rate, each.slowdown, "port") for each in answer.curve]
    ratios += [(each.native_rate, answer.shim, "shim") for each in answer.curve]
    points = [Point(rate, s.estimate, side, s.low, s.high) for rate, s, side in ratios]
    x, part = Axis("ECALLs a second of native run time", log=True, format="~s"), answer.sensitive
    if flip := answer.flip:
        x = x._replace(mark=(f"flips at {format_rate(flip.native_rate)}", flip.native_rate))
    caption = "Lower is faster. The bands are the ranges. This job's rate is "
    caption += f"{format_rate(part.ecall_rate)} ({part.origins['ecall_rate']})."
    return LineChart("port-or-shim", "Port or shim", points, x, TIMES_NATIVE, caption, "bands")
