"""`enclavelab advise`."""

from typing import TYPE_CHECKING

from enclavelab.cli import options
from enclavelab.cli.declaring import Question, answers, option
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.progress import progress_display
from enclavelab.cli.sources import SourceFlags

if TYPE_CHECKING:
    from enclavelab.jobs import Job
    from enclavelab.report.views.short_advice import Given


@answers(Question.CHOICE)
def advise(
    given: SourceFlags,
    flags: options.SettingFlags,
    outputs: Outputs,
    rate: str | None = option(
        "--rate N",
        "Find what a server needs for this many operations a second, such as 50k. They are "
        "requests if the load counts no operations.",
    ),
    p99: str | None = option(
        "--p99 TIME", "Find what it needs to answer 99 requests in 100 in this time, such as 20ms."
    ),
    load_threads: int = option(
        "--load-threads N",
        "Choose the settings for a machine that also runs this many client threads. The capacity "
        "and the findings still take the clients to be elsewhere.",
        default=0,
    ),
    sensitive_bytes: str | None = option(
        "--sensitive-bytes SIZE",
        "Port or shim: the working set of the part that needs an enclave, such as 2M.",
    ),
    sensitive_share: str | None = option(
        "--sensitive-share SHARE", "That part's share of the native CPU time, such as 0.05 or 5%."
    ),
    ecall_rate: str | None = option(
        "--ecall-rate RATE", "Calls into that part for each second of the native run, such as 50k."
    ),
    ecall: list[str] | None = options.ECALL,
    verbose: bool = options.VERBOSE,
) -> None:
    """Choose SGX, TDX or SEV-SNP, the settings and the machines.

    Every technology is given the same cores, and those of your settings that apply to it. If your
    platform has no SGX, the rows for SGX use sapphire-rapids. Responders or EDMM that you give with
    --set, or turn on in a --manifest, stay as they are.

    If the job has a parameter whose name is or ends in 'threads' or 'workers', up to eight of its
    values are recorded. Only the run with the default value changes your real files.
    """
    from enclavelab.predict import advice as feature
    from enclavelab.predict.advice.goal import Goal
    from enclavelab.predict.advice.porting import Sensitive
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of

    sensitive = Sensitive.parse(sensitive_bytes, sensitive_share, ecall_rate)
    goal = Goal.parse(rate, p99)
    source, settings, keywords = given.open(flags, outputs)
    with progress_display() as progress:
        advice = feature.advise(
            source,
            settings,
            rate=goal.rate,
            p99_seconds=goal.p99_seconds,
            load_threads=load_threads,
            sensitive=sensitive,
            ecalls=ecall or (),
            progress=progress,
            **keywords,
        )
    outputs.write(advice)
    if not outputs.takes_stdout:
        again = _for_configure(given, flags, source)
        show(view_of(advice, profile=given.profile or given.output, given=again), verbose)


def _for_configure(given: SourceFlags, flags: options.SettingFlags, source: "Job | str") -> "Given":
    from enclavelab.jobs.settings import job_choices, job_keys
    from enclavelab.report.views.short_advice import Given

    profile = given.profile or given.output
    if not isinstance(source, str) and (job_choices(source, flags.chosen()) or job_keys(source)):
        profile = None  # it does not hold what the job's parameters stand for
    words = [word for pair in given.typed() for word in pair]
    words += ["--", *given.job] if given.job else []
    names = ("platform", "host", "cores", "smt", "epc", "mount", "set_")
    typed = options.given_flags(**{name: vars(flags)[name] for name in names})
    return Given(["--profile", profile] if profile else words, typed, given.manifest)
