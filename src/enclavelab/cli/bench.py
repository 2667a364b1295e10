"""`enclavelab bench`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from enclavelab.cli import options
from enclavelab.cli.declaring import Question, answers, argument, option, without
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.progress import progress_display
from enclavelab.cli.stopping import interrupt_on_sigterm
from enclavelab.core.errors import BadInput


@dataclass(frozen=True)
class BenchOutputs(Outputs):
    csv: str | None = option("--csv FILE", "Write a row for each run; '-' is standard output.")
    analysis_csv: str | None = option(
        "--analysis-csv FILE", "Write a row for each figure of the analysis."
    )


@dataclass(frozen=True)
class SuiteFlags:
    """Keywords of the function `bench`."""

    HEADING = "What to run"

    quick: bool = option(
        "--quick",
        "Check that things run: little work and one run, at size high of a 16 MiB EPC. Do not "
        "quote its figures.",
    )
    paper: str | None = option(
        "--paper NAME",
        "Run a paper's experiments and show its figures beside ours: sgxgauge, "
        "port-or-shim, enclave-parallelism or sse. Naming workloads narrows it, and --size, "
        "--form, --platform and --on replace its choices.",
    )
    sizes: list[str] | None = option(
        "--size SIZE",
        "low, medium or high: two thirds, all, or four thirds of the EPC. Default: those "
        "three. paper-low, paper-medium and paper-high are the paper's own inputs. "
        "Repeatable.",
    )
    ported: bool = option("--ported", "Put only the sensitive part inside, behind ECALLs.")
    forms: list[str] | None = option(
        "--form FORM",
        "What is inside the enclave: the whole program (whole, the default), or only its "
        "sensitive part (ported, or switchless with such calls). Repeatable.",
    )
    program: str | None = option(
        "--program WHICH",
        "original runs the published programs, and skips what has none installed. rewrite "
        "runs ours, which are the same on every machine. Default: the original where it is "
        "installed, unless a form is ported or --paper replays it.",
    )
    on: list[str] | None = options.ON
    runs: int | None = options.RUNS
    warmup: int | None = options.WARMUP
    seed: int = option(
        "--seed N", "The seed of the input, and of the order of the runs.", default=0, min=0
    )


@answers(Question.RESEARCH)
def bench(
    *,
    names: list[str] | None = argument(
        "[WORKLOAD]...", "Names, groups or globs; or job files, or folders of them. Default: all."
    ),
    list_: bool = option("--list", "Show the workloads and what each stresses."),
    dry_run: bool = option(
        "--dry-run", "Show the plan and its expected time at native speed, and run nothing."
    ),
    suite: SuiteFlags,
    platform: str | None = option(
        "--platform NAME", "A platform's name or file. Default: coffee-lake, or the paper's."
    ),
    flags: options.RunSettingFlags,
    backend_flags: Annotated[options.BackendFlags, without("manifest", "define", "key")],
    fresh: bool = option("--fresh", "Start over, instead of resuming an interrupted command."),
    details: bool = option("--details", "Show each workload's own figures too."),
    outputs: BenchOutputs,
    cluster: str | None = options.CLUSTER,
    tls: Path | None = options.TLS,
    verbose: bool = options.VERBOSE,
) -> None:
    """Run the standard workloads, or your own jobs, on any backend.

    A workload that lacks its server, form or size is skipped by name. If a run fails or gives a
    wrong answer, the rest go on and the exit status is 1. If nothing is left to run, it is 2. A
    case that needs more memory or disk than is free is refused before anything starts. Write a
    folder that has a group's name as ./NAME.

    After an interruption the same command goes on where it stopped, unless a file that it reads has
    changed. Scratch files go under TMPDIR, and are removed after each workload.
    """
    from enclavelab.report.csv import write_csv, write_records
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of
    from enclavelab.report.views.analysis import RECORD_COLUMNS, analysis_records
    from enclavelab.report.views.suite_plan import listing, plan_blocks
    from enclavelab.research.suite.papers import find_paper
    from enclavelab.research.suite.running import planned, run_plan
    from enclavelab.research.suite.selection import select
    from enclavelab.results import Measurement
    from enclavelab.tuning.cluster.connecting import open_nodes

    idle = "--list" if list_ else "--dry-run" if dry_run else None
    if idle and outputs.given:
        given = " and ".join(outputs.given)
        raise BadInput(f"{idle} measures nothing to write.", f"Leave out {given}.")
    outputs.check(*names or (), what="job file")
    outputs.check_words(platform)
    if list_:
        chosen = find_paper(suite.paper).choices(names or (), (), ()) if suite.paper else []
        show(listing([each.workload for each in chosen] or select(names or ())))
        return

    def save(result: Measurement) -> None:
        progress(None)
        outputs.write(result)
        if outputs.csv is not None:
            write_csv(result, outputs.csv)
        if outputs.analysis_csv is not None:
            write_records(analysis_records(result), outputs.analysis_csv, RECORD_COLUMNS)

    interrupt_on_sigterm()
    deferred = cluster is not None and not dry_run
    keywords = options.given_keywords(suite)
    keywords.update(launch=backend_flags.launch(), ssbd=backend_flags.ssbd)
    with planned(names or (), flags.chosen(), deferred, **keywords) as plan:
        if dry_run:
            show(plan_blocks(plan))
            return
        with open_nodes(cluster, tls) as nodes, progress_display() as progress:
            result = run_plan(plan, fresh=fresh, progress=progress, save=save, nodes=nodes)
    if not outputs.takes_stdout:
        show(view_of(result, details=details), verbose)
    if result.interrupted:
        raise KeyboardInterrupt
    result.raise_if_failed()
