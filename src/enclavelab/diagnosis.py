"""What this machine can do."""

from enclavelab.measure.diagnosis import diagnose

__all__ = ["diagnose"]
