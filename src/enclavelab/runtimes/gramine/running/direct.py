"""Gramine's library OS without an enclave."""

from enclavelab.runtimes.gramine.running import messages
from enclavelab.runtimes.gramine.running.runtime import Gramine


class GramineDirect(Gramine):
    tools = ("gramine-direct", "gramine-manifest")
    needs_device = False
    uses_enclave = False
    callings = ("exit",)
    settings_read = ("check_pointers", "mock_yield", "recovery", "stack_bytes")
    keys_ignored = ("sgx.",)
    failures = messages.FAILURES


BACKEND = GramineDirect
