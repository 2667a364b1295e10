"""`enclavelab simulate`."""

from functools import partial
from typing import Annotated

from enclavelab.cli import options
from enclavelab.cli.declaring import option
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.progress import progress_display
from enclavelab.core.errors import BadInput


def simulate(
    *,
    workload: Annotated[
        str | None, option("--workload NAME", "server (the default) or database.")
    ] = None,
    profile: Annotated[
        str | None, option("--profile FILE", "A recorded program as the workload.")
    ] = None,
    boundary: Annotated[
        str | None,
        option(
            "--boundary NAME",
            "Which calls leave: sgx (all; the default) or sev (those that reach a device).",
        ),
    ] = None,
    design: Annotated[
        list[str] | None,
        option(
            "--design NAME",
            "bl, ex-b, ex-l, sse-software (or sse-software-1-1, -3-1, -7-1), sse-oncpu, "
            "sse-oncpu-nhp or sse-offcpu. Repeatable. Default: all.",
        ),
    ] = None,
    workers: Annotated[
        list[str] | None, option("--workers 4,8,16", "Default: from 4, doubling up to the cores.")
    ] = None,
    chip: Annotated[
        str | None, option("--chip FILE", "A TOML file of what differs from the paper's chip.")
    ] = None,
    cores: Annotated[int | None, option("--cores N", "The chip's cores (default 64).")] = None,
    set_: Annotated[
        list[str] | None, option("--set NAME=VALUE", "Override a setting of the chip or workload.")
    ] = None,
    sweep: Annotated[
        list[str] | None, option("--sweep NAME=1,2,4", "Vary a setting of the chip or workload.")
    ] = None,
    platform: Annotated[
        str | None,
        option(
            "--platform NAME",
            "Take the cost of a transition from this platform, not from the chip.",
        ),
    ] = None,
    paper: Annotated[
        bool, option("--paper", "Run the SSE paper's evaluation, beside its own figures.")
    ] = False,
    seed: Annotated[int, option("--seed N", "The same seed gives the same bytes.", min=0)] = 0,
    trace: Annotated[
        str | None, option("--trace FILE", "Write a timeline for Perfetto, of every case.")
    ] = None,
    outputs: Outputs,
) -> None:
    """Simulate a many-core chip, with and without Security Service Engines."""
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.simulation import simulation_screen
    from enclavelab.research import chip as simulation

    chosen = options.given_flags(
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
    outputs.check(profile, chip, trace)
    outputs.check_words(platform)
    cases = partial(
        simulation.simulate,
        workload,
        profile=profile,
        boundary=boundary or "sgx",
        designs=options.listed(design),
        workers=options.listed(workers),
        sweep=options.swept(sweep),
        platform=platform,
        trace=trace,
    )
    run = simulation.simulate_paper if paper else cases
    with progress_display() as progress:
        result = run(chip=chip, cores=cores, overrides=set_ or (), seed=seed, progress=progress)
    outputs.write(result)
    if not outputs.takes_stdout:
        show(simulation_screen(result, trace))
