"""Fitting a platform to the times of microbenchmarks on a backend."""

import tempfile
import time
from collections.abc import Collection
from pathlib import Path

import psutil

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.machine import this_machine
from enclavelab.core.units import GIB, format_size
from enclavelab.jobs import Progress
from enclavelab.jobs.launch import no_progress
from enclavelab.measure.backends.registry import open_backend
from enclavelab.measure.calibration.calibrator import Calibrator, constants_of
from enclavelab.measure.calibration.fitting import DEFAULT_RUNS, SMALLEST_BYTES, check_runs
from enclavelab.measure.calibration.guest import calibrate_emulated_guest
from enclavelab.measure.calibration.microbenchmarks import GROUPS
from enclavelab.measure.calibration.timing import BenchmarkFiles, Stopwatch
from enclavelab.platforms import DEFAULT_PLATFORM, Platform, load_platform, resolve_settings
from enclavelab.platforms.catalog import default_runtime
from enclavelab.results.calibration import Calibration
from enclavelab.runtimes.registry import runtime_of_backend

_DEFAULT_MOST_BYTES = 2 * GIB


def calibrate(
    on: str,
    *,
    base: str | Path = DEFAULT_PLATFORM,
    platform: str | Path | None = None,
    only: Collection[str] = (),
    runs: int = DEFAULT_RUNS,
    most_bytes: int | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Calibration:
    """Time microbenchmarks natively and on the backend `on`, and fit `base` to the difference.

    `platform` is what the emulator charges, and the fit never sees it. `only` names some of
    `GROUPS`. `most_bytes` bounds the memory in which the EPC's end is looked for.
    """
    started = time.monotonic()
    start = load_platform(base)
    charged = start if platform is None else load_platform(platform)
    check_runs(runs)
    if not all(each.constants["sgx"].value for each in (start, charged)):
        _check_guest(on, bool(only or most_bytes), start, charged)
        return calibrate_emulated_guest(start, charged, runs, seed, progress)
    _check(only, most_bytes)
    _check_backend(on, charged, platform is not None)
    if most_bytes is None:
        most_bytes = min(_DEFAULT_MOST_BYTES, psutil.virtual_memory().available // 4)
    with tempfile.TemporaryDirectory(prefix="enclavelab-") as folder:
        files = BenchmarkFiles(Path(folder).resolve())
        files.prepare()
        there = Stopwatch(on, charged, files)
        calibrator = Calibrator(start, Stopwatch("native", start, files), there, progress)
        timings = calibrator.run(only or GROUPS, runs, most_bytes, seed)
    basis, found = there.basis, calibrator.fitted
    constants = start.constants | {name: each.constant for name, each in found.items()}
    name = f"{start.name} on {on}"
    fitted = Platform(name=name, description="", constants=constants, basis=basis)
    return Calibration(
        machine=this_machine(),
        settings=resolve_settings(platform=fitted),
        basis=basis,
        on=on,
        base=start.name,
        runs=runs,
        seconds=time.monotonic() - started,
        fitted={name: found[name] for name in constants_of(GROUPS) if name in found},
        kept=calibrator.kept,
        timings=timings,
        warnings=calibrator.warnings,
    )


def _check(only: Collection[str], most_bytes: int | None) -> None:
    for group in only:
        if group not in GROUPS:
            raise BadInput(f"There is no group '{group}'.", suggest(group, GROUPS))
    spare = psutil.virtual_memory().available // 2
    if most_bytes is not None and not SMALLEST_BYTES <= most_bytes <= spare:
        raise BadInput(
            f"--max-memory cannot be {format_size(most_bytes)}.",
            f"Give from {format_size(SMALLEST_BYTES)} to {format_size(spare)}, "
            "which is half of the free memory.",
        )


def _check_guest(on: str, has_sgx_options: bool, *platforms: Platform) -> None:
    if len({bool(each.constants["sgx"].value) for each in platforms}) > 1:
        raise BadInput(
            "One of --base and --platform is a confidential VM, and the other is not.",
            "Give two of one kind, such as --base tdx --platform sev-snp.",
        )
    if on != "emulator":
        raise BadInput(
            f"{platforms[0].name} is a confidential VM, which {on} does not run.",
            "Use --on guest, or --on emulator.",
        )
    if has_sgx_options:
        raise BadInput("--only and --max-memory do not apply to a VM.", "Leave them out.")


def _check_backend(on: str, platform: Platform, is_given: bool) -> None:
    backend = open_backend(on, resolve_settings(platform=platform))
    basis, settings = backend.basis, backend.settings
    if basis not in ("emulated", "no-enclave", "hardware"):
        raise BadInput(
            f"{on} adds no cost to fit.",
            "Use --on emulator, or --on gramine-sgx on a machine with SGX.",
        )
    if is_given and basis != "emulated":
        raise BadInput(
            f"--platform sets what the emulator charges, and {on} has costs of its own.",
            "To start from a platform, give it as --base.",
        )
    rules, runtime = default_runtime(), runtime_of_backend(on)
    follows = runtime is None or (runtime.owns_model and runtime.model == rules.name)
    if not follows or (settings.runtime, settings.calling) != (rules.name, "exit"):
        raise BadInput(
            f"calibrate fits by {rules.title}'s rules, which {on} does not follow.",
            "Use --on gramine-sgx, on a machine with SGX. Predictions for other runtimes can use "
            "its file too.",
        )
