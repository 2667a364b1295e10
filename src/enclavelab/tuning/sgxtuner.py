"""Reading SGXTuner's files."""

from enclavelab.research.sgxtuner import import_sgxtuner

__all__ = ["import_sgxtuner"]
