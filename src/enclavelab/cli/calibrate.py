"""`enclavelab calibrate`."""

import os

from enclavelab.cli import options
from enclavelab.cli.declaring import Question, answers, option
from enclavelab.cli.outputs import Outputs
from enclavelab.cli.progress import progress_display
from enclavelab.core.errors import BadInput


@answers(Question.HARDWARE, rank=2)
def calibrate(
    *,
    on: str = option(
        "--on BACKEND",
        "What to time: gramine-sgx, gramine-direct, emulator, or guest for this VM.",
        default=...,
    ),
    save: str | None = option(
        "--save FILE", "With --on guest, in a plain VM: write its times to this file."
    ),
    plain: str | None = option(
        "--plain FILE", "With --on guest, in a confidential VM: the file that --save wrote."
    ),
    output: str | None = option("--output -o FILE", "The platform file to write."),
    base: str | None = option(
        "--base NAME",
        "The platform that gives every constant that is not fitted. Choose the nearest to your "
        "processor (default: sapphire-rapids, or the confidential VM's own).",
    ),
    platform: str | None = option(
        "--platform NAME",
        "With --on emulator: the costs to charge, for the fit to find (default: the base).",
    ),
    only: list[str] | None = option(
        "--only GROUP",
        "Fit only this group of constants: transitions, copies, clock, file-crypto, allocation, "
        "memory, paging or start-up. The rest keep the base's values, whose errors pass into the "
        "fit. Repeatable.",
    ),
    runs: int = option("--runs N", "Rounds of timing, at least 3.", default=5),
    max_memory: str | None = option(
        "--max-memory SIZE",
        "The largest EPC to look for (default: 2G, or a quarter of the free memory if that is "
        "less). Timing the paging then takes 1.5 times the EPC.",
    ),
    seed: int = options.SEED,
    force: bool = option("--force", "Replace an existing platform file."),
    outputs: Outputs,
) -> None:
    """Measure this machine's costs, and write a platform file.

    It needs no compiler. It has been run on the emulator and in part on `gramine-direct`, but never
    on SGX hardware or in a confidential VM. `--on emulator --base tdx` tries both steps for a
    confidential VM on any machine.
    """
    from enclavelab.core.units import parse_size
    from enclavelab.measure import calibration
    from enclavelab.measure.calibration import guest, platform_file
    from enclavelab.platforms import DEFAULT_PLATFORM
    from enclavelab.report.notes import Note, Notes
    from enclavelab.report.terminal import show
    from enclavelab.report.text import shell_line
    from enclavelab.report.views import view_of

    if on == guest.THIS_VM:
        if (save is None) == (plain is None):
            raise BadInput(
                "--on guest takes two steps, and needs one of --save and --plain.",
                "Give --save FILE in a plain VM, and then --plain FILE in the confidential one.",
            )
        _refuse("--on guest", {"--platform": platform, "--only": only, "--max-memory": max_memory})
    else:
        _refuse(f"--on {on}", {"--save": save, "--plain": plain})
    if save is not None:
        _refuse("--save", {"--output": output, "--base": base, **outputs.given})
        platform_file.check_destination(save, DEFAULT_PLATFORM, force)
        with progress_display() as progress:
            guest.time_plain_vm(runs=runs, seed=seed, progress=progress).write(save)
        command = shell_line(["enclavelab", "calibrate", "--on", on, "--plain", save])
        text = "Copy that file to the confidential VM, and run there:"
        saved = Note("Saved", f"the times of this plain VM, in {save}")
        show([Notes("", [saved, Note("Next", text, code=[f"{command} -o my.toml"])])])
        return
    if output is not None:
        if plain is not None and os.path.realpath(output) == os.path.realpath(plain):
            raise BadInput(f"{output} holds the plain VM's times.", "Name another file.")
        platform_file.check_destination(output, base or DEFAULT_PLATFORM, force)
    outputs.check(output, base, platform, what="platform file")
    outputs.check(plain, what="input")
    with progress_display() as progress:
        if plain is not None:
            result = guest.calibrate_guest(
                plain, base=base, runs=runs, seed=seed, progress=progress
            )
        else:
            result = calibration.calibrate(
                on,
                base=base or DEFAULT_PLATFORM,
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


def _refuse(chosen: str, others: dict[str, object]) -> None:
    for flag, value in others.items():
        if value:
            raise BadInput(f"{flag} does not go with {chosen}.", f"Leave out {flag}.")
