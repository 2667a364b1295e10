"""Counts what Linux runs and touches in each syscall of the simulated workloads.

It boots KERNEL, an x86-64 vmlinuz, in QEMU 7 and follows every instruction. The payload's copy is
left out, since the chip model makes that itself, and so is the peer's receiving on loopback.
It needs qemu-system-x86_64, cpio and a C compiler. It prints the figures of
crates/chip/src/workloads/linux.rs, which says what each means.
"""

import argparse
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

SOURCES = Path(__file__).with_suffix("")
LINE = 64
KERNEL = 1 << 63
FUNCTION_BYTES = 0x100
BOOT = "console=ttyS0 quiet nokaslr mitigations=off init_on_alloc=0 panic=-1 cryptomgr.notests"
ORDERS = {
    "server": [
        *("lseek", "read", "fstat", "open", "close"),
        *("ioctl", "recv", "send", "send-page", "accept"),
    ],
    "database": ["recv-query", "send-query"],
}
"""Calls that share much code are neighbours."""

Instruction = tuple[int, list[tuple[str, int]]]
"""Its address, and its reads and writes."""


@dataclass
class Footprint:
    instructions: int = 0
    code: set[int] = field(default_factory=set)
    data: set[int] = field(default_factory=set)
    written: set[int] = field(default_factory=set)


def boot(kernel: Path, folder: Path) -> str:
    """Leaves the trace in `folder`, and returns the guest's console."""

    def run(*command: str | Path, given: str = "") -> str:
        options = {"capture_output": True, "check": True, "timeout": 300, "encoding": "latin-1"}
        return subprocess.run(command, cwd=folder, input=given, **options).stdout

    run("cc", "-O1", "-static", "-o", "init", SOURCES / "guest.c")
    run("cc", "-O2", "-shared", "-fPIC", "-o", "tracer.so", SOURCES / "tracer.c")
    run("cpio", "-o", "-H", "newc", "-O", "initrd", given="init\n")
    mark = re.search(r"(\w+) T mark\n", run("nm", "init"))[1]
    console = run(
        *("qemu-system-x86_64", "-cpu", "max", "-m", "256", "-nodefaults", "-display", "none"),
        *("-icount", "shift=0", "-serial", "stdio", "-no-reboot", "-kernel", kernel.resolve()),
        *("-initrd", "initrd", "-append", BOOT, "-plugin", f"./tracer.so,mark={mark},out=trace"),
    )
    if "finished" not in console:
        raise SystemExit(f"The guest did not finish:\n{console}")
    return console


def calls(trace: Path) -> Iterator[list[Instruction]]:
    """The turns of a repeated string instruction count as one."""
    call: list[Instruction] = []
    for line in trace.read_text().splitlines():
        kind, _, text = line.partition(" ")
        if kind == "end":
            yield call
            call = []
        elif kind != "i":
            call[-1][1].append((kind, int(text, 16)))
        elif not call or call[-1][0] != int(text, 16):
            call.append((int(text, 16), []))


def without_peer(call: list[Instruction], symbols: dict[str, int]) -> list[Instruction]:
    """Drops the soft interrupt, until the return address that its caller pushed is read again."""
    kept: list[Instruction] = []
    caller, pushed = 0, None
    for at, accesses in call:
        if pushed is not None:
            pushed = None if ("r", pushed) in accesses else pushed
        elif at == symbols["net_rx_action"]:
            pushed = kept[caller][1][0][1]
            del kept[caller:]
        else:
            if 0 <= at - symbols["__local_bh_enable_ip"] < FUNCTION_BYTES:
                caller = len(kept)
            kept.append((at, accesses))
    if pushed is not None:
        raise SystemExit("A soft interrupt never returned: this kernel starts them another way.")
    return kept


def footprint(call: list[Instruction]) -> Footprint:
    found, payload = Footprint(len(call), {at // LINE for at, _ in call}), set()
    for _, accesses in call:
        if any(at < KERNEL for _, at in accesses):
            payload.update(at // LINE for _, at in accesses)
        found.data.update(at // LINE for _, at in accesses)
        found.written.update(at // LINE for kind, at in accesses if kind == "w")
    found.data -= payload
    found.written -= payload
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel", type=Path, metavar="KERNEL")
    with tempfile.TemporaryDirectory() as folder:
        console = boot(parser.parse_args().kernel, Path(folder))
        symbols = {name: int(at, 16) for at, name in re.findall(r"symbol (\w+) . (\w+)", console)}
        rounds = defaultdict(list)
        names = re.findall(r"traced (\S+)", console)
        for name, call in zip(names, calls(Path(folder, "trace")), strict=True):
            rounds[name].append(footprint(without_peer(call, symbols)))
    usual = {
        name: sorted(each, key=lambda it: it.instructions)[len(each) // 2]
        for name, each in rounds.items()
    }
    for workload, names in ORDERS.items():
        print(f"// {workload}")
        before = Footprint()
        for name in names:
            each = usual[name]
            code = [len(each.code), len(each.code - before.code)]
            data = [len(each.data), len(each.data - before.data)]
            before.code |= each.code
            before.data |= each.data
            print(f"{name}: {each.instructions}, {code}, {data}, {len(each.written)}")


if __name__ == "__main__":
    main()
