"""Predict what an unmodified program will cost inside an enclave."""

__version__ = "0.1.0"
