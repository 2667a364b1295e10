"""Reasons to doubt an entry, each with what to try."""

from collections.abc import Iterator

from enclavelab.core.units import counted, format_seconds
from enclavelab.measure.finding_ids import MeasurementId
from enclavelab.measure.statistics import drift
from enclavelab.results import Finding
from enclavelab.results.measurement import Entry

_NOISY_SPREAD = 0.10
_NOTABLE_DRIFT = 0.05
# Below this, starting a process is a good part of what is timed.
_SHORT_SECONDS = 0.05


def reliability_findings(entry: Entry) -> list[Finding]:
    if not entry.samples:
        return []
    said = dict.fromkeys(text for sample in entry.samples for text in sample.warnings)
    passed_on = [Finding(id=MeasurementId.INCOMPLETE, message=text, fix="") for text in said]
    return [*_unsteady(entry), *_crowded(entry), *_uncounted(entry), *passed_on]


def _unsteady(entry: Entry) -> Iterator[Finding]:
    by_rate = "throughput" in entry.summary
    what = "Throughput" if by_rate else "Run time"
    values = [(by_rate and sample.throughput) or sample.seconds for sample in entry.samples]
    spread = entry.summary["throughput" if by_rate else "seconds"].spread or 0
    change = drift(values) or 0
    if abs(change) > _NOTABLE_DRIFT:
        improving = (change > 0) == by_rate
        yield Finding(
            id=MeasurementId.DRIFT,
            message=f"{what} {'rose' if change > 0 else 'fell'} steadily, "
            f"by {abs(change):.0%} from the first run to the last.",
            fix=f"Something is still warming up: try --warmup {len(entry.warmup) + 3}."
            if improving
            else "Check for files that grow from run to run, and for a processor that overheats.",
        )
    elif spread > _NOISY_SPREAD:
        yield Finding(
            id=MeasurementId.NOISE,
            message=f"{what} varies by {spread:.0%} between runs.",
            fix=_calm(entry),
        )
    if entry.summary["seconds"].median < _SHORT_SECONDS and "whole_seconds" not in entry.summary:
        yield Finding(
            id=MeasurementId.SHORT,
            message=f"A run takes under {format_seconds(_SHORT_SECONDS)}, "
            "so starting the program is much of what is timed.",
            fix="Give it more work.",
        )


def _calm(entry: Entry) -> str:
    """Advice that the user has not already taken."""
    steps = ["Stop other programs"]
    if not entry.warmup:
        steps.append("add --warmup 1")
    if _has_load(entry) and set(entry.target_processors) & set(entry.load_processors):
        steps.append("keep the target and the load apart with --pin")
    return f"{', '.join(steps)}, or raise --runs."


def _crowded(entry: Entry) -> Iterator[Finding]:
    if "peak_workers" not in entry.summary:
        return
    workers, responders, load = (
        int(entry.summary[name].max) if name in entry.summary else 0
        for name in ("peak_workers", "peak_responders", "load_threads")
    )
    threads = {"worker": workers, "responder": responders}
    cores = len(entry.target_processors)
    if load and set(entry.target_processors) & set(entry.load_processors):
        threads["load thread"] = load
        if workers + responders <= cores:
            cores = len({*entry.target_processors, *entry.load_processors})
    if sum(threads.values()) > cores:
        parts = " + ".join(counted(count, noun) for noun, count in threads.items() if count)
        yield Finding(
            id=MeasurementId.OVERSUBSCRIBED,
            message=f"{parts} exceed the {counted(cores, 'core')}, so any that are busy "
            "take turns.",
            fix=f"Use fewer threads{' or responders (--set responders=N)' if responders else ''}, "
            "or more cores; 'enclavelab predict --cores N' models more.",
        )


def _uncounted(entry: Entry) -> Iterator[Finding]:
    if _has_load(entry) and "throughput" not in entry.summary:
        yield Finding(
            id=MeasurementId.NO_THROUGHPUT,
            message="The load gave no throughput, so its run time is compared instead.",
            fix="If it runs for a fixed time, add --metric throughput=REGEX.",
        )


def _has_load(entry: Entry) -> bool:
    return "load_cpu_seconds" in entry.summary
