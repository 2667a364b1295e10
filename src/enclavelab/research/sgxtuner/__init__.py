"""Turning SGXTuner's conf.xml into a job file."""

from enclavelab.research.sgxtuner.importing import Imported, import_sgxtuner

__all__ = ["Imported", "import_sgxtuner"]
