"""Measuring a job on backends."""

from enclavelab.measure import measure, measure_variants, take_sample

__all__ = ["measure", "measure_variants", "take_sample"]
