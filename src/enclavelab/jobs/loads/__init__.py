"""Reading what a load generator printed. A file here that defines `GENERATOR` adds one."""

from enclavelab.jobs.loads.metrics import Latency, LoadMetrics

__all__ = ["Latency", "LoadMetrics"]
