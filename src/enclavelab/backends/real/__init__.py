"""What the backends that run a real runtime share. Subclass `RealRuntime`."""

from enclavelab.backends.real.base import Prepared, RealRuntime
from enclavelab.backends.real.failures import KnownFailure
from enclavelab.backends.real.tools import find_tool, run_tool
from enclavelab.core.cache import cached

__all__ = ["KnownFailure", "Prepared", "RealRuntime", "cached", "find_tool", "run_tool"]
