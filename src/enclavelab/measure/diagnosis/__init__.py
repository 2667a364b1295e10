"""What this machine has for enclavelab, and how to get what is missing."""

from enclavelab.measure.diagnosis.diagnosing import diagnose

__all__ = ["diagnose"]
