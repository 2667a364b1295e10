"""Measuring jobs on backends: repeats in a fair order, robust figures, and reasons for doubt."""

from enclavelab.measuring.repeats import measure, measure_variants
from enclavelab.measuring.sampling import take_sample
from enclavelab.measuring.serving import keep_serving
from enclavelab.measuring.variants import Variant

__all__ = ["Variant", "keep_serving", "measure", "measure_variants", "take_sample"]
