"""`enclavelab bench`."""

import os
import signal
from typing import Annotated

from typer import Argument, Option

from enclavelab.cli import options, sources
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
    platform: options.PlatformOption = "coffee-lake",
    runtime: options.RuntimeOption = None,
    calling: options.OptionalCallingOption = None,
    cores: options.CoresOption = None,
    epc: options.EpcOption = None,
    mount: options.MountOption = None,
    set_: options.SetOption = None,
    ssbd: Annotated[
        bool, Option("--ssbd", help="Really disable store bypass on the emulator.")
    ] = False,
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
) -> None:
    """Run the standard workloads, or your own jobs, on any backend."""
    from enclavelab.bench import planned, run_plan, select
    from enclavelab.cli.progress import progress_display
    from enclavelab.jobs import Launch
    from enclavelab.measuring.repeats import DEFAULT_BACKENDS
    from enclavelab.platforms import SettingOptions
    from enclavelab.report.csv import write_csv
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.bench import bench_screen
    from enclavelab.report.terminal.bench_plan import list_screen, plan_screen
    from enclavelab.results import write_result

    _check_outputs(json, csv, names or [], "--list" if list_ else "--dry-run" if dry_run else None)
    if list_:
        show(list_screen(select(names or ())))
        return
    target_cpus, load_cpus = options.pinned(pin)
    # A service manager or `timeout` stops it as Ctrl-C does, keeping what is finished.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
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
    ) as plan:
        if dry_run:
            show(plan_screen(plan))
            return
        with progress_display() as progress:
            result = run_plan(plan, fresh=fresh, progress=progress)
    if json is not None:
        write_result(result, json)
    if csv is not None:
        write_csv(result, csv)
    if "-" not in (json, csv):
        show(bench_screen(result, details))
    if result.interrupted:
        raise KeyboardInterrupt
    result.raise_if_failed()


def _check_outputs(json: str | None, csv: str | None, names: list[str], idle: str | None) -> None:
    from enclavelab.core.files import check_writable

    if idle and (json or csv):
        raise BadInput(f"{idle} measures nothing to write.", "Leave out --json and --csv.")
    if json and csv and os.path.realpath(json) == os.path.realpath(csv):
        raise BadInput(f"--json and --csv both write to {csv}.", "Give each a file of its own.")
    sources.check_json(json, *names, what="job file")
    if csv is not None and csv != "-":
        if os.path.realpath(csv) in map(os.path.realpath, names):
            raise BadInput(f"--csv would overwrite the job file {csv}.", "Name another file.")
        check_writable(csv)
