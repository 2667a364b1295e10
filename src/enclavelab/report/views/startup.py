"""What a prediction says of the time before the program runs."""

from collections.abc import Iterator

from enclavelab.core.units import format_seconds
from enclavelab.report.notes import Note, Notes
from enclavelab.report.view import Figure
from enclavelab.results import Prediction

_SMALLEST_SHARE = 0.01
_DOING = {"boot": "to boot", "memory": "to accept memory", "attestation": "to attest"}


def startup_lines(prediction: Prediction) -> Iterator[tuple[Note, list[Figure]]]:
    """The line, with the same as a headline figure."""
    costs = prediction.startup
    parts = [f"{format_seconds(c.seconds)} {_DOING[c.name]} ({c.origin})" for c in costs]
    seconds, loading = prediction.headline_startup_seconds, prediction.enclave.startup_seconds
    if prediction.settings.technology.has_enclave:
        until = "get to the load, preparing included" if prediction.server else "load the program"
        built = f"{format_seconds(seconds)} more, once, to build the enclave and {until}"
        text = "; ".join([built, *parts])
    elif costs:
        if loading > _SMALLEST_SHARE * seconds:
            parts.append(f"{format_seconds(loading)} in the program's own start")
        text = f"{format_seconds(seconds)} more, once, and not in the slowdown: {', '.join(parts)}"
    else:
        return
    yield Note("Start-up", text), [Figure("Start-up", format_seconds(seconds), "more, once")]


def startup_sources(prediction: Prediction) -> Iterator[Notes]:
    notes = []
    for cost in prediction.startup:
        low, high = format_seconds(cost.low_seconds), format_seconds(cost.high_seconds)
        figure = format_seconds(cost.seconds) + (f" ({low} to {high})" if low != high else "")
        notes.append(Note(cost.name.title(), f"{figure}, {cost.origin}. {cost.source}"))
    yield Notes("Sources of the start-up costs", notes, indent=13, detail=True)
