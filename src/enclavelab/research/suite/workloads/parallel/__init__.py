"""The workloads of D'Agostino and Khan's study of enclave parallelism (SEED 2021)."""
