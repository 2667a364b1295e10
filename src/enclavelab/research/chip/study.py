"""The results of the SSE paper's experiments, by its names for the workloads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from enclavelab.research.chip.cases import ChipWorkload
from enclavelab.research.claims import NoFigure
from enclavelab.results.simulation import Result

SGX, SEV, DATABASE = "Server SGX", "Server SEV", "Database"
WORKLOADS = {
    SGX: ChipWorkload("server", "sgx"),
    SEV: ChipWorkload("server", "sev"),
    DATABASE: ChipWorkload("database", "sgx"),
}


@dataclass(frozen=True)
class Study:
    results: Sequence[Result]
    sweeps: Mapping[str, Sequence[Result]]

    @property
    def designs(self) -> list[str]:
        """Those that the chip has room for, with the baseline first."""
        return list(dict.fromkeys(each.design for each in self.results))

    def series(self, name: str, workload: str = SGX) -> list[Result]:
        """A design over its rising workers, or a sweep over its values."""
        found = self.sweeps.get(name) or [each for each in self.results if each.design == name]
        wanted = WORKLOADS[workload]
        if same := [each for each in found if ChipWorkload(each.workload, each.boundary) == wanted]:
            return same
        raise NoFigure(f"The chip has too few cores for {name}.")

    def full(self, name: str, workload: str) -> Result:
        """With the most workers."""
        return self.series(name, workload)[-1]

    def ratio(self, over: str, under: str, workload: str) -> float:
        """Of two throughputs, with the most workers."""
        return self.full(over, workload).throughput / self.full(under, workload).throughput

    def spread(self, sweep: str) -> float:
        """In percent: the highest throughput over the lowest, less one."""
        rates = [each.throughput for each in self.series(sweep)]
        return 100 * (max(rates) / min(rates) - 1)


def in_syscalls(result: Result) -> float:
    """A worker's seconds in the kernel's steps, wherever they run."""
    return result.breakdown["responder_syscall"] + result.breakdown["responder_communication"]
