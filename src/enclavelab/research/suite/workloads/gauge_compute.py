"""The kernels of SGXGauge (Kumar, Panda and Sarangi, ISPASS 2022) that compute or use files."""

import math
from collections.abc import Iterator

from enclavelab.core.units import MIB
from enclavelab.research.suite.kernels import kernel_case, kernel_job
from enclavelab.research.suite.workload import ALL_FORMS, ALL_SIZES, Case, CaseRequest, Workload
from enclavelab.research.suite.workloads.gauge_memory import PROCESS_BYTES, data_bytes

# The paper made about a million ECALLs for each block, from 16 threads.
_PAPER_BITS, _PAPER_THREADS = 20, 16
_BITS, _QUICK_BITS = 17, 12
_HASH_SECONDS = 1e-6

_BLOCK_BYTES = 4 * MIB
_BLOCKS, _QUICK_BLOCKS = 256, 4
_IO_BYTES_PER_SECOND = 400e6
_MOUNTS = {"plain": "allowed", "encrypted": "encrypted"}

_CRYPTO_BYTES_PER_SECOND = 250e6

_LIBSVM_CACHE_BYTES = 100 * MIB
_FEATURES = 128
_FLOAT_BYTES = 4
_ROW_BYTES = _FEATURES * _FLOAT_BYTES + 64  # With the solver's own arrays.
# The classes overlap, so the solver needs the kernels of at least this share of the rows.
_SUPPORT_SHARE = 1 / 3
_SECONDS_PER_ROW_SQUARED = 3e-8


def blockchain(request: CaseRequest) -> Iterator[Case]:
    """Threads mine a chain of blocks, with an ECALL for each hash."""
    blocks = request.by_level(3, 5, 8)
    bits, threads = _QUICK_BITS if request.quick else _BITS, max(2, request.cores)
    if request.paper:
        bits, threads = _PAPER_BITS, _PAPER_THREADS
    arguments = {"blocks": blocks, "bits": bits, "threads": threads}
    seconds = blocks * 2**bits * _HASH_SECONDS / min(threads, request.cores)
    yield kernel_case("gauge/blockchain", request, arguments, expected_seconds=seconds)


def empty(request: CaseRequest) -> Iterator[Case]:
    """A program that does nothing, so that all its cost is the enclave's start-up."""
    # There is no measured phase to read: the whole run is what is timed.
    yield Case(kernel_job("micro/nothing", request, {"count": 1}), expected_seconds=0.01)


def io(request: CaseRequest) -> Iterator[Case]:
    """Write 1 GiB in 4 MiB blocks and read it back, in a plain file and in an encrypted one."""
    blocks = _QUICK_BLOCKS if request.quick else _BLOCKS
    for files, kind in _MOUNTS.items():
        yield kernel_case(
            "gauge/io",
            request,
            {"block": _BLOCK_BYTES, "blocks": blocks},
            point={"files": files},
            changes={"recovery": False},  # The paper's Graphene had none.
            mounts={str(request.scratch): kind},
            disk_bytes=blocks * _BLOCK_BYTES,
            expected_seconds=blocks * _BLOCK_BYTES / _IO_BYTES_PER_SECOND,
        )


def openssl(request: CaseRequest) -> Iterator[Case]:
    """Read an encrypted file whole, decrypt it, process it, encrypt it and write it."""
    in_paper = request.by_level(76, 88, 151) * MIB
    size = in_paper if request.paper else data_bytes(request.footprint_bytes)
    yield kernel_case(
        "gauge/openssl",
        request,
        {"bytes": size},
        # The workload encrypts its files itself.
        mounts={str(request.scratch): "allowed"},
        footprint_bytes=size + PROCESS_BYTES,
        disk_bytes=2 * size,
        expected_seconds=size / _CRYPTO_BYTES_PER_SECOND,
    )


def svm(request: CaseRequest) -> Iterator[Case]:
    """Train a support vector machine, whose kernel cache is most of its memory."""
    if request.paper:
        rows, cache = request.by_level(4000, 6000, 10_000), _LIBSVM_CACHE_BYTES
        kernels = min(cache, int(rows**2 * _FLOAT_BYTES * _SUPPORT_SHARE))
        footprint = PROCESS_BYTES + rows * _ROW_BYTES + kernels
    else:
        footprint = request.footprint_bytes
        room = data_bytes(footprint)
        rows = math.isqrt(int(room / _FLOAT_BYTES / _SUPPORT_SHARE))
        cache = max(0, room - rows * _ROW_BYTES)
    yield kernel_case(
        "gauge/svm",
        request,
        {"rows": rows, "features": _FEATURES, "cache": cache},
        footprint_bytes=footprint,
        expected_seconds=rows**2 * _SECONDS_PER_ROW_SQUARED,
    )


WORKLOADS = [
    Workload(
        "gauge/blockchain",
        "CPU, ECALLs, threads",
        blockchain,
        ALL_FORMS,
        ALL_SIZES,
        description="Threads mine 3, 5 or 8 blocks in almost no memory, and a port makes an "
        "ECALL for each hash. The paper gives no difficulty. Ours averages its "
        "million ECALLs for a block at its sizes, but the count varies widely with "
        "the seed.",
    ),
    Workload(
        "gauge/empty",
        "start-up",
        empty,
        description="Does nothing, so all of its cost is the enclave's start-up.",
    ),
    Workload(
        "gauge/io",
        "file copies, encrypted files",
        io,
        description="Writes 1 GiB and reads it back, in an allowed file and in an encrypted "
        "one. The rewrite syncs nothing, so it measures the page cache and not the "
        "disk.",
    ),
    Workload(
        "gauge/openssl",
        "copies, OCALLs, the EPC",
        openssl,
        ALL_FORMS,
        ALL_SIZES,
        description="Reads a file whole, decrypts it, processes it, encrypts it and writes it. "
        "The rewrite has its own AES-128-CTR, and does not use OpenSSL.",
    ),
    Workload(
        "gauge/svm",
        "CPU, the EPC",
        svm,
        sizes=ALL_SIZES,
        description="Trains a support vector machine, whose cache is most of its memory. The "
        "rewrite computes less between page faults than LIBSVM does, so paging "
        "weighs more in its slowdown.",
    ),
]
