"""Choosing how to read a load's output, and the checks that apply to every generator."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import PurePath

from enclavelab.core.discovery import modules_with
from enclavelab.core.errors import JobFailed
from enclavelab.jobs.loads.custom import Metric, with_custom
from enclavelab.jobs.loads.generator import Arguments, Generator
from enclavelab.jobs.loads.metrics import LoadMetrics

_WRAPPERS = {"chrt", "env", "ionice", "java", "nice", "numactl", "stdbuf", "taskset", "timeout"}
# A short run, or one that sends at random, misses its rate by chance.
_RATE_TOLERANCE = 0.2


@cache
def generators() -> tuple[Generator, ...]:
    modules = modules_with("enclavelab.jobs.loads", "GENERATOR")
    return tuple(module.GENERATOR for module in modules.values())


class LoadReader:
    """Reads the output of one load command.

    The generator is known by its name in the command, or else by the look of its report, so a
    script that wraps it gets the same checks.
    """

    def __init__(
        self, command: Sequence[str], needs_result: bool = True, redirects: bool = False
    ) -> None:
        """A preparing step, such as `pgbench -i`, needs no result. Its errors still count."""
        self._command, self._needs_result = command, needs_result
        self._generator, words = _identify(command)
        self._arguments = Arguments(words, redirects)

    def connections(self) -> tuple[int, int] | None:
        """How many the load opens, and the step by which that can change, if that is known."""
        option = self._generator and self._generator.connections
        return option.read(self._arguments) if option else None

    def with_connections(self, total: int) -> list[str]:
        """The command with another number of them."""
        if not (self._generator and self._generator.connections):
            raise ValueError("the load's connections are not known")
        program = self._command[: len(self._command) - len(self._arguments.words or ())]
        return [*program, *self._generator.connections.write(self._arguments, total)]

    def port(self) -> int | None:
        """The port that the load will connect to, if its command line tells."""
        return self._generator.port(self._arguments) if self._generator else None

    def pace(self, metrics: LoadMetrics) -> float | None:
        """The rate that the load held itself to. None if it had none, or did not keep to it."""
        if not (self._generator and (rate := self._generator.rate(self._arguments))):
            return None
        if self._generator.rate_is_per_connection:
            rate *= metrics.connections or 0
        missed_by = abs((metrics.throughput or 0) - rate)
        return rate if missed_by < _RATE_TOLERANCE * rate else None

    def stuck(self, stderr: str) -> str | None:
        """The line, if there is one so far, that shows the load will retry for ever."""
        pattern = self._generator.stuck if self._generator else None
        match = re.search(pattern, stderr) if pattern else None
        return match[0].strip() if match else None

    def read(
        self, stdout: str, stderr: str, seconds: float, custom: Mapping[str, Metric] | None = None
    ) -> LoadMetrics:
        """The figures of a run that took `seconds`. Raises JobFailed unless it all succeeded."""
        generator = self._generator or next(
            (each for each in generators() if re.search(each.signature, stdout, re.MULTILINE)), None
        )
        metrics = self._parse(generator, stdout, stderr) if generator else LoadMetrics()
        metrics = with_custom(metrics, custom or {}, stdout, stderr)
        name = metrics.generator or "The load"
        is_empty = metrics.throughput is None and metrics.operations is None
        if generator and is_empty and self._needs_result:
            raise JobFailed(f"{name} printed no result.", "Check its arguments.")
        if any(n is not None and n <= 0 for n in (metrics.operations, metrics.throughput)):
            raise JobFailed(
                f"{name} completed no operations.",
                "Check that the server answers the load's requests. If it listens before it is "
                "ready, give --prepare a command that waits for its first answer.",
            )
        times = (metrics.seconds, metrics.latency.mean, *metrics.latency.percentiles.values())
        if any(each is not None and each < 0 for each in times):
            raise JobFailed(f"{name} reports a negative time.", "Run it by hand to see its report.")
        return _completed(metrics, seconds)

    def verify(self) -> None:
        """Ask the server, still running, about failures that the load's output cannot show."""
        if self._generator:
            self._generator.verify(self._arguments)

    def _parse(self, generator: Generator, stdout: str, stderr: str) -> LoadMetrics:
        if (reports := len(re.findall(generator.signature, stdout, re.MULTILINE))) > 1:
            raise JobFailed(
                f"The load printed {reports} {generator.name} reports, and only one can count.",
                "Run it once, and move any warm-up to the prepare step.",
            )
        try:
            metrics = generator.parse(self._arguments, stdout, stderr)
        except (ValueError, LookupError, ArithmeticError) as error:
            raise JobFailed(
                f"{generator.name}'s report is cut short or in an unknown form.",
                "Run it by hand to see that it finishes.",
            ) from error
        return metrics.model_copy(update={"generator": generator.name})


def _identify(command: Sequence[str]) -> tuple[Generator | None, list[str] | None]:
    names = [PurePath(word).name for word in command]
    for position, name in enumerate(names if names[0] in _WRAPPERS else names[:1]):
        for generator in generators():
            if name in generator.programs:
                return generator, [*map(generator.respell, command[position + 1 :])]
    return None, None


def _completed(metrics: LoadMetrics, wall_seconds: float) -> LoadMetrics:
    """Fill in whichever of operations, throughput and seconds follow from the others."""
    operations, throughput, seconds = metrics.operations, metrics.throughput, metrics.seconds
    if operations and throughput:
        seconds = seconds or operations / throughput
    elif operations:
        seconds = seconds or wall_seconds
        throughput = operations / seconds
    elif throughput and seconds:
        operations = round(throughput * seconds)
    known = {"operations": operations, "throughput": throughput, "seconds": seconds}
    return metrics.model_copy(update=known)
