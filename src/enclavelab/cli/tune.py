"""`enclavelab tune`."""

import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from enclavelab.cli import options
from enclavelab.cli.declaring import Question, answers, option
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.progress import progress_display
from enclavelab.cli.stopping import interrupt_on_sigterm
from enclavelab.core.errors import BadInput, LimitExceeded


@dataclass(frozen=True)
class SearchFlags:
    """Keywords of the function `tune`."""

    HEADING = "The search"

    strategy: str | None = option(
        "--strategy NAME",
        "How to choose each trial: bayes (the default), tpe, random, seqsa, spisa, mir or prsa.",
    )
    budget: str | None = option(
        "--budget N|TIME",
        "How long to search: a number of trials (default 100), or a time such as 30m.",
    )
    maximize: str | None = option(
        "--maximize METRIC", "The metric to raise. Default for a server: throughput."
    )
    minimize: str | None = option(
        "--minimize METRIC",
        "The metric to lower, such as p99. Default for a job with no load: seconds.",
    )
    limits: list[str] | None = option(
        "--limit 'METRIC<VALUE'",
        "A bound that the winner must keep, such as 'p99 < 5ms'. Repeatable.",
    )
    spaces: list[str] | None = option(
        "--space NAME",
        "Add a ready space's parameters, in place of the job's own choice of space. Repeatable.",
    )
    allow_insecure: bool = option(
        "--allow-insecure", "Also try insecure values, such as exitless calls."
    )
    prior: str | None = option(
        "--prior predicted", "Record the job, and give bayes its predictions as a first guess."
    )
    runs: int | None = option("--runs N", "Measured runs in each trial (default 1).", min=1)
    rounds: int | None = option("--rounds N", "Fresh runs of the winner and the start (default 9).")
    seed: int | None = option(
        "--seed N",
        "The seed of the search, and of the interval around the gain (default 0).",
        min=0,
    )
    fresh: bool = option("--fresh", "Begin a new study instead of resuming. The old one is kept.")
    cluster: str | None = options.CLUSTER
    tls: Path | None = options.TLS
    load_parameter: str | None = option(
        "--load-parameter NAME",
        "The parameter that sets the load's connections, where its command does not show "
        "them. Write it in that command, such as {clients}.",
    )


