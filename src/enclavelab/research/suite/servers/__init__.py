"""Servers on loopback, as jobs whose loads check the replies."""

from enclavelab.research.suite.servers.cases import calling_cases, server_case, thread_sweep
from enclavelab.research.suite.servers.catalogue import PROGRAMS, server_job
from enclavelab.research.suite.servers.traffic import Traffic

__all__ = ["PROGRAMS", "Traffic", "calling_cases", "server_case", "server_job", "thread_sweep"]
