"""What the backends that run a real runtime share. Subclass `RealRuntime`."""

from enclavelab.core.cache import cached
from enclavelab.runtimes.launching.base import Prepared, RealRuntime
from enclavelab.runtimes.launching.failures import KnownFailure
from enclavelab.runtimes.launching.tools import find_tool, run_tool

__all__ = ["KnownFailure", "Prepared", "RealRuntime", "cached", "find_tool", "run_tool"]
