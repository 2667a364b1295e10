"""`enclavelab predict`."""

import sys
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

from enclavelab.cli import options
from enclavelab.cli.declaring import Question, answers, option
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.progress import progress_display
from enclavelab.cli.sources import SourceFlags
from enclavelab.core.errors import BadInput, JobFailed

if TYPE_CHECKING:
    from enclavelab.jobs import Job, Progress
    from enclavelab.platforms import Settings
    from enclavelab.results.check import Check


@dataclass(frozen=True)
class PredictOutputs(Outputs):
    folded: str | None = option(
        "--folded FILE",
        "Write each call stack and the microseconds that it adds, for another flame graph viewer. "
        "'-' is standard output. It replaces only a file that it wrote.",
    )


@answers(Question.COST)
def predict(
    given: SourceFlags,
    flags: options.SettingFlags,
    outputs: PredictOutputs,
    max_slowdown: str | None = option(
        "--max-slowdown X",
        "Exit with status 3 if the estimate is above X, or the verdict is needs-changes or "
        "cannot-run.",
    ),
    rate: str | None = option(
        "--rate N",
        "Give a server's latency at this many operations a second, such as 50k. The default is the "
        "load's own rate if it held itself to one, and otherwise the recorded clients at the peak.",
    ),
    paging: str | None = option(
        "--paging NAMES", "Compare these paging policies, with commas between them, or 'all'."
    ),
    verbose: bool = options.VERBOSE,
) -> None:
    """Predict how much slower a program will be, and why.

    With --max-slowdown, a job is first tried as 'check' tries it. That runs it at least twice more,
    on throw-away copies of your files but with the real network. A verdict of unsure passes, and a
    line on standard error says so. Nothing is tried with --profile or ENCLAVELAB_IN_PLACE=1, for a
    job that fails on a copy, or for a runtime that 'check' has no rules for.
    """
    from enclavelab import predict as feature
    from enclavelab.predict.advice.goal import Goal
    from enclavelab.predict.latency import check_rate
    from enclavelab.predict.limit import check_limit, doubt, read_limit
    from enclavelab.predict.paging import read_policies
    from enclavelab.predict.verdict import settled
    from enclavelab.report.folded import write_folded
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of
    from enclavelab.report.views.next_step import Invocation

    limit = None if max_slowdown is None else read_limit(max_slowdown)
    per_second = Goal.parse(rate, None).rate
    source, settings, keywords = given.open(flags, outputs)
    if not isinstance(source, str):
        check_rate(per_second, source)
    keywords["rate"] = per_second
    keywords["paging"] = read_policies([] if paging is None else paging.split(","), settings)
    with progress_display() as progress:
        tried, untried = None, "'enclavelab check' does that."
        if limit and not isinstance(source, str):
            source, tried, untried = _trial(source, settings, given, progress)
        prediction = feature.predict(source, settings, progress=progress, **keywords)
    prediction = settled(prediction, tried) if tried else prediction
    if outputs.folded is not None:
        write_folded(prediction, outputs.folded)
    outputs.write(prediction)
    if not outputs.takes_stdout:
        again = [*chain(*given.typed()), *(["--", *given.job] if given.job else [])]
        profile = given.profile or given.output
        typed = Invocation(again, profile, _setting_flags(given, flags, source))
        show(view_of(prediction, asked=typed), verbose)
    if limit:
        check_limit(prediction, limit)
        if words := doubt(prediction, untried):
            print(words, file=sys.stderr)


def _trial(
    job: "Job", settings: "Settings", given: SourceFlags, progress: "Progress"
) -> tuple["Job", "Check | None", str]:
    """The job to record next, and its check or else why it has none.

    This comes first, since the recording may change the job's files.
    """
    from enclavelab.check import check
    from enclavelab.jobs.inputs import positions_kept, with_repeatable_input
    from enclavelab.processes.copies.copy import IN_PLACE, in_place
    from enclavelab.runtimes.registry import runtime_for, runtime_of_file

    manifest, variables = given.manifest, options.assignments("-D", given.define)
    if not (runtime_of_file(manifest) if manifest else runtime_for(settings)).trial_rules:
        return job, None, "There are no rules to try it by."
    if in_place():
        return job, None, f"With {IN_PLACE}=1 a trial would change your files."
    job = with_repeatable_input(job)
    try:
        with positions_kept():
            tried = check(job, settings, manifest=manifest, variables=variables, progress=progress)
    except (BadInput, JobFailed):  # The recording reports it, unless only the copy was at fault.
        return job, None, "It could not be tried on a copy: 'enclavelab check' says why."
    return job, tried, ""


def _setting_flags(
    given: SourceFlags, flags: options.SettingFlags, source: object
) -> list[tuple[str, str]]:
    """The options that give these settings again, leaving out those that are the default."""
    from enclavelab.jobs import Job
    from enclavelab.jobs.fields import as_text
    from enclavelab.jobs.settings import job_choices
    from enclavelab.platforms import DEFAULT_PLATFORM

    usual = {"platform": DEFAULT_PLATFORM, "cpu_speed": 1}
    usual |= {} if given.manifest else {"calling": "exit"}
    changed = {name: value for name, value in vars(flags).items() if value != usual.get(name)}
    inside = changed.pop("load_inside")
    typed = options.given_flags(**changed, manifest=given.manifest, define=given.define)
    typed += [("--set", "load_inside=true")] * inside
    if given.output and isinstance(source, Job):  # a profile does not hold the job's choices
        for name, value in job_choices(source, flags.chosen()).items():
            own = name in ("platform", "host", "runtime", "calling", "cores", "epc")
            typed += [(f"--{name}", str(value)) if own else ("--set", f"{name}={as_text(value)}")]
    return typed
