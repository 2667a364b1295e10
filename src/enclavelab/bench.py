"""The benchmark suite."""

import sys

from enclavelab.research.suite import analysis, bench, kernel_command, servers
from enclavelab.research.suite.analysis import crossover

__all__ = ["analysis", "bench", "kernel_command", "servers"]
sys.modules[f"{__name__}.servers"] = servers
sys.modules[f"{__name__}.analysis"] = analysis
sys.modules[f"{__name__}.analysis.crossover"] = crossover
