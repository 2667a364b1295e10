"""`enclavelab check`."""

from dataclasses import replace
from typing import Annotated

from enclavelab.cli import options, sources
from enclavelab.cli.declaring import Question, answers, option, without
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.progress import progress_display
from enclavelab.core.errors import BadInput, LimitExceeded


@answers(Question.RUN)
def check(
    *,
    job_flags: options.JobFlags,
    runtime: str | None = option(
        "--runtime NAME",
        "gramine (the default), occlum or vm. There are no rules for scone and sdk-port, so their "
        "verdict is at best unsure.",
    ),
    manifest: str | None = options.MANIFEST,
    define: list[str] | None = options.DEFINE,
    profile: str | None = option("--profile FILE", "Judge this profile, and run nothing."),
    no_confirm: bool = option("--no-confirm", "Leave out the run with gramine-direct."),
    fail_if_unsure: bool = option("--fail-if-unsure", "Exit with status 3 for unsure too."),
    flags: Annotated[options.SettingFlags, without("runtime", "calling", "cpu_speed")],
    outputs: Outputs,
    verbose: bool = options.VERBOSE,
) -> None:
    """Find out whether a program will run in an enclave, by trying it.

    It records the job, runs it again with each system call answered as the runtime would answer it,
    and confirms with gramine-direct if that is on PATH. The exit status is 3 if the verdict is
    needs-changes or cannot-run.

    Every run is on a throw-away copy of your files, but uses the real network. With
    ENCLAVELAB_IN_PLACE=1 the runs change your real files, so there is only the recording and one
    trial, and a failed trial is unsure.

    The trial counts as hung after 10 times the native time, and at least 10 seconds. For
    gramine-direct that is 50 times, and at least a minute.
    """
    from enclavelab.measure.checking import flow
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of
    from enclavelab.results.verdict import fails
    from enclavelab.runtimes.registry import runtime_named

    if define and manifest is None:
        raise BadInput("-D gives a manifest's variable a value.", "Add --manifest FILE.")
    source = sources.job_or_profile(job_flags, profile, None)
    named = runtime_named(runtime) if runtime else None
    priced_as = named.model if named and not named.runs_everything else None
    settings = sources.settings_for(source, replace(flags, runtime=priced_as).chosen())
    outputs.check(profile, what="profile")
    outputs.check(manifest, what="manifest")
    outputs.check_words(flags.platform, *job_flags.job or ())
    with progress_display() as progress:
        result = flow.check(
            source,
            settings,
            runtime,
            manifest=manifest,
            variables=options.assignments("-D", define),
            confirm=not no_confirm,
            progress=progress,
        )
    outputs.write(result)
    if not outputs.takes_stdout:
        show(view_of(result), verbose)
    if fails(result.verdict) or (fail_if_unsure and result.verdict == "unsure"):
        raise LimitExceeded(f"The verdict is {result.verdict}.")
