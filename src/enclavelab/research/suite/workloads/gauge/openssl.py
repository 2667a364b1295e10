"""Read an encrypted file whole, decrypt it, process it, encrypt it and write it."""

from collections.abc import Iterator

from enclavelab.core.units import MIB
from enclavelab.research.suite import ALL_FORMS, ALL_SIZES, Case, Request, Workload, kernel_case
from enclavelab.research.suite.workloads.gauge._process import PROCESS_BYTES, data_bytes

_PAPER_BYTES = {"low": 76 * MIB, "medium": 88 * MIB, "high": 151 * MIB}
_BYTES_PER_SECOND = 250e6


def cases(request: Request) -> Iterator[Case]:
    size = _PAPER_BYTES[request.level] if request.paper else data_bytes(request.footprint_bytes)
    yield kernel_case(
        "gauge/openssl",
        request,
        {"bytes": size, "seed": request.seed},
        # The workload encrypts its files itself.
        mounts={str(request.scratch): "allowed"},
        footprint_bytes=size + PROCESS_BYTES,
        disk_bytes=2 * size,
        expected_seconds=size / _BYTES_PER_SECOND,
    )


WORKLOAD = Workload("gauge/openssl", "copies, OCALLs, the EPC", cases, ALL_FORMS, ALL_SIZES)
