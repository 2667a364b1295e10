"""Write 1 GiB in 4 MiB blocks and read it back, in a plain file and in an encrypted one."""

from collections.abc import Iterator

from enclavelab.core.units import MIB
from enclavelab.research.suite import Case, Request, Workload, kernel_case

_BLOCK_BYTES = 4 * MIB
_BLOCKS, _QUICK_BLOCKS = 256, 4
_BYTES_PER_SECOND = 400e6
_MOUNTS = {"plain": "allowed", "encrypted": "encrypted"}


def cases(request: Request) -> Iterator[Case]:
    blocks = _QUICK_BLOCKS if request.quick else _BLOCKS
    for files, kind in _MOUNTS.items():
        yield kernel_case(
            "gauge/io",
            request,
            {"block": _BLOCK_BYTES, "blocks": blocks, "seed": request.seed},
            point={"files": files},
            changes={"recovery": False},  # The paper's Graphene had none.
            mounts={str(request.scratch): kind},
            disk_bytes=blocks * _BLOCK_BYTES,
            expected_seconds=blocks * _BLOCK_BYTES / _BYTES_PER_SECOND,
        )


WORKLOAD = Workload("gauge/io", "file copies, encrypted files", cases)
