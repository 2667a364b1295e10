"""`enclavelab simulate`."""

from typing import Annotated

from typer import Option

from enclavelab.cli import options, sources
from enclavelab.cli.outputs import Outputs
from enclavelab.core.errors import BadInput


def simulate(
    workload: Annotated[
        str | None, Option("--workload", metavar="NAME", help="server (the default) or database.")
    ] = None,
    profile: Annotated[
        str | None, Option("--profile", metavar="FILE", help="A recorded program as the workload.")
    ] = None,
    boundary: Annotated[
        str | None,
        Option(
            "--boundary",
            metavar="NAME",
            help="Which calls leave: sgx (all; the default) or sev (those that reach a device).",
        ),
    ] = None,
    design: Annotated[
        list[str] | None,
        Option(
            "--design",
            metavar="NAME",
            help="bl, ex-b, ex-l, sse-software (or sse-software-1-1, -3-1, -7-1), sse-oncpu, "
            "sse-oncpu-nhp or sse-offcpu. Repeatable. Default: all.",
        ),
    ] = None,
    workers: Annotated[
        list[str] | None,
        Option("--workers", metavar="4,8,16", help="Default: from 4, doubling up to the cores."),
    ] = None,
    chip: Annotated[
        str | None,
        Option("--chip", metavar="FILE", help="A TOML file of what differs from the paper's chip."),
    ] = None,
    cores: Annotated[
        int | None, Option("--cores", metavar="N", help="The chip's cores (default 64).")
    ] = None,
    set_: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Override a setting of the chip or workload."),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        Option("--sweep", metavar="NAME=1,2,4", help="Vary a setting of the chip or workload."),
    ] = None,
    platform: Annotated[
        str | None,
        Option(
            "--platform",
            metavar="NAME",
            help="Take the cost of a transition from this platform, not from the chip.",
        ),
    ] = None,
    paper: Annotated[
        bool, Option("--paper", help="Run the SSE paper's evaluation, beside its own figures.")
    ] = False,
    seed: Annotated[
        int, Option("--seed", metavar="N", min=0, help="The same seed gives the same bytes.")
    ] = 0,
    trace: Annotated[
        str | None,
        Option("--trace", metavar="FILE", help="Write a timeline for Perfetto, of every case."),
    ] = None,
    json: options.JsonOption = None,
    html: options.HtmlOption = None,
) -> None:
    """Simulate a many-core chip, with and without Security Service Engines."""
    from enclavelab.cli.progress import progress_display
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.simulation import simulation_screen
    from enclavelab.research import chip as simulation

    chosen = sources.given_flags(
        workload=workload,
        profile=profile,
        boundary=boundary,
        design=design,
        workers=workers,
        sweep=sweep,
        platform=platform,
        trace=trace,
    )
    if paper and chosen:
        raise BadInput(
            f"--paper chooses its own cases, so it cannot go with {chosen[0][0]}.",
            "Leave out one of the two.",
        )
    outputs = Outputs(json, html)
    outputs.check(profile, chip, trace)
    outputs.check_words(platform)
    with progress_display() as progress:
        if paper:
            result = simulation.simulate_paper(
                chip=chip,
                cores=cores,
                overrides=set_ or (),
                seed=seed,
                progress=progress,
            )
        else:
            result = simulation.simulate(
                workload,
                profile=profile,
                boundary=boundary or "sgx",
                designs=options.listed(design),
                workers=options.listed(workers),
                chip=chip,
                cores=cores,
                overrides=set_ or (),
                sweep=options.swept(sweep),
                platform=platform,
                seed=seed,
                trace=trace,
                progress=progress,
            )
    outputs.write(result)
    if not outputs.takes_stdout:
        show(simulation_screen(result, trace))
