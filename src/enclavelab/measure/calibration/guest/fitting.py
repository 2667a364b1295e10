"""Fitting a guest's constants, so that replays of the microbenchmarks add what was measured."""

from collections.abc import Mapping
from itertools import cycle
from statistics import median
from typing import NamedTuple

from enclavelab.jobs import Launch
from enclavelab.measure.calibration.fitting import FitEstimate, FitRow, fit, fitted_constant
from enclavelab.measure.calibration.guest.timing import BENCHMARKS, Bench, GuestBenchmark, Rounds
from enclavelab.platforms import Platform, resolve_settings
from enclavelab.profiles.recording import record
from enclavelab.profiles.replay import replay_batch
from enclavelab.profiles.replays import with_values
from enclavelab.results.calibration import Fitted, Timing

# Each constant, and the benchmark without which it would only take up the others' errors.
_SHOWN_BY = {
    "vm_exit_ns": "waking another vCPU",
    "vm_wake_ns": "1 ms sleep",
    "bounce_byte_ns": "256 KiB disk read",
}
_NEVER_FITTED = {
    "vm_ipi_exits": "a wake-up of another vCPU shows only its product with vm_exit_ns",
    "vm_memory_share": "it differs between programs, so no microbenchmark stands for it",
    "accept_page_ns": "a page is accepted once in a boot, so that cannot be timed in rounds",
}
# A price is not quite linear in the constants, so the fit is repeated from its own answer.
_PASSES = 4
_STEP = 0.1


class PricedGuestBenchmark:
    """From two recordings of different lengths, so that starting the program cancels out."""

    def __init__(self, benchmark: GuestBenchmark, base: Platform, bench: Bench) -> None:
        self._settings = resolve_settings(platform=base, cores=2, smt=1)
        short = benchmark._replace(operations=benchmark.operations // 10)
        self._operations = benchmark.operations - short.operations
        self._profiles = [
            record(
                bench.job(each),
                bench.folder / f"{each.name} {each.operations}.profile",
                launch=Launch(output="capture"),
            )
            for each in (benchmark, short)
        ]
        self._native_ns = self._elapsed_ns({}, native=True)

    def added_ns(self, values: Mapping[str, float]) -> float:
        """For one operation, with `values` in the place of the base's."""
        return self._elapsed_ns(values) - self._native_ns

    def _elapsed_ns(self, values: Mapping[str, float], native: bool = False) -> float:
        settings = with_values(self._settings, **values)
        long, short = (replay_batch(p, settings, native=native).elapsed_ns for p in self._profiles)
        return (long - short) / self._operations


class GuestFit(NamedTuple):
    fitted: dict[str, Fitted]
    kept: dict[str, str]
    timings: list[Timing]


def fit_guest(
    base: Platform,
    models: Mapping[str, PricedGuestBenchmark],
    plain: Rounds,
    protected: Rounds,
    where: str,
    seed: int = 0,
) -> GuestFit:
    """`models` has those of the benchmarks that both sides timed."""
    added = {
        name: [there - here for there, here in zip(protected[name], cycle(plain[name]))]
        for name in models
    }
    names = [name for name, benchmark in _SHOWN_BY.items() if benchmark in models]
    found: dict[str, FitEstimate] = {}
    # A guest does pay each of these, so a fit of nothing is noise. The rest are fitted without it.
    while names and names != list(found):
        start = {name: base.constants[name].value for name in names}
        found = _solve(start, models, added, seed)
        if names != (shown := [name for name, each in found.items() if each.value > 0]):
            names, found = shown, {}
    fitted = {
        name: fitted_constant(name, estimate, base, f"Calibrated on {where}: {_SHOWN_BY[name]}")
        for name, estimate in found.items()
    }
    kept = {name: f"'{_SHOWN_BY[name]}' did not show it" for name in _SHOWN_BY.keys() - fitted}
    values = {name: each.constant.value for name, each in fitted.items()}
    timings = [
        Timing(
            name=each.name,
            held_out=each.held_out,
            native_ns=median(plain[each.name]),
            added_ns=median(added[each.name]),
            rounds_ns=added[each.name],
            predicted_ns=models[each.name].added_ns(values),
            base_predicted_ns=models[each.name].added_ns({}),
        )
        for each in BENCHMARKS
        if each.name in models
    ]
    return GuestFit(fitted, dict(sorted(kept.items())) | _NEVER_FITTED, timings)


def _solve(
    start: dict[str, float], models: Mapping[str, PricedGuestBenchmark], added: Rounds, seed: int
) -> dict[str, FitEstimate]:
    values, benchmarks = start, [_SHOWN_BY[name] for name in start]
    for _ in range(_PASSES):
        rows = [_row(models[each], values, start, added[each]) for each in benchmarks]
        estimates = zip(start, fit(rows, list(values.values()), seed), strict=True)
        found = {name: estimate for name, estimate in estimates if estimate}
        values = start | {name: estimate.value for name, estimate in found.items()}
    return found


def _row(
    model: PricedGuestBenchmark,
    at: Mapping[str, float],
    scale: Mapping[str, float],
    rounds: list[float],
) -> FitRow:
    there, slopes = model.added_ns(at), []
    for name, value in at.items():
        step = _STEP * (max(value, scale[name]) or 1)
        slopes.append((model.added_ns({**at, name: value + step}) - there) / step)
    rest = there - sum(slope * value for slope, value in zip(slopes, at.values(), strict=True))
    return FitRow(rest, slopes, rounds)
