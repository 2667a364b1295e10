"""The workloads. Each file here lists its own in `WORKLOADS`."""
