"""Train a support vector machine, whose kernel cache is most of its memory."""

import math
from collections.abc import Iterator

from enclavelab.core.units import MIB
from enclavelab.research.suite import ALL_SIZES, Case, Request, Workload, kernel_case
from enclavelab.research.suite.workloads.gauge._process import PROCESS_BYTES, data_bytes

_PAPER_ROWS = {"low": 4000, "medium": 6000, "high": 10_000}
_LIBSVM_CACHE_BYTES = 100 * MIB
_FEATURES = 128
_FLOAT_BYTES = 4
_ROW_BYTES = _FEATURES * _FLOAT_BYTES + 64  # With the solver's own arrays.
# The classes overlap, so the solver needs the kernels of at least this share of the rows.
_SUPPORT_SHARE = 1 / 3
_SECONDS_PER_ROW_SQUARED = 3e-8


def cases(request: Request) -> Iterator[Case]:
    if request.paper:
        rows, cache = _PAPER_ROWS[request.level], _LIBSVM_CACHE_BYTES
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
        {"rows": rows, "features": _FEATURES, "cache": cache, "seed": request.seed},
        footprint_bytes=footprint,
        expected_seconds=rows**2 * _SECONDS_PER_ROW_SQUARED,
    )


WORKLOAD = Workload("gauge/svm", "CPU, the EPC", cases, sizes=ALL_SIZES)
