"""The microbenchmarks: those that constants are fitted to, and those held out to check the fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from enclavelab.core.units import KIB, MIB, PAGE_BYTES, format_size

GROUPS = {
    "transitions": ("ocall_ns", "refill_ns", "aex_ns"),
    "copies": ("copy_byte_ns",),
    "clock": ("clock_fast_path", "clock_read_ns"),
    "file-crypto": ("hash_byte_ns", "gcm_byte_ns"),
    "allocation": ("zero_byte_ns", "first_use_ns"),
    "memory": ("cache_miss_ns", "engine_transfer_ns"),
    "paging": ("epc_bytes", "epc_fault_ns"),
    "start-up": ("build_ns", "build_page_ns", "build_evict_ns"),
}
"""The constants that each group fits.

A fitted constant also takes up any error in those that its benchmark uses but that stay the base's:

- `ocall_ns` in `libos_call_ns` and `libos_io_ns`
- `refill_ns` in `refill_work_ns`, and `aex_ns` in `host_signal_ns`
- those of file-crypto in `gcm_setup_ns` and `host_byte_ns`
- those of allocation in `libos_map_ns`
- those of memory in `cold_page_ns`, `tlb_miss_ns` and `store_bypass_share`
- those of paging in `version_array_share` and `libos_resident_bytes`
- those of start-up in the runtime's other work in a fork, each of which builds an enclave

Three are hard to recover. `refill_ns` is a small difference between two long stretches of work, and
comes out high. `aex_ns` is what is left after an OCALL and a signal. On the emulator a scan gains
about 5 ns for each line whatever is charged, so a smaller `cache_miss_ns` is lost. Larger ones came
back within 14%.
"""

INPUTS = {"allowed/small": 128 * KIB, "allowed/large": 4 * MIB, "trusted/data": 256 * KIB}
"""Files to be there beforehand, and their sizes. A folder's name is the kind of its files."""
OUTPUT = "encrypted/data"


@dataclass(frozen=True)
class Benchmark:
    name: str
    group: str
    kernel: str
    """Its name in the `micro` group of the workload executable."""
    count: int = 1
    """Operations in a batch."""
    batches: int = 31
    arguments: Mapping[str, int | str] = field(default_factory=dict)
    enclave_bytes: int = 256 * MIB
    held_out: bool = False
    repeats: int = 1
    """Runs in each round: more where the cost is small beside the native time."""

    @property
    def is_sweep(self) -> bool:
        """Whether each operation reuses one page, after all the others."""
        return self.kernel == "pages" and "random" not in self.arguments

    @property
    def is_startup(self) -> bool:
        """Whether the whole run is timed, from outside."""
        return self.kernel == "nothing"


def enclave_for(data_bytes: int) -> int:
    """A size that holds the data, an index of its pages and the runtime."""
    return 1 << (data_bytes + data_bytes // 64 + 96 * MIB).bit_length()


def sweep(
    data_bytes: int, name: str = "", group: str = "paging", batches: int = 1, lines: int = 1
) -> Benchmark:
    """Reads each page in turn, so that all of them miss in any smaller memory."""
    return Benchmark(
        name or f"sweep of {format_size(data_bytes)}",
        group,
        "pages",
        data_bytes // PAGE_BYTES,
        batches,
        {"bytes": data_bytes, "lines": lines},
        enclave_for(data_bytes),
    )


def benchmarks(epc_bytes: int, llc_bytes: int, pages: bool) -> list[Benchmark]:
    """All of them. With `pages`, the machine has the memory to overflow the EPC."""
    small, large, trusted = ({"path": path} for path in INPUTS)
    encrypted: dict[str, int | str] = {"path": OUTPUT, "create": MIB}
    scanned = min(max(64 * MIB, 2 * llc_bytes), epc_bytes * 2 // 3)
    # A batch takes milliseconds, so that reading the clock is a small part of it.
    suite = [
        Benchmark("1-byte read", "transitions", "read", 1000, 15, small),
        Benchmark(
            "call after work", "transitions", "refill", 60, 41, {**small, "pages": 256}, repeats=2
        ),
        Benchmark("raw syscall", "transitions", "raw", 400, 11),
        Benchmark(
            "128 KiB read", "copies", "read", 300, 9, {**small, "bytes": 128 * KIB}, repeats=4
        ),
        Benchmark("clock read", "clock", "clock", 50_000, 7),
        Benchmark("trusted read", "file-crypto", "read", 50, 11, {**trusted, "bytes": 16 * KIB}),
        Benchmark("encrypted read", "file-crypto", "read", 64, 15, {**encrypted, "bytes": 4 * KIB}),
        Benchmark("map and unmap", "allocation", "map", 20, 11, {"bytes": 4 * MIB}),
        # In an enclave that fits the EPC, so that no first use is an EPC fault.
        Benchmark(
            "first use", "allocation", "fresh", 4, 7, {"bytes": 512 * KIB}, 64 * MIB, repeats=2
        ),
        sweep(scanned, "scan beyond the cache", "memory", batches=5, lines=64),
        *(
            Benchmark(f"fork of {mib} MiB", "start-up", "fork", 1, 1, {"warmup": 0}, mib * MIB)
            for mib in (32, 64, 256)
        ),
        Benchmark("start-up", "start-up", "nothing", 1, 1, enclave_bytes=128 * MIB),
    ]
    checks: list[tuple[str, str, str, int, dict[str, int | str]]] = [
        ("pipe round trip", "transitions", "pipe", 50, {"bytes": 512}),
        ("streaming read", "copies", "read", 128, {**large, "bytes": 32 * KIB}),
        ("small trusted read", "file-crypto", "read", 16, {**trusted, "bytes": 3000}),
        ("encrypted write", "file-crypto", "write", 256, {**encrypted, "bytes": 1500}),
    ]
    suite += [
        Benchmark(name, group, kernel, count, 9, arguments, held_out=True)
        for name, group, kernel, count, arguments in checks
    ]
    if pages:
        data = epc_bytes * 3 // 2
        arguments: dict[str, int | str] = {"bytes": data, "random": "true"}
        count, enclave = data // PAGE_BYTES, enclave_for(data)
        suite += [
            sweep(data, "sweep beyond the EPC", lines=64),
            Benchmark("random paging", "paging", "pages", count, 1, arguments, enclave, True),
        ]
    return suite
