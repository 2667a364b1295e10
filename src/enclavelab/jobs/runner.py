"""Running a job once, from start to stop."""

from contextlib import closing, nullcontext

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.commands import files_for, target_process, warnings_about
from enclavelab.jobs.job import Job
from enclavelab.jobs.launch import Launch, Outcome, Progress, no_progress
from enclavelab.jobs.server import require_load, serve
from enclavelab.processes.capture import Capture
from enclavelab.processes.counters import Counters
from enclavelab.processes.crowding import Usage
from enclavelab.processes.spec import describe_exit

# Helpers such as multiprocessing's resource tracker end by themselves just after the target.
_LINGER_SECONDS = 0.5
_TOO_SLOW = "Raise --timeout. If it is a server, give --port and --load."


def run_job(
    job: Job, launch: Launch | None = None, progress: Progress = no_progress, *, check: bool = True
) -> Outcome:
    """Run `job` and stop everything that it started.

    Raises BadInput if it cannot start, and JobFailed if it fails. Without `check`, a batch
    target's exit status is returned whatever it is.
    """
    launch = launch or Launch()
    if job.target.port is None:
        with files_for(job, launch):
            return _run_batch(job, launch, progress, check)
    require_load(job)
    with serve(job, launch, progress) as server:
        server.prepare()
        return server.run_load()


def _run_batch(job: Job, launch: Launch, progress: Progress, check: bool) -> Outcome:
    progress(f"Running {job.name}" if launch.output == "capture" else None)
    timeout = job.target.timeout and job.target.timeout + launch.startup_allowance
    with (
        Capture() if launch.output == "capture" else nullcontext() as capture,
        target_process(job, launch, capture) as target,
        closing(Counters(target.pid, launch.events)) as counters,
    ):
        before = Usage.now()
        target.start()
        status = target.wait(timeout, lambda: launch.poll(counters))
        after = Usage.now()
        left_processes = status is not None and not target.wait_for_tree(_LINGER_SECONDS)
        target.stop()
        counts = counters.read()
    launch.raise_if_aborted()
    output = capture.last_lines() if capture else ""
    if status is None or (status not in job.successes and check):
        fix = "Check that the command works by itself." if status else _TOO_SLOW
        raise JobFailed(f"{job.name} {describe_exit(status, timeout)}.", fix, output)
    warnings = warnings_about(target)
    if left_processes:
        warnings.append(
            f"{job.name} left processes running, and they were stopped. "
            "Make it wait for them; or, if it is a server, give --port and --load."
        )
    return Outcome(
        exit_status=status,
        window_start_ns=target.started_ns,
        window_end_ns=target.exited_ns,
        cpu_seconds=target.cpu_seconds(),
        peak_resident_bytes=target.peaks.resident_bytes or None,
        counters=counts,
        crowding=before.crowding(after, target.cpu_seconds()),
        output=output,
        warnings=tuple(warnings),
        raw_output=capture.text() if capture else "",
    )
