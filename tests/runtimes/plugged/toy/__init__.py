"""A runtime that only gives a program some variables. It is all in this folder."""

from typing import ClassVar

from enclavelab.runtimes.interface import DEBUG, Runtime


class Toy(Runtime):
    name, title, model = "toy", "Toy", "gramine"
    programs, install = ("env",), "Install coreutils."
    setting_keys: ClassVar = {"enclave_bytes": "TOY_MEMORY", "stack_bytes": "TOY_STACK"}
    main_file, suffixes = "{name}.toy", (".toy",)

    def weakens(self, key, value):
        return DEBUG if key == "TOY_DEBUG" and value else None


RUNTIME = Toy()
