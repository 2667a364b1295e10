"""The machine that a job ran on. Nothing here identifies the host or its user."""

import os
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from enclavelab.core.units import parse_size

_CPUS = Path("/sys/devices/system/cpu")


class Machine(BaseModel, frozen=True):
    """A machine that ran a job. Nothing here identifies the host or its user."""

    cpu_model: str
    """The processor's name."""
    cores: int
    """The physical cores that the job was allowed to use."""
    threads_per_core: int
    """The hardware threads in each core."""
    mhz: float | None
    """The processor's clock rate, if the machine tells it."""
    llc_bytes: int | None
    """The size of the last-level cache."""
    kernel: str
    """The release of Linux."""
    memory_bytes: int
    """The machine's RAM."""


def this_machine() -> Machine:
    cpus = sorted(os.sched_getaffinity(0))
    siblings = (read_setting(_CPUS / f"cpu{cpu}/topology/thread_siblings_list") for cpu in cpus)
    cores = len({shared or cpu for shared, cpu in zip(siblings, cpus, strict=True)})
    first = _CPUS / f"cpu{cpus[0]}"
    info = cpu_info()
    return Machine(
        cpu_model=info.get("model name", "unknown"),
        cores=cores,
        threads_per_core=round(len(cpus) / cores),
        mhz=_mhz(first, info),
        llc_bytes=_last_level_cache(first),
        kernel=os.uname().release,
        memory_bytes=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
    )


def read_setting(path: Path) -> str:
    """What a file of /proc or /sys says, or nothing if it is absent or closed to this user."""
    with suppress(OSError):
        return path.read_text().strip()
    return ""


def cpu_info(root: Path = Path("/")) -> dict[str, str]:
    """The fields of /proc/cpuinfo for the first processor."""
    first_processor = read_setting(root / "proc/cpuinfo").partition("\n\n")[0]
    pairs = (line.partition(":") for line in first_processor.splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}


def _mhz(cpu: Path, info: dict[str, str]) -> float | None:
    # Where the clock scales, /proc/cpuinfo shows its speed this instant, which may be idle.
    for name in ("base_frequency", "cpuinfo_max_freq"):
        if (kilohertz := read_setting(cpu / "cpufreq" / name)).isdigit():
            return int(kilohertz) / 1000
    return float(info["cpu MHz"]) if "cpu MHz" in info else None


def _last_level_cache(cpu: Path) -> int | None:
    sizes = (read_setting(path) for path in cpu.glob("cache/index*/size"))
    return max((parse_size(size) for size in sizes if size), default=None)
