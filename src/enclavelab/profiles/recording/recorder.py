"""Running a job under the interposer, and writing its profile."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import enclavelab
from enclavelab import _native
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.files import atomic_write
from enclavelab.core.locales import locale_variables
from enclavelab.core.machine import this_machine
from enclavelab.jobs import Job, Launch, Outcome, Progress, run_job
from enclavelab.jobs.inputs import with_repeatable_input
from enclavelab.jobs.launch import no_progress
from enclavelab.processes.copies.copy import in_place
from enclavelab.profiles import Profile, RecordedRun, is_profile, open_profile
from enclavelab.profiles.job_file import JobFile
from enclavelab.profiles.recording.failures import checked_symbols
from enclavelab.profiles.recording.locating import locating
from enclavelab.profiles.recording.session import recording
from enclavelab.profiles.run import StoreBypass


def record(
    job: Job,
    path: Path | str,
    *,
    ssbd: bool = False,
    ecalls: Sequence[str] = (),
    stacks: bool = True,
    launch: Launch | None = None,
    progress: Progress = no_progress,
    limit: int = _native.MAX_SPOOL_BYTES,
    runs: int = 1,
) -> Profile:
    """Run `job` natively, and write what it did to `path`.

    With `ssbd` the job runs twice: first with store bypass disabled, to measure that cost.
    Only the last run works on the real files.
    `runs` repeats that pair, which takes out most of a busy machine's noise.
    `ecalls` names functions of shared libraries, whose calls are recorded too. One that is never
    called is no error here: see `profiles.ecall_problems`.
    `stacks` samples call stacks, which say where in the code the cost is.
    `limit` bounds the temporary file that the recording is collected in.
    """
    launch, ecalls = launch or Launch(), checked_symbols(ecalls)
    if runs < 1 or (runs > 1 and not ssbd):
        raise BadInput(
            "--runs counts the pairs of runs that --ssbd compares.", "Give --ssbd, and 1 or more."
        )
    if os.path.isfile(path) and os.path.getsize(path) and not is_profile(path):
        raise BadInput(
            f"{path} exists and is not a profile, so it will not be overwritten.",
            "Choose another name, or remove it.",
        )
    job = with_repeatable_input(job) if ssbd else job
    extra = replace(launch, output="capture", on_copy=True)
    times: list[float] = []
    private = bool(job.argument_secrets())

    def run_once(launch: Launch, output: int, earlier: Sequence[float] = ()) -> None:
        """Write its profile to `output`, and add its user time for a unit of work to `times`.

        `earlier` are those to compare with, with store bypass disabled and enabled in turn.
        """
        user_time = 0.0

        def describe(user_ns: int) -> str:
            nonlocal user_time
            user_time = max(user_ns, 1) / ((outcome.load and outcome.load.operations) or 1)
            disabled, enabled = earlier[::2], [*earlier[1::2], user_time]
            bypass = StoreBypass.compared(disabled, enabled) if earlier else None
            return _run(job, launch, outcome, bypass).model_dump_json()

        with (
            locating(job, launch) as (located, locate),
            recording(job, located, limit, stacks) as (recorded, recorder),
        ):
            for symbol in ecalls:
                recorder.add_ecall(symbol)
            outcome = run_job(job, recorded, progress)
            window = (outcome.window_start_ns, outcome.window_end_ns) if job.load else None
            writing = partial(progress, "Writing the profile")
            recorder.write(output, window, describe, writing, locate)
        times.append(user_time)

    with atomic_write(path, private=private) as output, open(os.devnull, "wb") as nowhere:
        try:
            for turn in range(2 * runs - 1 if ssbd else 0):
                run_once(replace(extra, ssbd=turn % 2 == 0), nowhere.fileno())
            run_once(launch, output.fileno(), times)
        except JobFailed as error:
            if not times:
                raise
            often = "twice" if runs == 1 else f"{2 * runs} times"
            fix = f"It worked once, but --ssbd runs it {often}. Make it safe to repeat."
            raise JobFailed(error.cause, fix, error.output) from error
    return open_profile(path)


def _run(
    job: Job, launch: Launch, outcome: Outcome, store_bypass: StoreBypass | None
) -> RecordedRun:
    prepare = job.masked(job.load.prepare) if job.load and job.load.prepare else []
    return RecordedRun(
        release=enclavelab.__version__,
        command=[_text(word) for word in job.command()],
        executable=_text(job.executable()),
        cwd=_text(job.root().realpath(job.cwd())),
        job_file=JobFile.of(job),
        job_variables=[_text(name) for name in job.variables()],
        image=job.image_use(),
        entry_words=len(image.entrypoint) if (image := job.image()) else 0,
        entrypoint=None if (own := job.target.entrypoint) is None else _text(own),
        environment_names=sorted(_text(name) for name in job.environment()),
        locale_variables={n: _text(v) for n, v in locale_variables(job.environment()).items()},
        command_is_utf8=all(
            _text(word) == os.fsencode(word).decode(errors="surrogateescape")
            for word in job.command()
        ),
        secrets=[_text(each) for each in job.argument_secrets()],
        port=job.target.port,
        load_command=job.load and [_text(word) for word in job.masked(job.load.command)],
        prepare_command=[_text(word) for word in prepare] or None,
        machine=this_machine(),
        seconds=outcome.seconds,
        on_copy=launch.on_copy and not in_place(),
        store_bypass=store_bypass,
        **vars(outcome),  # those that it has fields for, which the target's output is not
    )


def _text(word: str | Path) -> str:
    """JSON cannot hold bytes that are not UTF-8."""
    return os.fsencode(word).decode(errors="replace")
