"""`enclavelab calibrate`."""

from enclavelab.cli import options
from enclavelab.cli.declaring import option
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.progress import progress_display


def calibrate(
    *,
    on: str = option("--on BACKEND", "gramine-sgx, gramine-direct or emulator.", default=...),
    output: str | None = option("--output -o FILE", "The platform file to write."),
    base: str = option(
        "--base NAME", "The platform that gives what is not fitted.", default="sapphire-rapids"
    ),
    platform: str | None = option(
        "--platform NAME", "What the emulator charges, unseen by the fit."
    ),
    only: list[str] | None = option(
        "--only GROUP",
        "Fit only transitions, copies, clock, file-crypto, allocation, memory, paging or "
        "start-up. Repeatable.",
    ),
    runs: int = option("--runs N", "Rounds of timing.", default=5),
    max_memory: str | None = option("--max-memory SIZE", "How far to look for the EPC's end (2G)."),
    seed: int = options.SEED,
    force: bool = option("--force", "Replace an existing platform file."),
    outputs: Outputs,
) -> None:
    """Time microbenchmarks on a backend, and fit a platform file to them."""
    from enclavelab.core.units import parse_size
    from enclavelab.measure import calibration
    from enclavelab.measure.calibration import platform_file
    from enclavelab.report.terminal import show
    from enclavelab.report.views import view_of

    if output is not None:
        platform_file.check_destination(output, base, force)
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
        platform_file.write_platform(result, output, force=force)
    if not outputs.takes_stdout:
        show(view_of(result, written=output))
