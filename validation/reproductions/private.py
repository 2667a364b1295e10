"""Reports whose workload is not public."""

NOT_REPRODUCED = {"gh1079-pytorch": "The model is private, and the thread count is not stated."}
