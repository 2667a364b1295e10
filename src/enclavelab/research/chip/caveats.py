"""What a reader must know before trusting a simulation's figures."""

from collections.abc import Iterator, Sequence

from enclavelab.core.units import counted
from enclavelab.platforms.quantities import format_value
from enclavelab.research.chip.cases import ChipCase
from enclavelab.research.chip.designs import SOFTWARE
from enclavelab.research.chip.settings import WORKLOADS, defaults, spec_of
from enclavelab.results.simulation import Result

_CODE = "profile.syscall_code_bytes"
_QUEUES = {"mesh": "the mesh", "dram": "DRAM"}


def unused_settings(names: Sequence[str], cases: Sequence[ChipCase]) -> Iterator[str]:
    workload = cases[0].workload.name
    for name in dict.fromkeys(names):
        if name in defaults(WORKLOADS) and not name.startswith(f"{workload}."):
            yield f"{name} has no effect, since the workload is {workload}."
        if name == "software.cluster" and all(case.design != SOFTWARE for case in cases):
            yield f"{name} has no effect, since only --design {SOFTWARE} reads it."


def assumed_code(cases: Sequence[ChipCase]) -> Iterator[str]:
    if cases[0].workload.profile is None:
        return
    said = "A recording does not hold the size of a syscall's code, which can decide the ranking."
    if _CODE in cases[0].point:
        yield f"{said} Each value of {_CODE} is an assumption."
    else:
        size = format_value(spec_of(_CODE), cases[0].values[_CODE])
        yield f"{said} It is assumed to be {size}. Try --sweep {_CODE}=1K,4K,16K."


def untimed_queues(results: Sequence[Result]) -> Iterator[str]:
    for key, name in _QUEUES.items():
        if affected := [each for each in results if each.memory[key]["untimed"]]:
            designs = ", ".join(dict.fromkeys(each.design for each in affected))
            yield (
                f"Queueing for {name} is understated in {counted(len(affected), 'case')} "
                f"({designs}), so throughput may be too high: some requests were too far behind "
                f"the newest to queue. --json counts them in memory.{key}.untimed."
            )
