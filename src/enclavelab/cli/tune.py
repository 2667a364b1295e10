"""`enclavelab tune`."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from enclavelab.cli import options
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.stopping import interrupt_on_sigterm
from enclavelab.core.errors import BadInput, LimitExceeded


def tune(
    job: options.JobArguments = None,
    strategy: Annotated[
        str | None,
        Option(
            "--strategy",
            metavar="NAME",
            help="bayes (the default), tpe, random, seqsa, spisa, mir or prsa.",
        ),
    ] = None,
    budget: Annotated[
        str | None,
        Option("--budget", metavar="N|TIME", help="Trials, such as 100, or a time, such as 30m."),
    ] = None,
    maximize: Annotated[
        str | None, Option("--maximize", metavar="METRIC", help="Such as throughput.")
    ] = None,
    minimize: Annotated[
        str | None, Option("--minimize", metavar="METRIC", help="Such as seconds or p99.")
    ] = None,
    limit: Annotated[
        list[str] | None,
        Option("--limit", metavar="'METRIC<VALUE'", help="Such as 'p99 < 5ms'. Repeatable."),
    ] = None,
    space: Annotated[
        list[str] | None,
        Option("--space", metavar="NAME", help="Add a ready space's parameters. Repeatable."),
    ] = None,
    allow_insecure: Annotated[
        bool,
        Option("--allow-insecure", help="Also try insecure values, such as exitless calls."),
    ] = False,
    list_: Annotated[bool, Option("--list", help="Show the ready spaces.")] = False,
    prior: Annotated[
        str | None,
        Option("--prior", metavar="predicted", help="Take a prediction as the first guess."),
    ] = None,
    on: Annotated[
        list[str] | None,
        Option("--on", metavar="BACKEND", help="What runs the job. Default: emulator."),
    ] = None,
    runs: Annotated[
        int | None, Option("--runs", metavar="N", min=1, help="Measured runs in each trial.")
    ] = None,
    rounds: Annotated[
        int | None,
        Option("--rounds", metavar="N", help="Fresh runs of the winner and the start (default 9)."),
    ] = None,
    pin: options.PinOption = None,
    seed: Annotated[
        int | None, Option("--seed", metavar="N", min=0, help="For the search and the bootstrap.")
    ] = None,
    study: Annotated[
        str | None,
        Option("--study", metavar="FILE|URL", help="Where trials are kept. Default: JOB.study.db."),
    ] = None,
    fresh: Annotated[
        bool, Option("--fresh", help="Begin a new study instead of resuming. The old one is kept.")
    ] = False,
    cluster: options.ClusterOption = None,
    tls: options.TlsOption = None,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="The folder for the best configuration (default JOB.tuned), or --import's file.",
        ),
    ] = None,
    no_load_curve: Annotated[
        bool, Option("--no-load-curve", help="Skip throughput against latency for rising load.")
    ] = False,
    load_parameter: Annotated[
        str | None,
        Option("--load-parameter", metavar="NAME", help="The parameter that raises the load."),
    ] = None,
    paper: Annotated[
        bool,
        Option("--paper", help="Compare the strategy with SGXTuner's four, from two starts."),
    ] = False,
    import_: Annotated[
        str | None,
        Option("--import", metavar="conf.xml", help="Convert an SGXTuner file to a job file."),
    ] = None,
    load: options.LoadOption = None,
    port: options.PortOption = None,
    prepare: options.PrepareOption = None,
    timeout: Annotated[
        str | None,
        Option(
            "--timeout",
            metavar="DURATION",
            help="Give up on a run (default: 10 times as long as the start took, at least 10s).",
        ),
    ] = None,
    metric: options.MetricOption = None,
    platform: options.OptionalPlatformOption = None,
    runtime: options.RuntimeOption = None,
    calling: options.OptionalCallingOption = None,
    cores: options.CoresOption = None,
    epc: options.EpcOption = None,
    mount: options.MountOption = None,
    set_: options.SetOption = None,
    ssbd: options.EmulatedSsbdOption = False,
    manifest: options.ManifestOption = None,
    define: options.DefineOption = None,
    key: options.KeyOption = None,
    json: options.JsonOption = None,
    html: options.HtmlOption = None,
) -> None:
    """Search for the best settings, and measure what they gain."""
    if list_ or import_ is not None:
        _check_alone("--list" if list_ else "--import", job, json, html, paper, list_ and import_)
        _list() if import_ is None else _import(import_, output)
        return

    if job and job[0].lower().endswith(".xml"):
        raise BadInput(
            f"{job[0]} is not a job file.", f"If it is SGXTuner's, convert it: --import {job[0]}"
        )

    from enclavelab.cli.progress import progress_display
    from enclavelab.jobs import Launch
    from enclavelab.platforms import SettingOptions
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.contest import contest_screen
    from enclavelab.report.terminal.study import study_screen
    from enclavelab.research.contest import compare_strategies
    from enclavelab.tuning import tuning
    from enclavelab.tuning.outcome.reruns import DEFAULT_ROUNDS

    if on and len(on) > 1:
        raise BadInput("A study runs on one backend.", "Give --on once.")
    target = options.job_from_arguments(job, load, port, prepare, timeout, metric)
    job_file = job[0] if job and target.source else None
    stem = os.path.splitext(job_file)[0] if job_file else target.name
    study = study or f"{stem}.study.db"
    outputs = Outputs(json, html)
    outputs.check(job_file, study, manifest)
    outputs.check_words(platform, *job or ())
    target_cpus, load_cpus = options.pinned(pin)

    interrupt_on_sigterm()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with progress_display() as progress:
        result = (compare_strategies if paper else tuning.tune)(
            target,
            SettingOptions(platform, runtime, calling, cores, epc, mount or (), set_ or ()),
            on=on[0] if on else "emulator",
            strategy=strategy,
            budget=budget,
            maximize=maximize,
            minimize=minimize,
            limits=limit or (),
            spaces=space or (),
            runs=runs,
            seed=seed,
            allow_insecure=allow_insecure or None,
            prior=prior,
            study=study,
            fresh=fresh,
            cluster=cluster,
            tls=tls,
            rounds=DEFAULT_ROUNDS if rounds is None else rounds,
            load_curve=not no_load_curve,
            load_parameter=load_parameter,
            output=output or f"{stem}.tuned",
            launch=Launch(target_cpus=target_cpus, load_cpus=load_cpus, output="capture"),
            ssbd=ssbd,
            manifest=manifest,
            configuration=options.assignments("--key", key),
            defines=options.assignments("-D", define),
            progress=progress,
            notify=lambda note: print(note, file=sys.stderr),
        )
    outputs.write(result)
    if not outputs.takes_stdout:
        show(study_screen(result, fresh) if result.kind == "study" else contest_screen(result))
    if result.interrupted:
        raise KeyboardInterrupt
    if result.kind == "study" and result.beyond_limits:
        raise LimitExceeded("No configuration kept within the limits.")


def _check_alone(flag: str, *others: object) -> None:
    if any(others):
        raise BadInput(f"{flag} tunes nothing.", "Give it without a job or other options.")


def _list() -> None:
    from enclavelab.jobs.spaces import ready_spaces
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.text import labelled

    spaces = ready_spaces()
    indent = max(map(len, spaces)) + 2
    for name, each in spaces.items():
        text = f"{each.description}. Parameters: {', '.join(each.parameters)}."
        show(labelled(name, text, indent=indent))


def _import(source: str, output: str | None) -> None:
    from enclavelab.core.files import write_text
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.text import labelled
    from enclavelab.research.sgxtuner import import_sgxtuner

    imported = import_sgxtuner(Path(source))
    path = Path(output or "job.toml")
    if path.is_file():
        raise BadInput(f"{path} exists already.", "Name another file with -o.")
    write_text(path, imported.text)
    notes = [line for note in imported.notes for line in labelled("Note", note)]
    show([*labelled("Wrote", str(path)), *notes])
