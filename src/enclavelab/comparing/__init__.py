"""What changed between two results, by cause."""

from enclavelab.comparing.difference import compare

__all__ = ["compare"]
