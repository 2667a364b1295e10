"""Whether a program will run in an enclave."""

from enclavelab.measure.checking.flow import check

__all__ = ["check"]
