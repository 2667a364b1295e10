"""SGX-LKL."""
