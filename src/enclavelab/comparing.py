"""What changed between two results."""

from enclavelab.predict.comparing import compare

__all__ = ["compare"]
