"""Servers on loopback, as jobs whose loads check the replies."""

from enclavelab.bench.servers.cases import calling_cases, server_case, thread_sweep
from enclavelab.bench.servers.catalogue import PROGRAMS, server_job
from enclavelab.bench.servers.traffic import Traffic

__all__ = ["PROGRAMS", "Traffic", "calling_cases", "server_case", "server_job", "thread_sweep"]
