"""Counts and latencies of EPC faults, evictions and load-backs, from probes in the SGX driver.

    with epc_probes() as probes:
        before = probes.totals()
        ...
        window = {name: now.since(before[name]) for name, now in probes.totals().items()}

The probes are in a group of their own and are read through perf events, so no trace buffer,
tracer or probe of anyone else is touched. Nothing is mounted.
"""

import errno
import itertools
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from enclavelab.core.machine import read_setting
from enclavelab.core.units import parse_processors
from enclavelab.processes.call_timer import Calls, CallTimer, Probe

# The in-kernel driver's name, then the out-of-tree driver's.
FUNCTIONS = {
    "epc_faults": ("sgx_vma_fault",),
    "epc_evictions": ("sgx_encl_ewb", "sgx_ewb"),
    "epc_load_backs": ("sgx_encl_eldu", "sgx_eldu"),
}
_SYMBOL = re.compile(r" [tT] ((sgx_\w+)(?:\.(?:isra|constprop|llvm)\.\d+)*)(?=\s|$)")
_OUR_PROBE = re.compile(r"^\w+:(enclavelab_(\d+)_\d+/\w+) ", re.MULTILINE)
_TRACEPOINT = 2
_MOST_CALLS_AT_ONCE = 1024  # faults sleep on a lock, so the kernel's default is too few
_groups = itertools.count()


@dataclass(frozen=True)
class EpcProbes:
    reason: str | None = None
    """Why some or all of the figures are missing."""
    timer: CallTimer | None = None

    def totals(self) -> dict[str, Calls]:
        """Machine-wide running totals, by the keys of `FUNCTIONS`. Empty without probes."""
        return self.timer.totals() if self.timer else {}


def why_no_probes(root: Path = Path("/")) -> str | None:
    """What stands in the way of probing, if anything. Changes nothing."""
    if os.geteuid() != 0:
        return "Probing the SGX driver needs root."
    if _tracefs(root) is None:
        return "Probing the SGX driver needs a kernel with kprobes, and tracefs mounted."
    if not _symbols(root):
        return "This kernel has no SGX driver to probe."
    return None


@contextmanager
def epc_probes(root: Path = Path("/")) -> Iterator[EpcProbes]:
    """Probe the driver of the machine whose /proc and /sys are under `root`, where that can be."""
    if (reason := why_no_probes(root)) or (tracefs := _tracefs(root)) is None:
        yield EpcProbes(reason)
        return
    with ExitStack() as held:
        try:
            probes = _start(root, tracefs, held)
        except OSError as error:
            fix = " Raise `ulimit -n`." if error.errno == errno.EMFILE else ""
            probes = EpcProbes(
                f"The kernel refused to probe the SGX driver: {error.strerror}.{fix}"
            )
            held.close()
        yield probes


def _start(root: Path, tracefs: Path, held: ExitStack) -> EpcProbes:
    for name, pid in _OUR_PROBE.findall(read_setting(tracefs / "kprobe_events")):
        if not (root / "proc" / pid).exists():
            _remove(tracefs, name)
    group = f"enclavelab_{os.getpid()}_{next(_groups)}"

    def define(kind: str, name: str, symbol: str) -> Probe:
        _remove(tracefs, f"{group}/{name}")  # left by a killed run that had this process id
        held.callback(_remove, tracefs, f"{group}/{name}")
        _command(tracefs, f"{kind}:{group}/{name} {symbol}")
        return Probe(_TRACEPOINT, int((tracefs / "events" / group / name / "id").read_text()))

    pairs = {
        name: (define("p", name, symbol), define(f"r{_MOST_CALLS_AT_ONCE}", f"{name}_end", symbol))
        for name, symbol in _symbols(root).items()
    }
    online = (root / "sys/devices/system/cpu/online").read_text()
    timer = CallTimer(pairs, parse_processors(online))
    held.callback(timer.close)
    missing = " or ".join(name for name in FUNCTIONS if name not in pairs)
    return EpcProbes(
        f"This driver has no function to probe for {missing}." if missing else None, timer
    )


def _tracefs(root: Path) -> Path | None:
    mounts = [line.split() for line in read_setting(root / "proc/mounts").splitlines()]
    places = (root / mount[1].lstrip("/") for mount in mounts if mount[2:3] == ["tracefs"])
    return next((place for place in places if os.path.exists(place / "kprobe_events")), None)


def _symbols(root: Path) -> dict[str, str]:
    """The driver's symbol for each figure, with any suffix that the compiler gave it."""
    known = {name: whole for whole, name in _SYMBOL.findall(read_setting(root / "proc/kallsyms"))}
    return {
        figure: known[name]
        for figure, names in FUNCTIONS.items()
        for name in reversed(names)
        if name in known
    }


def _command(tracefs: Path, line: str) -> None:
    # Opening this file to truncate it would delete every probe on the machine.
    with open(os.open(tracefs / "kprobe_events", os.O_WRONLY | os.O_APPEND), "wb", 0) as file:
        os.write(file.fileno(), f"{line}\n".encode())


def _remove(tracefs: Path, name: str) -> None:
    with suppress(OSError):  # the kernel refuses if it is gone already, or in use
        _command(tracefs, f"-:{name}")
