"""What changed between two results, by cause."""

from enclavelab.predict.comparing.difference import compare

__all__ = ["compare"]
