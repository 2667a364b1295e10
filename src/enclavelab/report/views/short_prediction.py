"""A prediction on one screen: the answer, the doubts, the causes, two findings and a step."""

from collections.abc import Callable, Iterator, Sequence

from enclavelab.core.units import counted, format_count, format_rate, format_seconds, format_times
from enclavelab.report.notes import Note, Notes, noted, warnings
from enclavelab.report.text import gist
from enclavelab.report.view import Short, Shown
from enclavelab.report.views.bases import baseline
from enclavelab.report.views.cpu_time import cpu_against_slowdown
from enclavelab.report.views.findings import more_findings, short_findings
from enclavelab.report.views.latency import p99_range
from enclavelab.results import Finding, Prediction
from enclavelab.results.verdict import fails

_MOST_CAUSES = 3
# A cause or a place with less than this share of the added time is not a main one.
_MAIN_SHARE = 0.1
# Each form in turn: whether warnings are whole, blank lines kept, and how many findings have a fix.
_FORMS = ((True, True, 2), (False, True, 2), (False, False, 2), (False, False, 1))


def short_forms(
    prediction: Prediction,
    opening: Sequence[Note],
    platform: str,
    causes: Sequence[tuple[str, float]],
    asked_for: Sequence[Shown],
    steps: Callable[[list[Finding]], Sequence[Shown]],
) -> Iterator[Short]:
    """`opening` is the verdict and the slowdown. `causes` are shares, the largest first.

    `steps` says what to do next, given the findings that the screen shows.
    """
    answer = [*opening, *_speed(prediction), Note("Platform", platform)]
    why = [*_why(prediction, causes), *_where(prediction), *_naming(prediction)]
    for whole, spaced, most in _FORMS:
        doubts = warnings(prediction.warnings if whole else map(gist, prediction.warnings))
        findings = short_findings(prediction.findings, most, whole)
        more = more_findings(len(prediction.findings) - len(findings))
        more += [*["latency"] * bool(prediction.server), "start-up", "sizes"]
        blocks = [Notes("", [*answer, *doubts]), Notes("", why), Notes("", findings)]
        ids = {note.text.partition(":")[0] for note in findings}
        shown = [each for each in prediction.findings if each.id in ids]
        yield Short(blocks, more, steps(shown), asked_for, spaced)


def _speed(prediction: Prediction) -> Iterator[Note]:
    if fails(prediction.verdict):
        return
    plain, place = baseline(prediction.settings), f"in {prediction.settings.technology.a_place}"
    server = prediction.server
    if not server or server.enclave_throughput is None:
        native, inside = (
            format_seconds(s.seconds) for s in (prediction.native, prediction.enclave)
        )
        start = prediction.headline_startup_seconds
        once = f", plus {format_seconds(start)} to start" * bool(start)
        yield Note("Time", f"{native} {plain}, {inside} {place}{once}")
        return
    unit = f"{'operations' if prediction.operations else 'requests'} a second"
    native, inside = map(format_rate, (server.native_throughput, server.enclave_throughput))
    yield Note("Peak", f"{native} {unit} {plain}, {inside} {place}")
    if (latency := server.latency) and latency.rate and not latency.is_the_loads_rate:
        native, inside = (
            format_seconds(side.p99_seconds) if side else "none (past the peak)"
            for side in (latency.native, latency.enclave)
        )
        text = f"p99 at {format_count(latency.rate)} a second: {native} {plain}, {inside} {place}"
        if latency.enclave and latency.enclave_range:
            text += f" ({p99_range(latency.enclave_range)}). Plan by the high end"
        yield Note("Latency", f"{text}. The network is left out.")


def _why(prediction: Prediction, causes: Sequence[tuple[str, float]]) -> Iterator[Note]:
    if not causes:
        return
    (label, share), *others = causes[:_MOST_CAUSES]
    parts = [f"{share:.0%} of the added CPU time is {label}"]
    parts += [f"{share:.0%} is {label}" for label, share in others if share >= _MAIN_SHARE]
    text = f"{'; '.join(parts)}."
    if cpu_against_slowdown(prediction):
        ratio = prediction.enclave.cpu_seconds / prediction.native.cpu_seconds
        text += f" CPU time grows {format_times(ratio)}, but "
        text += (
            "the slowdown is less, since work also waits or overlaps."
            if ratio > prediction.slowdown.estimate
            else "the slowdown is more, since threads also wait longer."
        )
    yield Note("Why", text)


def _naming(prediction: Prediction) -> list[Note]:
    """How to get the names of code that Java or Node compiled, if none of it has one."""
    if not prediction.stacks or any(each.own and each.is_named for each in prediction.functions):
        return []
    return noted("", [note for note in prediction.stacks.notes if "no names" in note][:1])


def _where(prediction: Prediction) -> Iterator[Note]:
    """The costliest function of the program's own, or else the costliest syscall."""
    own = next((each for each in prediction.functions if each.own), None)
    gross = sum(max(seconds, 0) for seconds in prediction.added_cpu_seconds.values())
    if own and own.share >= _MAIN_SHARE / 2:
        place = f"code called by {own.caller} ({own.module})" if own.caller else own.where
        yield Note("Where", f"{own.share:.0%} of it is in {place}.")
    elif prediction.syscalls and gross:
        first = prediction.syscalls[0]
        if (share := min(first.added_cpu_seconds / gross, 1)) >= _MAIN_SHARE:
            calls = counted(first.calls, "call")
            yield Note("Where", f"{share:.0%} of it is in {calls} of {first.name}.")
