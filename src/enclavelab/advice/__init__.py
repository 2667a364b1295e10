"""Choosing how to run a job in an enclave, from its profile."""

from enclavelab.advice.advising import advise
from enclavelab.advice.porting import Sensitive

__all__ = ["Sensitive", "advise"]
