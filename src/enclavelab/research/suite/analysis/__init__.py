"""What the suite's samples say: overheads, what explains run time, paging and crossovers."""

from enclavelab.research.suite.analysis.crossover import crossovers
from enclavelab.research.suite.analysis.overheads import overheads
from enclavelab.research.suite.analysis.paging import paging_courses
from enclavelab.research.suite.analysis.regression import explanations
from enclavelab.results import Measurement
from enclavelab.results.analysis import Analysis

__all__ = ["analyze"]


def analyze(measurement: Measurement) -> Analysis:
    """Everything that its entries allow. It runs nothing, so a stored result will do."""
    return Analysis(
        overheads=overheads(measurement),
        explanations=explanations(measurement),
        paging=paging_courses(measurement),
        crossovers=crossovers(measurement),
    )
