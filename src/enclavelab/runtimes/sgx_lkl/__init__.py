"""SGX-LKL, which runs one process on a Linux kernel inside the enclave."""

from typing import ClassVar

from enclavelab.runtimes.interface import Runtime

MAIN_FILE = "enclave-config.json"


class SgxLklRuntime(Runtime):
    name, title = "sgx-lkl", "SGX-LKL"
    model, always_calls = "gramine", "mn"
    programs, tells_version = ("sgx-lkl-run-oe", "sgx-lkl-run"), True
    install = "Build SGX-LKL (https://github.com/lsds/sgx-lkl), and put its launcher on your PATH."
    setting_keys: ClassVar = {
        "enclave_bytes": "SGXLKL_HEAP",
        "stack_bytes": "SGXLKL_STACK_SIZE",
        "thread_slots": "SGXLKL_MAX_USER_THREADS",
        **{
            name: f"SGXLKL_{name.upper()}"
            for name in ("ethreads", "sthreads", "espins", "esleep", "sspins", "ssleep")
        },
    }
    main_file = MAIN_FILE

    def priced_as(self, calling: str) -> str:
        return "scone" if calling == "mn" else self.model


RUNTIME = SgxLklRuntime()
