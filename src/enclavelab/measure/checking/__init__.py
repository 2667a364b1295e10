"""`check`: trying a job as a runtime would treat it."""
