"""`enclavelab calibrate`."""

from typing import Annotated

from enclavelab.cli import options
from enclavelab.cli.declaring import option
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.progress import progress_display


def calibrate(
    *,
    on: Annotated[str, option("--on BACKEND", "gramine-sgx, gramine-direct or emulator.")],
    output: Annotated[str | None, option("--output -o FILE", "The platform file to write.")] = None,
    base: Annotated[
        str, option("--base NAME", "The platform that gives what is not fitted.")
    ] = "sapphire-rapids",
    platform: Annotated[
        str | None, option("--platform NAME", "What the emulator charges, unseen by the fit.")
    ] = None,
    only: Annotated[
        list[str] | None,
        option(
            "--only GROUP",
            "Fit only transitions, copies, clock, file-crypto, allocation, memory, paging or "
            "start-up. Repeatable.",
        ),
    ] = None,
    runs: Annotated[int, option("--runs N", "Rounds of timing.")] = 5,
    max_memory: Annotated[
        str | None, option("--max-memory SIZE", "How far to look for the EPC's end (2G).")
    ] = None,
    seed: options.SeedOption = 0,
    force: Annotated[bool, option("--force", "Replace an existing platform file.")] = False,
    outputs: Outputs,
) -> None:
    """Time microbenchmarks on a backend, and fit a platform file to them."""
    from enclavelab.core.units import parse_size
    from enclavelab.measure import calibration
    from enclavelab.report.terminal import show
    from enclavelab.report.terminal.calibration import calibration_screen

    if output is not None:
        calibration.check_destination(output, base, force)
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
