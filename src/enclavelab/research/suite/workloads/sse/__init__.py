"""The workloads of the paper on Security Service Engines."""
