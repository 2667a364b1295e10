"""What `gramine-direct` and `gramine-sgx` share."""
