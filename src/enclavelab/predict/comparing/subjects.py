"""Predictions and measured entries, in one shape that can be set side by side."""

from dataclasses import dataclass, field

from enclavelab.core.errors import BadInput
from enclavelab.core.machine import Machine
from enclavelab.platforms import Settings
from enclavelab.results import Document, Finding, Measurement, Prediction
from enclavelab.results.difference import Side
from enclavelab.results.measurement import Entry, Ratio
from enclavelab.results.stacks import Function

_MEASURED = ("seconds", "throughput", "latency.p99", "startup_seconds", "peak_mapped_bytes")


@dataclass(frozen=True)
class Comparable:
    side: Side
    machine: Machine
    settings: Settings | None
    operations: float | None
    levels: dict[str, float]
    """Figures that stand as they are, whatever the number of operations."""
    amounts: dict[str, float]
    """Figures that grow with the number of operations."""
    causes: dict[str, float]
    findings: list[Finding]
    syscalls: dict[str, float] = field(default_factory=dict)
    files: dict[str, float] = field(default_factory=dict)
    functions: list[Function] | None = None
    """None without stacks."""
    doubts: tuple[str, ...] = ()
    """What decides the unknown constants behind a predicted range."""
    rerun: Ratio | None = None
    recording: tuple[int, float] | None = None
    """Equal for two predictions from one profile."""
    ocalls: float = 0
    """Of a prediction: for each operation at a server's peak, or in all."""
    rate: float | None = None
    """The arrivals that a predicted latency is for."""


def subjects(document: Document) -> list[Comparable]:
    if isinstance(document, Measurement):
        natives = {entry.name for entry in document.results if entry.basis == "native"}
        return [_measured(entry, document, natives) for entry in document.results if entry.samples]
    prediction = getattr(document, "prediction", document)
    if not isinstance(prediction, Prediction):
        raise BadInput(
            f"A result of the kind '{document.kind}' cannot be compared.",
            "Give the --json files of predict, advise or run.",
        )
    return [_predicted(prediction)]


def _predicted(prediction: Prediction) -> Comparable:
    server, sizing, settings = prediction.server, prediction.sizing, prediction.settings
    pace = {} if server else {"seconds": prediction.enclave.seconds}
    if server and server.enclave_throughput is not None:
        pace["throughput"] = server.enclave_throughput
    latency = server.latency if server else None
    if latency and latency.enclave:
        pace["latency.p99"] = latency.enclave.p99_seconds
    return Comparable(
        side=Side(
            name="prediction",
            basis=prediction.basis,
            command=prediction.command,
            image=prediction.image,
            slowdown=Ratio(**prediction.slowdown.model_dump()),
            technology=settings.technology.name,
        ),
        machine=prediction.machine,
        settings=settings,
        operations=prediction.operations,
        levels=pace
        | {"startup_seconds": prediction.headline_startup_seconds}
        | sizing.model_dump(exclude={"working_set_bytes"}, exclude_none=True),
        amounts={
            "native_cpu_seconds": prediction.native.cpu_seconds,
            "cpu_seconds": prediction.enclave.cpu_seconds,
            **{name: count for name, count in prediction.counts if isinstance(count, int)},
        },
        causes=prediction.added_cpu_seconds,
        findings=prediction.findings,
        syscalls={cost.name: cost.added_cpu_seconds for cost in prediction.syscalls},
        files={cost.name: cost.added_cpu_seconds for cost in prediction.files},
        functions=prediction.functions if prediction.stacks else None,
        doubts=(settings.platform, settings.runtime, settings.calling),
        rerun=Ratio(**prediction.rerun.model_dump()) if prediction.rerun else None,
        recording=(
            prediction.counts.syscalls,
            max((each.end_seconds for each in prediction.timeline), default=0),
        ),
        ocalls=server.peak_ocalls_per_operation if server else prediction.counts.ocalls,
        rate=latency.rate if latency else None,
    )


def _measured(entry: Entry, document: Measurement, natives: set[str]) -> Comparable:
    medians = {name: summary.median for name, summary in entry.summary.items()}

    def under(prefix: str) -> dict[str, float]:
        return {
            name.removeprefix(prefix): median
            for name, median in medians.items()
            if name.startswith(prefix)
        }

    amounts = {"cpu_seconds": medians["cpu_seconds"], **under("counts.")}
    comparison = entry.comparison
    if comparison and comparison.cpu and comparison.against in natives:
        # The ratio is for equal work, which the two entries' totals may not be.
        amounts["native_cpu_seconds"] = medians["cpu_seconds"] / comparison.cpu.estimate
    levels = {name: medians[name] for name in _MEASURED if name in medians}
    if "throughput" in levels:
        del levels["seconds"]
    return Comparable(
        side=Side.model_validate(entry, from_attributes=True).model_copy(
            update={
                "technology": entry.settings and entry.settings.technology.name,
                "image": document.image,
            }
        ),
        machine=document.machine,
        settings=entry.settings,
        operations=medians.get("operations"),
        levels=levels,
        amounts=amounts,
        causes=under("added_cpu_seconds."),
        findings=entry.findings,
    )
