"""One run of a job on a backend, as a sample."""

from collections.abc import Callable

from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Job, Outcome, Progress, run_job, serve
from enclavelab.jobs.commands import UNCOUNTED_CHILDREN
from enclavelab.jobs.inputs import awaits_input, positions_kept
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.loads.metrics import LoadMetrics
from enclavelab.measure.timeline import PagingWatch
from enclavelab.results.measurement import Sample, Timeline
from enclavelab.runtimes.backend import Backend, Totals

_LOST_IN_STARTUP = (
    "The run was no longer than the runtime's start-up, so that is left in its time. "
    "Give it more work."
)


def take_sample(
    job: Job,
    backend: Backend,
    order: int = 0,
    progress: Progress = no_progress,
    on_outcome: Callable[[Outcome], None] = lambda _: None,
    warming: bool = False,
) -> Sample:
    """Start the target afresh, measure it and stop it. Raises JobFailed if it fails.

    `on_outcome` is given the run as it was, with the end of the target's output.
    The time of a run that is only `warming` may include a wait for its input.
    """
    waiting = awaits_input(job)
    with positions_kept(), backend.session(job) as session:
        paging = PagingWatch(session)
        if job.target.port is None:
            outcome = run_job(job, paging.launch, progress)
            timeline = paging.finish()
            session.await_startup()
            totals = session.totals()
            in_window = totals.startup_elapsed_seconds
        else:
            edges: list[Totals] = []
            with serve(job, paging.launch, progress, session.await_startup) as server:
                server.prepare()
                outcome = server.run_load(at_edge=lambda: edges.append(session.totals()))
                timeline = paging.finish()
            before, after = edges
            totals, in_window = after.since(before), 0
        on_outcome(outcome)
    if waiting and not awaits_input(job) and not warming:
        raise JobFailed(
            "Standard input came only while the job ran, so its time may include the wait.",
            "Save the input to a file and add '< FILE', or '< /dev/null' if the job needs none.",
        )
    sample = make_sample(outcome, totals, order, in_window, timeline)
    return sample.model_copy(update={"basis": backend.basis})


def make_sample(
    outcome: Outcome,
    totals: Totals,
    order: int = 0,
    startup_in_window: float = 0,
    timeline: Timeline | None = None,
) -> Sample:
    load, counters = outcome.load or LoadMetrics(), outcome.counters
    instructions = counters.get("instructions")
    warnings = [*outcome.warnings, *totals.warnings]
    if not totals.may_fork and UNCOUNTED_CHILDREN in warnings:
        warnings.remove(UNCOUNTED_CHILDREN)
    if startup_in_window >= outcome.seconds > 0:
        startup_in_window = 0
        warnings.append(_LOST_IN_STARTUP)
    startup_cpu = totals.startup_cpu_seconds if startup_in_window else 0
    return Sample(
        order=order,
        seconds=outcome.seconds - startup_in_window,
        cpu_seconds=max(0.0, outcome.cpu_seconds - startup_cpu),
        operations=load.operations,
        throughput=load.throughput,
        counts=dict(totals.counts),
        counters=dict(counters),
        mpki={
            name: 1000 * count / instructions
            for name, count in counters.items()
            if instructions and name.endswith("_misses")
        },
        latency=load.latency,
        extra=load.extra,
        added_cpu_seconds=dict(totals.added_cpu_seconds),
        event_latency_seconds={
            name: seconds / totals.counts[name]
            for name, seconds in totals.event_seconds.items()
            if totals.counts.get(name)
        },
        startup_seconds=totals.startup_seconds,
        peak_resident_bytes=outcome.peak_resident_bytes,
        peak_mapped_bytes=totals.peak_mapped_bytes,
        enclave_bytes=totals.enclave_bytes,
        peak_workers=totals.peak_workers,
        peak_responders=totals.peak_responders,
        load_threads=load.threads or outcome.load_threads,
        load_cpu_seconds=outcome.load_cpu_seconds,
        timeline=timeline,
        warnings=warnings,
    )
