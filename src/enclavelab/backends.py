"""What really runs a job."""

from enclavelab.measure.backends.registry import open_backend

__all__ = ["open_backend"]
