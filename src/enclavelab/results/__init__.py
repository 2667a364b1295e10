"""Result documents: what commands write as JSON, and what reports are made from."""

from enclavelab.results.advice import Advice
from enclavelab.results.document import FORMAT, Basis, Document
from enclavelab.results.finding import Evidence, Finding, Gain
from enclavelab.results.measurement import Measurement
from enclavelab.results.prediction import Prediction
from enclavelab.results.storage import read_result, write_result

__all__ = [
    "FORMAT",
    "Advice",
    "Basis",
    "Document",
    "Evidence",
    "Finding",
    "Gain",
    "Measurement",
    "Prediction",
    "read_result",
    "write_result",
]
