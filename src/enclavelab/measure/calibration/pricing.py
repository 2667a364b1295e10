"""What the cost model says of a microbenchmark, from recordings of its test and its control."""

from collections.abc import Mapping, Sequence

from enclavelab.jobs import Launch
from enclavelab.measure.calibration.microbenchmarks import Benchmark
from enclavelab.measure.calibration.timing import BenchmarkFiles
from enclavelab.platforms import Platform
from enclavelab.predict import breakdown, replay_batch
from enclavelab.profiles.recording import record
from enclavelab.profiles.replays import with_values

# What is timed of these is not the time of the recorded work.
_UNSCALED = ("refill", "fork", "nothing")
_MOST_SCALE = 20
# Below this, a slope is the rounding of a difference between two bills.
_LEAST_SLOPE = 1e-3
_ENGINE = "engine_transfer_ns"
_LIMITING_TRANSFER_NS = 1000.0


class PricedBenchmark:
    def __init__(
        self, benchmark: Benchmark, base: Platform, files: BenchmarkFiles, native_ns: float
    ) -> None:
        self._benchmark = benchmark
        self._settings = files.settings(base, benchmark)
        self._operations: float = benchmark.count * benchmark.batches
        self._profiles = [
            record(
                files.job(benchmark, part),
                files.folder / f"{benchmark.name} {part}.profile",
                launch=Launch(output="capture"),
            )
            for part in ("test", "control")
        ]
        test, control = (replay_batch(each, self._settings).bill for each in self._profiles)
        if benchmark.kernel not in _UNSCALED and native_ns > 0:
            # Some prices follow the native time, of which the timed rounds are a better measure.
            speed = (test.native_ns - control.native_ns) / self._operations / native_ns
            speed = min(max(speed, 1 / _MOST_SCALE), _MOST_SCALE)
            self._settings = with_values(self._settings, cpu_speed=speed)
        if benchmark.is_sweep and test.page_reuses > control.page_reuses:
            # The recording only samples pages, so its own count is what its price is for.
            self._operations = test.page_reuses - control.page_reuses

    def added_ns(self, values: Mapping[str, float]) -> float:
        """For one operation, with `values` in the place of the base's."""
        settings = with_values(self._settings, **values)
        replays = [replay_batch(profile, settings) for profile in self._profiles]
        test, control = (
            1e9 * sum(breakdown.added_cpu_seconds(replay, replay, settings).values())
            for replay in replays
        )
        if self._benchmark.is_startup:
            return test + replays[0].bill.startup_ns
        return (test - control) / self._operations

    def linear(
        self, names: Sequence[str], values: Mapping[str, float]
    ) -> tuple[float, list[float]]:
        """The price with these constants at 0, and what one unit of each adds to it."""
        origin = dict.fromkeys(names, 0.0)
        # The engine's time adds to a price only once it limits, as it does for the scan alone.
        if origin.pop(_ENGINE, None) is not None and self._benchmark.group == "memory":
            origin[_ENGINE] = _LIMITING_TRANSFER_NS
        start = {**values, **origin}
        there = self.added_ns(start)
        slopes = {
            name: self.added_ns(start | {name: at + 1}) - there for name, at in origin.items()
        }
        rest = there - sum(slopes[name] * at for name, at in origin.items())
        return rest, [
            slopes[name] if abs(slopes.get(name, 0)) > _LEAST_SLOPE else 0 for name in names
        ]
