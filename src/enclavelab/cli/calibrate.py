"""`enclavelab calibrate`."""

from typing import Annotated

from typer import Option

from enclavelab.cli import options
from enclavelab.cli.outputs import Outputs


def calibrate(
    on: Annotated[
        str, Option("--on", metavar="BACKEND", help="gramine-sgx, gramine-direct or emulator.")
    ],
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="The platform file to write.")
    ] = None,
    base: Annotated[
        str, Option("--base", metavar="NAME", help="The platform that gives what is not fitted.")
    ] = "sapphire-rapids",
    platform: Annotated[
        str | None,
        Option("--platform", metavar="NAME", help="What the emulator charges, unseen by the fit."),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(
            "--only",
            metavar="GROUP",
            help="Fit only transitions, copies, clock, file-crypto, allocation, memory, paging or "
            "start-up. Repeatable.",
        ),
    ] = None,
    runs: Annotated[int, Option("--runs", metavar="N", help="Rounds of timing.")] = 5,
    max_memory: Annotated[
        str | None,
        Option("--max-memory", metavar="SIZE", help="How far to look for the EPC's end (2G)."),
    ] = None,
    seed: options.SeedOption = 0,
    force: Annotated[bool, Option("--force", help="Replace an existing platform file.")] = False,
    json: options.JsonOption = None,
    html: options.HtmlOption = None,
) -> None:
    """Time microbenchmarks on a backend, and fit a platform file to them."""
    from enclavelab.cli.progress import progress_display
    from enclavelab.core.units import parse_size
    from enclavelab.measure import calibration
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.calibration import calibration_screen

    if output is not None:
        calibration.check_destination(output, base, force)
    outputs = Outputs(json, html)
    outputs.check(output, base, platform, what="platform file")
    with progress_display() as progress:
        result = calibration.calibrate(
            on,
            base=base,
            platform=platform,
            only=only or (),
            runs=runs,
            most_bytes=None if max_memory is None else parse_size(max_memory),
            seed=seed,
            progress=progress,
        )
    outputs.write(result)
    if output is not None:
        calibration.write_platform(result, output, force=force)
    if not outputs.takes_stdout:
        show(calibration_screen(result, output))
