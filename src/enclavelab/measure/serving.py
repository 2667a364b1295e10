"""Keeping a target up for the user's own client."""

from collections.abc import Callable

from enclavelab.core.machine import this_machine
from enclavelab.jobs import Job, Progress, serve
from enclavelab.jobs.commands import low_port, needs_own_network
from enclavelab.jobs.launch import no_progress
from enclavelab.measure.entries import VariantRuns, make_entries
from enclavelab.measure.sampling import make_sample
from enclavelab.measure.variants import Variant
from enclavelab.results import Measurement
from enclavelab.runtimes.backend import Backend, Totals


def keep_serving(
    job: Job,
    backend: Backend,
    *,
    ready: Callable[[str], None] = lambda _: None,
    done: Callable[[], bool] = lambda: False,
    progress: Progress = no_progress,
) -> Measurement:
    """Serve until Ctrl-C, or until `done` says so. The one sample covers that time.

    `ready` is given the address. The job's preparing step is run first, but its load is not.
    Raises JobFailed if the target dies.
    """
    if needs_own_network(job):
        raise low_port(job, "which your own load cannot reach")
    backend.build(job, progress)
    before = Totals()

    def opened() -> None:
        nonlocal before
        before = session.totals()
        progress(None)
        ready(f"{job.target.host}:{job.target.port}")

    with (
        backend.session(job) as session,
        serve(job, session.launch, progress, session.await_startup) as server,
    ):
        if job.load:
            server.prepare()
        outcome = server.hold(opened, done)
        sample = make_sample(outcome, session.totals().since(before))
    return Measurement(
        machine=this_machine(),
        settings=backend.settings,
        command=job.command(),
        image=job.image_use(),
        results=make_entries([VariantRuns(Variant(backend.name, job, backend), [sample])]),
    )