@answers(Question.LOAD, rank=2)
def tune(
    *,
    given: options.JobFlags,
    search: SearchFlags,
    list_: bool = option("--list", "Show the ready spaces."),
    on: list[str] | None = option("--on BACKEND", "What runs the job. Default: emulator."),
    study: str | None = option(
        "--study FILE|URL",
        "The SQLite file, or the database's URL, that keeps the trials. Default: JOB.study.db.",
    ),
    output: str | None = option(
        "--output -o PATH",
        "The folder for the best configuration (default JOB.tuned), or --import's file.",
    ),
    no_load_curve: bool = option(
        "--no-load-curve",
        "Do not measure the start and the winner at up to six numbers of connections.",
    ),
    paper: bool = option(
        "--paper",
        "Test the SGXTuner paper's claims. With a job, compare the strategy with the paper's "
        "four instead: ten searches, each with the whole budget.",
    ),
    quick: bool = option("--quick", "With --paper and no job: fewer and shorter trials."),
    import_: str | None = option(
        "--import conf.xml",
        "Convert an SGXTuner file to a job file, and run nothing. Its comments say what was "
        "left out. Fill in each CHANGE-ME and read the commands before you tune it.",
    ),
    timeout: str | None = option(
        "--timeout DURATION",
        "Give up on a run after this long. Default: 10 times as long as the start took, and "
        "at least 10s. The start itself may take an hour, or its load 10 minutes.",
    ),
    flags: options.RunSettingFlags,
    backend_flags: options.BackendFlags,
    outputs: Outputs,
    verbose: bool = options.VERBOSE,
) -> None:
    """Search for the best settings, and measure what they gain.

    It measures the winner again beside the job's defaults, and writes the configuration to use. The
    same command resumes a study that was stopped. If no configuration keeps the limits, it writes
    none and exits with 3.
    """
    job = given.job
    if list_ or import_ is not None:
        if job or given.image or outputs.given or paper or quick or (list_ and import_):
            flag = "--list" if list_ else "--import"
            raise BadInput(f"{flag} tunes nothing.", "Give it without a job or other options.")
        _list() if import_ is None else _import(import_, output)
        return

    if paper and not (job or given.image):
        others = {"on": on, "study": study, "output": output, "no_load_curve": no_load_curve}
        others |= vars(given) | vars(search) | vars(backend_flags)
        _replay_paper(search, flags, outputs, quick, [name for name, v in others.items() if v])
        return
    if quick:
        raise BadInput("--quick is for --paper with no job.", "To shorten a search, use --budget.")

    if job and job[0].lower().endswith(".xml"):
        raise BadInput(
            f"{job[0]} is not a job file.", f"If it is SGXTuner's, convert it: --import {job[0]}"
        )

    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of
    from enclavelab.research.contest import compare_strategies
    from enclavelab.tuning import tuning

    if on and len(on) > 1:
        raise BadInput("A study runs on one backend.", "Give --on once.")
    target = given.read()
    job_file = job[0] if job and target.source else None
    stem = os.path.splitext(job_file)[0] if job_file else target.name
    study = study or f"{stem}.study.db"
    outputs.check(job_file, study, backend_flags.manifest)
    outputs.check_words(flags.platform, *job or ())

    interrupt_on_sigterm()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with progress_display() as progress:
        result = (compare_strategies if paper else tuning.tune)(
            target,
            flags.chosen(),
            on=on[0] if on else "emulator",
            study=study,
            load_curve=not no_load_curve,
            output=output or f"{stem}.tuned",
            progress=progress,
            notify=lambda note: print(note, file=sys.stderr),
            **options.given_keywords(search),
            **backend_flags.keywords(),
        )
    outputs.write(result)
    if not outputs.takes_stdout:
        view = view_of(result, fresh=search.fresh) if result.kind == "study" else view_of(result)
        show(view, verbose)
    if result.interrupted:
        raise KeyboardInterrupt
    if result.kind == "study" and result.beyond_limits:
        raise LimitExceeded("No configuration kept within the limits.")


def _replay_paper(
    search: SearchFlags,
    flags: options.SettingFlags,
    outputs: Outputs,
    quick: bool,
    given: list[str],
) -> None:
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of
    from enclavelab.research.tuner_paper.experiment import replay_paper

    if unused := [name for name in given if name not in ("budget", "seed", "fresh")]:
        flag = {"limits": "limit", "spaces": "space"}.get(unused[0], unused[0].replace("_", "-"))
        raise BadInput(
            f"With no job, --paper searches over replays, and has no use for --{flag}.",
            "Leave it out, or give a job.",
        )
    outputs.check()
    outputs.check_words(flags.platform)
    interrupt_on_sigterm()
    with progress_display() as progress:
        result = replay_paper(
            flags.chosen(),
            quick=quick,
            budget=search.budget,
            seed=search.seed or 0,
            progress=progress,
        )
    outputs.write(result)
    if not outputs.takes_stdout:
        show(view_of(result))


def _list() -> None:
    from enclavelab.jobs.spaces import ready_spaces
    from enclavelab.report.notes import Note, Notes
    from enclavelab.report.terminal import show

    spaces = ready_spaces()
    indent = max(map(len, spaces)) + 2
    for name, each in spaces.items():
        text = f"{each.description}. Parameters: {', '.join(each.parameters)}."
        show([Notes("", [Note(name, text)], indent=indent)])


def _import(source: str, output: str | None) -> None:
    from enclavelab.core.files import write_text
    from enclavelab.report.notes import Note, Notes, noted
    from enclavelab.report.terminal import show
    from enclavelab.research.sgxtuner import import_sgxtuner

    imported = import_sgxtuner(Path(source))
    path = Path(output or "job.toml")
    if path.is_file():
        raise BadInput(f"{path} exists already.", "Name another file with -o.")
    write_text(path, imported.text)
    show([Notes("", [Note("Wrote", str(path)), *noted("Note", imported.notes)])])
