"""Choosing how to run a job in an enclave."""

import sys

from enclavelab.predict.advice import advise, porting

__all__ = ["advise", "porting"]
sys.modules[f"{__name__}.porting"] = porting
