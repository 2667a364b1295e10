"""The benchmark suite."""

import sys

from enclavelab.research.suite import analysis, servers
from enclavelab.research.suite.analysis import crossover
from enclavelab.research.suite.kernels import kernel_command
from enclavelab.research.suite.running import bench

__all__ = ["analysis", "bench", "kernel_command", "servers"]
sys.modules[f"{__name__}.servers"] = servers
sys.modules[f"{__name__}.analysis"] = analysis
sys.modules[f"{__name__}.analysis.crossover"] = crossover
