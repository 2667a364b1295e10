"""From a variant's raw runs to its entry in the result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from enclavelab.measure.reliability import reliability_findings
from enclavelab.measure.statistics import ratio, summarize
from enclavelab.measure.variants import Variant
from enclavelab.results import Basis
from enclavelab.results.measurement import Comparison, Entry, Failure, Sample
from enclavelab.runtimes.processors import usable


@dataclass(frozen=True)
class VariantRuns:
    variant: Variant
    samples: list[Sample] = field(default_factory=list)
    warmup: list[Sample] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


def make_entries(taken: Sequence[VariantRuns], seed: int = 0) -> list[Entry]:
    by_name = {runs.variant.name: runs for runs in taken}
    return [_entry(runs, by_name.get(runs.variant.baseline or ""), seed) for runs in taken]


def figures(sample: Sample) -> dict[str, float]:
    """Every number of a sample, by a name such as 'seconds', 'counts.ocalls' or 'latency.p99'."""
    fields = sample.model_dump(
        exclude={"order", "basis", "warnings", "timeline"}, exclude_none=True
    )
    fields["latency"] |= fields["latency"].pop("percentiles")
    flat: dict[str, float] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": number for key, number in value.items()}
        else:
            flat[name] = value
    if sample.operations:
        flat["cpu_seconds_per_operation"] = sample.cpu_seconds / sample.operations
    return flat


def series(samples: Sequence[Sample]) -> dict[str, list[float]]:
    """The figures that every sample has, in the order of the runs."""
    rows = [figures(sample) for sample in samples]
    shared = [name for name in rows[0] if all(name in row for row in rows)] if rows else []
    return {name: [row[name] for row in rows] for name in shared}


def weakest_basis(bases: Iterable[Basis]) -> Basis:
    """That of a figure made from several: hardware only if every one is."""
    return next((basis for basis in bases if basis != "hardware"), "hardware")


def _entry(runs: VariantRuns, baseline: VariantRuns | None, seed: int) -> Entry:
    variant, backend = runs.variant, runs.variant.backend
    # Some samples may be from an earlier, interrupted command.
    bases = [sample.basis or backend.basis for sample in runs.samples]
    entry = Entry(
        name=variant.name,
        on=backend.name,
        basis=weakest_basis(bases or [backend.basis]),
        point=dict(variant.point),
        command=variant.job.command(),
        settings=backend.settings if backend.uses_settings else None,
        target_processors=usable(backend.launch.target_cpus),
        load_processors=[] if backend.launch.load_elsewhere else usable(backend.launch.load_cpus),
        ssbd=backend.launch.ssbd,
        samples=runs.samples,
        warmup=runs.warmup,
        failures=runs.failures,
        summary={name: summarize(values) for name, values in series(runs.samples).items()},
        comparison=_compare(runs, baseline, seed) if baseline else None,
        estimated=backend.estimated(),
        notes=backend.notes(),
    )
    return entry.model_copy(update={**variant.labels, "findings": reliability_findings(entry)})


def _compare(runs: VariantRuns, baseline: VariantRuns, seed: int) -> Comparison | None:
    ours, theirs = series(runs.samples), series(baseline.samples)
    shared = ours.keys() & theirs.keys()
    if not shared:
        return None
    # A load that runs for a fixed time takes as long on any backend, so throughput comes first.
    by_rate = "throughput" in shared
    if by_rate:
        slowdown = ratio(theirs["throughput"], ours["throughput"], seed)
    else:
        slowdown = ratio(ours["seconds"], theirs["seconds"], seed)
    cpu = "cpu_seconds_per_operation" if "cpu_seconds_per_operation" in shared else "cpu_seconds"
    if slowdown is None:
        return None
    return Comparison(
        against=baseline.variant.name,
        metric="throughput" if by_rate else "seconds",
        slowdown=slowdown,
        cpu=ratio(ours[cpu], theirs[cpu], seed),
    )
