"""`enclavelab bench`."""

from typing import Annotated

from typer import Argument, Option

from enclavelab.cli import options
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.stopping import interrupt_on_sigterm
from enclavelab.core.errors import BadInput


def bench(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[WORKLOAD]...",
            help="Names, groups or globs; or job files, or folders of them. Default: all.",
        ),
    ] = None,
    list_: Annotated[
        bool, Option("--list", help="Show the workloads and what each stresses.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the plan and its expected time, and run nothing.")
    ] = False,
    quick: Annotated[
        bool, Option("--quick", help="A small version: little work, one run, a small EPC.")
    ] = False,
    paper: Annotated[
        str | None,
        Option(
            "--paper",
            metavar="NAME",
            help="Run a paper's experiments and show its figures beside ours: sgxgauge, "
            "port-or-shim, enclave-parallelism or sse.",
        ),
    ] = None,
    size: Annotated[
        list[str] | None,
        Option(
            "--size",
            metavar="SIZE",
            help="low, medium or high: below, at or above the EPC. paper-low and so on are the "
            "paper's own. Repeatable.",
        ),
    ] = None,
    ported: Annotated[
        bool, Option("--ported", help="Put only the sensitive part inside, behind ECALLs.")
    ] = False,
    form: Annotated[
        list[str] | None,
        Option("--form", metavar="FORM", help="whole, ported or switchless. Repeatable."),
    ] = None,
    on: options.OnOption = None,
    runs: options.RunsOption = None,
    warmup: options.WarmupOption = None,
    pin: options.PinOption = None,
    seed: Annotated[
        int, Option("--seed", metavar="N", min=0, help="For the input and the order of the runs.")
    ] = 0,
    platform: Annotated[
        str | None,
        Option(
            "--platform",
            metavar="NAME",
            help="A platform's name or file. Default: coffee-lake, or the paper's.",
        ),
    ] = None,
    runtime: options.RuntimeOption = None,
    calling: options.OptionalCallingOption = None,
    cores: options.CoresOption = None,
    epc: options.EpcOption = None,
    mount: options.MountOption = None,
    set_: options.SetOption = None,
    ssbd: options.EmulatedSsbdOption = False,
    fresh: Annotated[
        bool, Option("--fresh", help="Start over, instead of resuming an interrupted command.")
    ] = False,
    details: Annotated[
        bool, Option("--details", help="Show each workload's own figures too.")
    ] = False,
    json: options.JsonOption = None,
    csv: Annotated[
        str | None,
        Option("--csv", metavar="FILE", help="Write a row for each run; '-' is standard output."),
    ] = None,
    analysis_csv: Annotated[
        str | None,
        Option(
            "--analysis-csv", metavar="FILE", help="Write a row for each figure of the analysis."
        ),
    ] = None,
    cluster: options.ClusterOption = None,
    tls: options.TlsOption = None,
    html: options.HtmlOption = None,
) -> None:
    """Run the standard workloads, or your own jobs, on any backend."""
    from enclavelab.cli.progress import progress_display
    from enclavelab.jobs import Launch
    from enclavelab.measure.repeats import DEFAULT_BACKENDS
    from enclavelab.platforms import SettingOptions
    from enclavelab.report.csv import write_analysis_csv, write_csv
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.bench import bench_screen
    from enclavelab.report.terminal.bench_plan import list_screen, plan_screen
    from enclavelab.research.suite import planned, run_plan, select
    from enclavelab.research.suite.papers import find_paper
    from enclavelab.results import Measurement
    from enclavelab.tuning.cluster.connecting import open_nodes

    outputs = Outputs(json, html, csv=csv, analysis_csv=analysis_csv)
    idle = "--list" if list_ else "--dry-run" if dry_run else None
    if idle and outputs.given:
        flags = " and ".join(outputs.given)
        raise BadInput(f"{idle} measures nothing to write.", f"Leave out {flags}.")
    outputs.check(*names or (), what="job file")
    outputs.check_words(platform)
    if list_:
        chosen = find_paper(paper).choices(names or (), (), ()) if paper else []
        show(list_screen([each.workload for each in chosen] or select(names or ())))
        return

    def save(result: Measurement) -> None:
        progress(None)
        outputs.write(result)
        if csv is not None:
            write_csv(result, csv)
        if analysis_csv is not None:
            write_analysis_csv(result, analysis_csv)

    target_cpus, load_cpus = options.pinned(pin)
    interrupt_on_sigterm()
    with planned(
        names or (),
        SettingOptions(platform, runtime, calling, cores, epc, mount or (), set_ or ()),
        on=on or DEFAULT_BACKENDS,
        sizes=size or (),
        forms=form or (),
        ported=ported,
        runs=runs,
        warmup=warmup,
        quick=quick,
        seed=seed,
        launch=Launch(target_cpus=target_cpus, load_cpus=load_cpus, output="capture"),
        ssbd=ssbd,
        paper=paper,
        deferred=cluster is not None and not dry_run,
    ) as plan:
        if dry_run:
            show(plan_screen(plan))
            return
        with open_nodes(cluster, tls) as nodes, progress_display() as progress:
            result = run_plan(plan, fresh=fresh, progress=progress, save=save, nodes=nodes)
    if not outputs.takes_stdout:
        show(bench_screen(result, details))
    if result.interrupted:
        raise KeyboardInterrupt
    result.raise_if_failed()
