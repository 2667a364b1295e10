"""`enclavelab simulate`."""

from dataclasses import dataclass

from enclavelab.cli import options
from enclavelab.cli.declaring import Question, answers, option
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.progress import progress_display
from enclavelab.core.errors import BadInput


@dataclass(frozen=True)
class CaseFlags:
    """What --paper chooses for itself."""

    workload: str | None = option(
        "--workload NAME", "The paper's workload to run: server (the default) or database."
    )
    profile: str | None = option("--profile FILE", "A recorded program as the workload.")
    boundary: str | None = option(
        "--boundary NAME",
        "Which calls leave: sgx (all; the default) or sev (those that reach a device).",
    )
    design: list[str] | None = option(
        "--design NAME",
        "bl, ex-b, ex-l, sse-software (or sse-software-1-1, -3-1, -7-1), sse-oncpu, "
        "sse-oncpu-nhp or sse-offcpu. Repeatable. Default: all.",
    )
    workers: list[str] | None = option(
        "--workers 4,8,16",
        "The numbers of workers, with at most one for each core. Default: from 4, doubling up "
        "to the cores.",
    )
    sweep: list[str] | None = option(
        "--sweep NAME=1,2,4",
        "Vary a setting of the chip or workload. Several sweeps give every combination.",
    )
    platform: str | None = option(
        "--platform NAME",
        "Price each exit of ex-b as predict does on this platform, with the refill of the "
        "TLB. Nothing else is taken from the platform.",
    )
    trace: str | None = option(
        "--trace FILE",
        "Write a timeline that Perfetto opens. It takes up to 10 cases, and each stops at "
        "200,000 slices.",
    )


@answers(Question.RESEARCH, rank=2)
def simulate(
    *,
    cases: CaseFlags,
    chip: str | None = option("--chip FILE", "A TOML file of what differs from the paper's chip."),
    cores: int | None = option("--cores N", "The chip's cores (default 64)."),
    set_: list[str] | None = option(
        "--set NAME=VALUE", "Override a setting of the chip or workload, such as l2.ways=16."
    ),
    paper: bool = option("--paper", "Run the SSE paper's evaluation, beside its own figures."),
    seed: int = option("--seed N", "The same seed gives the same bytes.", default=0, min=0),
    outputs: Outputs,
) -> None:
    """Simulate a many-core chip with Security Service Engines.

    It runs every combination of the designs, workers and sweeps, up to 2,000. A sweep overrides
    --set, which overrides --chip. Sizes are binary. sse-software-N-1 gives up one core for every N
    workers, so a full chip has fewer workers, and the screen marks those figures with *.
    """
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of
    from enclavelab.research import chip as simulation

    if paper and (chosen := options.given_flags(**vars(cases))):
        raise BadInput(
            f"--paper chooses its own cases, so it cannot go with {chosen[0][0]}.",
            "Leave out one of the two.",
        )
    outputs.check(cases.profile, chip, cases.trace)
    outputs.check_words(cases.platform)
    keywords = options.given_keywords(cases)
    if not paper:
        keywords["designs"] = options.listed(keywords.pop("design", None))
        keywords |= {"workers": options.listed(cases.workers), "sweep": options.swept(cases.sweep)}
    run = simulation.simulate_paper if paper else simulation.simulate
    with progress_display() as progress:
        result = run(
            chip=chip, cores=cores, overrides=set_ or (), seed=seed, progress=progress, **keywords
        )
    outputs.write(result)
    if not outputs.takes_stdout:
        show(view_of(result, trace=cases.trace))
