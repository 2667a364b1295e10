"""Building ports/sgx-sdk with Intel's SGX SDK, for the backend `sgx-sdk`."""
