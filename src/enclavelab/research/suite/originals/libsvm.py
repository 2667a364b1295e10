"""LIBSVM's `svm-train`, on two overlapping classes like the rewrite's. It was tested with version
3.24, from Debian's `libsvm-tools`.

It trains at its defaults, with 128 features, and the whole run is timed, with reading the data.
Only the cache's size and the number of rows follow the EPC.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from enclavelab.core.units import MIB
from enclavelab.jobs import Outcome
from enclavelab.research.suite.kernels import kernel_arguments
from enclavelab.research.suite.originals.original import (
    Original,
    batch_job,
    printed,
    with_figures,
    wrong_answer,
)
from enclavelab.research.suite.originals.versions import packaged
from enclavelab.research.suite.workload import Case, CaseRequest
from enclavelab.results.measurement import Sample

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    _Array = NDArray[np.float64]

_PROCESS_BYTES = 3 * MIB
_NODE_BYTES = 16  # A feature's index and value. One more ends the row.
_SOLVER_ROW_BYTES = 128
_KERNEL_BYTES = 4
# The classes overlap, so the solver needs the kernels of at least this share of the rows.
_SUPPORT_SHARE = 0.5
_LEAST_ROWS = 200
_DECIMALS = 3
_CHECKED_ROWS = 100
# The solver stops within 0.001 of the optimum, by gradients that it keeps in single precision.
_TOLERANCE = 0.01
_SECONDS_PER_ROW_SQUARED = 2e-7


def examples(rows: int, features: int, seed: int) -> "tuple[_Array, _Array]":
    """Labels and rows. The classes' centres are two standard deviations apart."""
    import numpy as np

    labels = np.resize([1.0, -1.0], rows)
    noise = np.random.default_rng(seed).uniform(-1, 1, (rows, features))
    return labels, (noise + labels[:, None] / math.sqrt(3 * features)).round(_DECIMALS)


def _write(path: Path, labels: "_Array", rows: "_Array") -> None:
    import numpy as np

    cells = (f"{index + 1}:%.{_DECIMALS}f" for index in range(rows.shape[1]))
    np.savetxt(path, np.column_stack([labels, rows]), " ".join(["%d", *cells]))


def flaw(model: str, labels: "_Array", rows: "_Array") -> str | None:
    """Why a model is not the optimum at LIBSVM's defaults, by its constraints and some rows."""
    import numpy as np

    head, _, body = model.partition("\nSV\n")
    fields = {line.partition(" ")[0]: line.partition(" ")[2] for line in head.splitlines()}
    try:
        lines = [line.split() for line in body.splitlines()]
        weights = np.array([float(line[0]) for line in lines])
        vectors = np.array([[float(cell.split(":")[1]) for cell in line[1:]] for line in lines])
        vectors = vectors.reshape(int(fields["total_sv"]), rows.shape[1])
        rho = float(fields["rho"])
    except (ValueError, LookupError):
        return "its model cannot be read"
    if not (np.all(np.abs(weights) <= 1) and abs(weights.sum()) <= _TOLERANCE):
        return "its model breaks the constraints"
    for label, row in zip(labels[:_CHECKED_ROWS], rows, strict=False):
        distances = ((vectors - row) ** 2).sum(axis=1)
        margin = label * (weights @ np.exp(-distances / rows.shape[1]) - rho) - 1
        alpha = label * weights[distances < 1e-9].sum()
        is_optimal = (alpha >= 1 or margin >= -_TOLERANCE) and (alpha == 0 or margin <= _TOLERANCE)
        if alpha < 0 or not is_optimal:
            return "its model is not the optimum"
    return None


def _case(path: str, kernel: Case, request: CaseRequest) -> Case:
    given = kernel_arguments(kernel.job.target.command)
    rows, features, cache = (int(given[name]) for name in ("rows", "features", "cache"))
    row_bytes = (features + 1) * _NODE_BYTES + _SOLVER_ROW_BYTES
    if not request.paper:
        # The fewest rows whose kernels fill what the rows themselves leave of the footprint.
        room, square = (
            max(0, request.footprint_bytes - _PROCESS_BYTES),
            _KERNEL_BYTES * _SUPPORT_SHARE,
        )
        root = (math.sqrt(row_bytes**2 + 4 * square * room) - row_bytes) / (2 * square)
        rows = max(_LEAST_ROWS, math.ceil(root))
        cache = max(MIB // 16, room - rows * row_bytes)
    kernels = min(cache, int(rows**2 * _KERNEL_BYTES * _SUPPORT_SHARE))
    data, model = request.scratch / "examples", request.scratch / "model"

    def prepare() -> None:
        if not data.exists():
            _write(data, *examples(rows, features, request.seed))
        model.unlink(missing_ok=True)

    def read(sample: Sample, outcome: Outcome) -> Sample:
        (steps,) = printed("LIBSVM", r"optimization finished, #iter = (\d+)", outcome)
        (objective,) = printed("LIBSVM", r"^obj = (-?[\d.]+),", outcome)
        (vectors,) = printed("LIBSVM", r"^Total nSV = (\d+)", outcome)
        text = model.read_text(errors="replace") if model.exists() else ""
        if why := flaw(text, *examples(rows, features, request.seed)):
            raise wrong_answer("LIBSVM", why, outcome)
        return with_figures(
            sample, {"objective": objective, "support_vectors": vectors}, int(steps)
        )

    return replace(
        kernel,
        job=batch_job([path, "-m", f"{cache / MIB:.3f}", data, model], request),
        # The model is checked from outside.
        mounts={str(request.scratch): "allowed"},
        footprint_bytes=_PROCESS_BYTES + rows * row_bytes + kernels,
        disk_bytes=2 * rows * features * 12,
        expected_seconds=rows**2 * _SECONDS_PER_ROW_SQUARED,
        prepare=prepare,
        read=read,
    )


ORIGINAL = Original("LIBSVM", ("gauge/svm",), "svm-train", packaged, _case)
