"""`enclavelab predict`."""

from itertools import chain

from enclavelab.cli import options
from enclavelab.cli.declaring import option
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.progress import progress_display
from enclavelab.cli.sources import SourceFlags


def predict(
    given: SourceFlags,
    flags: options.SettingFlags,
    outputs: Outputs,
    max_slowdown: str | None = option(
        "--max-slowdown X", "Exit with status 3 if the estimate is above X."
    ),
) -> None:
    """Predict how much slower a program will be in an enclave, and why."""
    from enclavelab import predict as feature
    from enclavelab.predict.limit import check_limit, read_limit
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of
    from enclavelab.report.views.next_step import Invocation

    limit = None if max_slowdown is None else read_limit(max_slowdown)
    source, settings, keywords = given.open(flags, outputs)
    with progress_display() as progress:
        prediction = feature.predict(source, settings, progress=progress, **keywords)
    outputs.write(prediction)
    if not outputs.takes_stdout:
        again = [*chain(*given.typed()), "--", *given.job] if given.job else []
        profile = given.profile or given.output
        typed = Invocation(again, profile, _setting_flags(given, flags, source))
        show(view_of(prediction, asked=typed))
    if limit:
        check_limit(prediction, limit)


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
    typed = options.given_flags(**changed, manifest=given.manifest, define=given.define)
    if given.output and isinstance(source, Job):  # a profile does not hold the job's choices
        for name, value in job_choices(source, flags.chosen()).items():
            own = name in ("platform", "runtime", "calling", "cores", "epc")
            typed += [(f"--{name}", str(value)) if own else ("--set", f"{name}={as_text(value)}")]
    return typed
