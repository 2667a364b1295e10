"""Threads mine a chain of blocks, with an ECALL for each hash."""

from collections.abc import Iterator

from enclavelab.research.suite import ALL_FORMS, ALL_SIZES, Case, Request, Workload, kernel_case

_BLOCKS = {"low": 3, "medium": 5, "high": 8}
# The paper made about a million ECALLs for each block, from 16 threads.
_PAPER_BITS, _PAPER_THREADS = 20, 16
_BITS, _QUICK_BITS = 17, 12
_HASH_SECONDS = 1e-6


def cases(request: Request) -> Iterator[Case]:
    blocks = _BLOCKS[request.level]
    bits, threads = _QUICK_BITS if request.quick else _BITS, max(2, request.cores)
    if request.paper:
        bits, threads = _PAPER_BITS, _PAPER_THREADS
    arguments = {"blocks": blocks, "bits": bits, "threads": threads, "seed": request.seed}
    seconds = blocks * 2**bits * _HASH_SECONDS / min(threads, request.cores)
    yield kernel_case("gauge/blockchain", request, arguments, expected_seconds=seconds)


WORKLOAD = Workload("gauge/blockchain", "CPU, ECALLs, threads", cases, ALL_FORMS, ALL_SIZES)
