"""Reports whose workload is not public, or not described fully."""

NOT_REPRODUCED = {
    "gh1079-pytorch": "The model is private, and the thread count is not stated.",
    "occlum912-resnet18": "It is one uncontrolled report: the processor, EPC and thread count are "
    "not known.",
    "gtdx-candle-t1": "The model is not stated.",
    **dict.fromkeys(
        (f"duckdb-ce_sgx_gcm{variant}" for variant in ("", "_malloc", "_malloc_numa")),
        "It needs a 64 GiB enclave's data, and the machine and thread count are not stated.",
    ),
}
