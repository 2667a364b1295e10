"""Choosing how to run a job in an enclave, from its profile."""

from enclavelab.predict.advice.advising import advise
from enclavelab.predict.advice.porting import Sensitive

__all__ = ["Sensitive", "advise"]
