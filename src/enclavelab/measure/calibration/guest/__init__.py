"""Fitting the platform of a confidential VM, from one run in a plain VM and one in it.

`vm_exit_ns` comes from a byte that goes back and forth between two vCPUs, and takes up any error in
`vm_ipi_exits`. `vm_wake_ns` comes from a sleep of 1 ms. `bounce_byte_ns` comes from direct reads of
256 KiB, in TMPDIR or else /var/tmp, and smaller reads are kept out of the fit to check it.

On the emulator `vm_exit_ns` comes out about twice too high, since the emulator makes a thread wait
for exits that a replay overlaps with the other vCPU's. `benchmarks/calibrate_guest.py` shows that.
"""

import time
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.guest import this_guest
from enclavelab.core.machine import this_machine
from enclavelab.jobs import Launch, Progress
from enclavelab.jobs.launch import no_progress
from enclavelab.measure.backends.registry import open_backend
from enclavelab.measure.calibration.fitting import DEFAULT_RUNS, check_runs
from enclavelab.measure.calibration.guest.baseline import (
    Baseline,
    idle_polling,
    read_baseline,
    this_setup,
)
from enclavelab.measure.calibration.guest.fitting import PricedGuestBenchmark, fit_guest
from enclavelab.measure.calibration.guest.timing import BENCHMARKS, Bench, Rounds, bench
from enclavelab.platforms import Platform, load_platform, resolve_settings
from enclavelab.platforms.settings import CalibratedOn
from enclavelab.results.calibration import Calibration

THIS_VM = "guest"
"""What --on calls the VM that enclavelab is running in."""

_QUIET = Launch(output="capture")


def time_plain_vm(
    *,
    runs: int = DEFAULT_RUNS,
    seed: int = 0,
    progress: Progress = no_progress,
    root: Path = Path("/"),
) -> Baseline:
    """The first step. `root` is where /proc, /sys and /dev are."""
    check_runs(runs)
    guest = this_guest(root)
    if guest is None or guest.is_confidential:
        here = f"a {guest.kind.upper()} guest" if guest else "not a virtual machine"
        raise BadInput(
            f"--save times a plain VM, and this is {here}.",
            "Run it in a plain VM like the confidential one, and give its file to --plain there.",
        )
    _require_halting(root)
    with bench() as here_on:
        rounds = _time_here(here_on, runs, seed, progress)
        return Baseline(setup=this_setup(here_on.file_system, root), rounds_ns=rounds)


def calibrate_guest(
    plain: Baseline | Path | str,
    *,
    base: str | Path | None = None,
    runs: int = DEFAULT_RUNS,
    seed: int = 0,
    progress: Progress = no_progress,
    root: Path = Path("/"),
) -> Calibration:
    """The second step, in the confidential VM. `base` is by default its technology's platform."""
    started = time.monotonic()
    check_runs(runs)
    baseline = plain if isinstance(plain, Baseline) else read_baseline(plain)
    guest = this_guest(root)
    if not (guest and guest.is_confidential):
        raise BadInput(
            "This machine shows no sign of being a TDX or SEV-SNP guest.",
            "Run this step in one; 'enclavelab doctor' says what a machine is. To try it without, "
            "use --on emulator --base tdx.",
        )
    start = load_platform(base or guest.kind)
    if start.technology != guest.kind:
        raise BadInput(
            f"This is a {guest.kind.upper()} guest, and {start.name} is not a platform of one.",
            "Leave out --base.",
        )
    with bench() as here:
        baseline.require_same_setup(this_setup(here.file_system, root))
        _require_halting(root)
        rounds = _time_here(here, runs, seed, progress)
        baseline.require_same_speed(rounds)
        progress("Fitting")
        return _fitted(here, start, baseline.rounds_ns, rounds, "hardware", seed, started)


def calibrate_emulated_guest(
    base: Platform, charged: Platform, runs: int, seed: int, progress: Progress
) -> Calibration:
    """Both steps at once: this machine is the plain VM, and the emulator the confidential one."""
    started = time.monotonic()
    backends = {
        name: open_backend(name, resolve_settings(platform=charged), launch=_QUIET)
        for name in ("native", "emulator")
    }
    with bench() as here:
        plain, protected = here.time(backends, runs, seed, progress).values()
        progress("Fitting")
        return _fitted(here, base, plain, protected, "emulated", seed, started)


def _time_here(here: Bench, runs: int, seed: int, progress: Progress) -> Rounds:
    (rounds,) = here.time(
        {"": open_backend("native", launch=_QUIET)}, runs, seed, progress
    ).values()
    return rounds


def _require_halting(root: Path) -> None:
    if (polling := idle_polling(root)) != "off":
        raise BadInput(
            f"This VM polls when it is idle ({polling}), which hides what waking a vCPU costs.",
            "Boot both VMs with idle=halt to calibrate. Predictions can then set idle_poll_ns.",
        )


def _fitted(
    here: Bench,
    base: Platform,
    plain: Rounds,
    protected: Rounds,
    basis: CalibratedOn,
    seed: int,
    started: float,
) -> Calibration:
    both = [each for each in BENCHMARKS if each.name in plain.keys() & protected.keys()]
    models = {each.name: PricedGuestBenchmark(each, base, here) for each in both}
    on = THIS_VM if basis == "hardware" else "emulator"
    fitted, kept, timings = fit_guest(base, models, plain, protected, f"{on} ({basis})", seed)
    if not fitted:
        raise BadInput(
            "No microbenchmark was slower than in the plain VM, so there is nothing to fit.",
            "Time both again on quiet hosts of the same kind, with more --runs.",
        )
    constants = base.constants | {name: each.constant for name, each in fitted.items()}
    changes = {"name": f"{base.name} on {on}", "constants": constants, "basis": basis}
    return Calibration(
        machine=this_machine(),
        settings=resolve_settings(platform=base.model_copy(update=changes)),
        basis=basis,
        on=on,
        base=base.name,
        runs=max(map(len, protected.values())),
        seconds=time.monotonic() - started,
        fitted=fitted,
        kept=kept,
        timings=timings,
        warnings=[
            f"'{each.name}' was left out: {here.obstacle(each) or 'the plain VM did not time it'}."
            for each in BENCHMARKS
            if each not in both
        ],
    )
