"""What limits a program in an enclave."""

from enclavelab.results.advice import Bound
from enclavelab.results.prediction import Prediction

_CAUSES: dict[Bound, tuple[str, ...]] = {
    "call": (
        *("transitions", "copies", "library_os", "traps", "clock_reads", "host_work", "polling"),
        *("file_crypto", "pipe_crypto", "fork", "allocation", "edmm"),
    ),
    "memory": ("memory",),
    "paging": ("paging",),
}
# A cost binds once it takes this share of the CPU time.
_BINDING_SHARE = 0.15


def bound(prediction: Prediction) -> tuple[Bound, float]:
    """The class, and the share of the enclave's CPU time that goes on it."""
    added, total = prediction.added_cpu_seconds, prediction.enclave.cpu_seconds
    shares = {
        name: max(sum(added.get(cause, 0) for cause in causes), 0) / (total or 1)
        for name, causes in _CAUSES.items()
    }
    largest = max(shares, key=shares.__getitem__)
    if shares[largest] >= _BINDING_SHARE:
        return largest, shares[largest]
    return "compute", 1 - sum(shares.values())
