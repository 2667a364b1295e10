"""Measuring jobs on backends: repeats in a fair order, robust figures, and reasons for doubt."""

from enclavelab.measure.repeats import measure, measure_variants
from enclavelab.measure.sampling import take_sample
from enclavelab.measure.serving import keep_serving
from enclavelab.measure.variants import Variant

__all__ = ["Variant", "keep_serving", "measure", "measure_variants", "take_sample"]
