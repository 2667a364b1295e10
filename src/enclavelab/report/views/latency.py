"""A server's predicted latency: a few lines, and a chart of it against load."""

from collections.abc import Iterator

from enclavelab.core.units import counted, format_count, format_rate, format_seconds
from enclavelab.report.charts import Axis, LineChart, Point
from enclavelab.report.notes import Note
from enclavelab.report.view import Figure
from enclavelab.report.views.bases import baseline
from enclavelab.results import Prediction
from enclavelab.results.prediction import LatencyRange, Percentiles
from enclavelab.results.verdict import fails

TAIL = (
    "The estimate is for cores that nothing else uses, as fast as when recorded. The high end "
    "allows for slower ones and for short pauses. Plan by it, and confirm a p99 under load."
)


def latency_lines(
    prediction: Prediction, place: str, unit: str
) -> Iterator[tuple[Note, list[Figure]]]:
    """Each line, with the same as headline figures."""
    server = prediction.server
    if not (server and server.latency and server.enclave_throughput):
        return
    rate = server.latency.rate
    if rate is None:
        load = f"with {counted(server.connections, 'client')} at the peak (--rate N for a set load)"
    else:
        whose = "the load's own " * server.latency.is_the_loads_rate
        load = f"at {whose}{format_count(rate)} {unit}, arriving at random"
    yield Note("Latency", f"{load}, without the network"), []
    latency, plain = server.latency, baseline(prediction.settings)
    for where, name, figures, ends, peak in (
        (plain, "Native p99", latency.native, latency.native_range, server.native_throughput),
        (place, f"p99 {place}", latency.enclave, latency.enclave_range, server.enclave_throughput),
    ):
        if figures is None:
            text = f"{where}: none, since that is past the peak of {format_rate(peak)}"
            yield Note("", text), [Figure(name, "none", "the rate is past the peak")]
            continue
        text = f"{where}: {_spelt(figures)}"
        at = f"at {format_count(rate)} {unit}" if rate else "at the peak"
        if ends:
            text, at = f"{text} ({p99_range(ends)})", f"{at}; {p99_range(ends)}"
        yield Note("", text), [Figure(name, format_seconds(figures.p99_seconds), at)]
    yield Note("", TAIL), []


def p99_range(ends: LatencyRange) -> str:
    low = format_seconds(ends.low.p99_seconds)
    if ends.high is None:
        return f"from {low}; at the high end it cannot keep up"
    return f"{low} to {format_seconds(ends.high.p99_seconds)}"


def _spelt(figures: Percentiles) -> str:
    return ", ".join(f"{name.split('_')[0]} {format_seconds(value)}" for name, value in figures)


def latency_chart(prediction: Prediction, place: str, unit: str) -> Iterator[LineChart]:
    server = prediction.server
    if not (server and server.enclave_latency_curve) or fails(prediction.verdict):
        return
    curves = {
        baseline(prediction.settings): server.native_latency_curve,
        place: server.enclave_latency_curve,
    }
    points = [
        Point(point.rate, seconds, f"{name} {where}")
        for where, curve in curves.items()
        for point in curve
        for name, seconds in (("p50", point.p50_seconds), ("p99", point.p99_seconds))
    ]
    rate = server.latency.rate if server.latency else None
    shown = rate is not None and rate <= server.native_throughput
    load = Axis(f"Load ({unit})", format="~s", mark=("--rate", rate) if rate and shown else None)
    caption = (
        "Predicted for arrivals at random, up to 90% of each side's peak. Latency is the time in "
        "the server, queueing included, on cores that nothing else uses. The network is left out."
    )
    y = Axis("Latency", "s", log=True)
    yield LineChart("latency", "Latency against load", points, load, y, caption)
