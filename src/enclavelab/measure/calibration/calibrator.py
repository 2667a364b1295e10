"""Timing the microbenchmarks, and fitting the constants to them.

A microbenchmark times itself in short batches, by its thread's CPU clock, and reports the median.
Under Gramine that clock is the time of day, so other work on the machine adds to it. Each is also
recorded, and priced with one constant at a time, which gives the slopes for the fit. A constant's
range holds 95% of the fits to resampled rounds, so it shows noise and not the model's own error.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from statistics import median

from enclavelab import _native
from enclavelab.core.errors import JobFailed
from enclavelab.core.machine import this_machine
from enclavelab.core.units import MIB, format_size
from enclavelab.jobs import Progress
from enclavelab.measure.calibration import microbenchmarks
from enclavelab.measure.calibration.fitting import (
    FitEstimate,
    FitRow,
    find_cliff,
    fit,
    fitted_constant,
)
from enclavelab.measure.calibration.microbenchmarks import GROUPS, Benchmark
from enclavelab.measure.calibration.pricing import PricedBenchmark
from enclavelab.measure.calibration.timing import Stopwatch
from enclavelab.measure.repeats import schedule
from enclavelab.platforms import Platform
from enclavelab.results.calibration import Fitted, Timing

# No exit from an enclave is this quick, and no clock read inside one this slow.
_CLOCK_EXIT_NS = 1000
_HELD_OUT_RUNS = 3


def constants_of(groups: Collection[str]) -> list[str]:
    return [name for group, names in GROUPS.items() if group in groups for name in names]


@dataclass(frozen=True)
class _Times:
    benchmark: Benchmark
    native: list[float] = field(default_factory=list)
    backend: list[float] = field(default_factory=list)

    @property
    def added(self) -> list[float]:
        return [there - here for here, there in zip(self.native, self.backend, strict=True)]


@dataclass
class Calibrator:
    """It knows the backend only by the times that `there` gives."""

    base: Platform
    here: Stopwatch
    there: Stopwatch
    progress: Progress
    fitted: dict[str, Fitted] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def run(self, groups: Collection[str], runs: int, most_bytes: int, seed: int) -> list[Timing]:
        pages = "paging" in groups and self._find_epc(most_bytes)
        epc_bytes = self._values.get("epc_bytes", self.base.constants["epc_bytes"].value)
        llc_bytes = max(self.base.constants["llc_bytes"].value, this_machine().llc_bytes or 0)
        everything = microbenchmarks.benchmarks(int(epc_bytes), int(llc_bytes), pages)
        taken = self._time([each for each in everything if each.group in groups], runs, seed)
        priced, files = [], self.here.files
        for index, times in enumerate(taken):
            self.progress("Recording the microbenchmarks", index / len(taken))
            model = PricedBenchmark(times.benchmark, self.base, files, median(times.native))
            priced.append((times, model))
        self.progress("Fitting")
        self._find_clock(taken)
        # A scan shows one of the two: the engine's bandwidth where that limits, as on SGX1.
        limited = self.base.constants["engine_transfer_ns"].value > 0
        hidden = "cache_miss_ns" if limited else "engine_transfer_ns"
        self._fit([name for name in constants_of(groups) if name != hidden], priced, seed)
        return [
            Timing(
                name=times.benchmark.name,
                held_out=times.benchmark.held_out,
                native_ns=median(times.native),
                added_ns=median(times.added),
                rounds_ns=times.added,
                predicted_ns=model.added_ns(self._values),
                base_predicted_ns=model.added_ns({}),
            )
            for times, model in priced
        ]

    @property
    def _values(self) -> dict[str, float]:
        return {name: each.constant.value for name, each in self.fitted.items()}

    def _set(self, name: str, estimate: FitEstimate, how: str) -> None:
        source = f"Calibrated on {self.there.on} ({self.there.basis}): {how}"
        self.fitted[name] = fitted_constant(name, estimate, self.base, source)

    def _find_epc(self, most_bytes: int) -> bool:
        def page_ns(size: int) -> float:
            self.progress(f"Looking for the end of the EPC at {format_size(size)}")
            return self.there(microbenchmarks.sweep(size))

        fits, faults = find_cliff(page_ns, most_bytes)
        if faults is not None:
            own = self._taken_beside(faults)
            estimate = FitEstimate((fits + faults) / 2 + own, max(fits + own, MIB), faults + own)
            how = "the size at which a sweep begins to fault, and what its enclave takes besides"
            self._set("epc_bytes", estimate, how)
            return True
        reason = f"nothing paged in {format_size(fits)} (--max-memory)"
        self.kept["epc_fault_ns"] = reason
        if self.base.constants["epc_bytes"].value >= fits:
            self.kept["epc_bytes"] = reason
        else:
            self._set("epc_bytes", FitEstimate(fits, fits, fits), f"a lower bound, since {reason}")
            self.warnings.append(f"epc_bytes is only a lower bound: {reason}.")
        return False

    def _taken_beside(self, sweep_bytes: int) -> int:
        """Version arrays and the runtime's memory, which predictions take off the EPC again."""
        settings = self.there.files.settings(self.base, microbenchmarks.sweep(sweep_bytes))
        _, enclave_bytes, _ = _native.plan_enclave(settings.model(), sweep_bytes)
        return round(settings.epc_taken_bytes(enclave_bytes))

    def _find_clock(self, taken: Sequence[_Times]) -> None:
        for times in taken:
            if times.benchmark.kernel == "clock":
                fast = float(median(times.added) < _CLOCK_EXIT_NS)
                self._set("clock_fast_path", FitEstimate(fast, fast, fast), "a clock read's time")
                if not fast:
                    self.kept["clock_read_ns"] = "each clock read is an OCALL"

    def _time(self, benchmarks: Sequence[Benchmark], runs: int, seed: int) -> list[_Times]:
        """Each round has every benchmark in a new order, natively and at once on the backend."""
        taken = [_Times(benchmark) for benchmark in benchmarks]
        failures: dict[int, JobFailed] = {}
        turns = [index for index, each in enumerate(benchmarks) for _ in range(each.repeats)]
        for order, turn in enumerate(schedule(len(turns), runs, seed)):
            self.progress("Timing the microbenchmarks", order / (runs * len(turns)))
            index = turns[turn]
            times = taken[index]
            enough = times.benchmark.held_out and len(times.backend) == _HELD_OUT_RUNS
            if enough or index in failures:
                continue
            times.native.append(self.here(times.benchmark))
            try:
                times.backend.append(self.there(times.benchmark))
            except JobFailed as error:
                failures[index] = error
                self.warnings.append(f"'{times.benchmark.name}' was left out: {error.cause}")
        if failures and len(failures) == len(taken):
            raise failures[0]
        return [times for index, times in enumerate(taken) if index not in failures]

    def _fit(
        self, wanted: Sequence[str], priced: Sequence[tuple[_Times, PricedBenchmark]], seed: int
    ) -> None:
        names = [name for name in wanted if name not in self.fitted and name not in self.kept]
        seen = [(times, model) for times, model in priced if not times.benchmark.held_out]
        rows = [FitRow(*model.linear(names, self._values), times.added) for times, model in seen]
        defaults = [self.base.constants[name].value for name in names]
        for name, estimate in zip(names, fit(rows, defaults, seed), strict=True):
            if estimate is None:
                self.kept[name] = "no microbenchmark here tells it from the others"
            else:
                used = [t.benchmark.name for t, _ in seen if name in GROUPS[t.benchmark.group]]
                self._set(name, estimate, ", ".join(used))
