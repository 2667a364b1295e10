"""SGX-LKL, which runs one process on a Linux kernel inside the enclave."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

from enclavelab.runtimes.interface import Runtime

if TYPE_CHECKING:
    from enclavelab.runtimes.backend import Backend
    from enclavelab.runtimes.configuring.request import Draft, Request


class SgxLklRuntime(Runtime):
    name, title, space = "sgx-lkl", "SGX-LKL", "sgx-lkl"
    model, always_calls = "gramine", "mn"
    programs, tells_version = ("sgx-lkl-run-oe", "sgx-lkl-run"), True
    install = "Build SGX-LKL (https://github.com/lsds/sgx-lkl), and put its launcher on your PATH."
    setting_keys: ClassVar = {
        "enclave_bytes": "SGXLKL_HEAP",
        "stack_bytes": "SGXLKL_STACK_SIZE",
        **{
            name: f"SGXLKL_{name.upper()}"
            for name in ("ethreads", "sthreads", "espins", "esleep", "sspins", "ssleep")
        },
    }
    main_file = "enclave-config.json"

    def priced_as(self, calling: str) -> str:
        return "scone" if calling == "mn" else self.model

    def backends(self) -> Mapping[str, type[Backend]]:
        from enclavelab.runtimes.sgx_lkl.running import SgxLkl

        return {self.name: SgxLkl}

    def draft(self, request: Request) -> Draft:
        from enclavelab.runtimes.sgx_lkl.writing import draft

        return draft(request)


RUNTIME = SgxLklRuntime()
