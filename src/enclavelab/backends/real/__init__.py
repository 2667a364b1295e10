"""What the backends that run a real runtime share. Subclass `RealRuntime`."""

from enclavelab.backends.real.base import Prepared, RealRuntime
from enclavelab.backends.real.cache import cached
from enclavelab.backends.real.failures import KnownFailure
from enclavelab.backends.real.tools import find_tool, run_tool

__all__ = ["KnownFailure", "Prepared", "RealRuntime", "cached", "find_tool", "run_tool"]
