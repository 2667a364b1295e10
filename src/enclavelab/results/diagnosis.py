"""What a machine has, and how to get what it lacks."""

from typing import Literal

from enclavelab.core.guest import GuestKind
from enclavelab.core.sgx import Driver
from enclavelab.results.document import Document, Part

Group = Literal["sgx", "guest", "machine", "runtimes", "backends", "images", "loads", "servers"]


class Check(Part):
    group: Group
    name: str
    ok: bool | None
    """None where the machine does not tell."""
    detail: str
    """What was found, or why it cannot be used."""
    fix: str = ""
    version: str | None = None
    package: str | None = None
    """The Debian package that has it."""


class SgxSupport(Part):
    usable: bool
    obstacle: str | None
    """An id of `core.sgx.Obstacle`."""
    device: str | None
    driver: Driver | None
    epc_bytes: int | None
    sgx2: bool | None
    edmm: bool


class Diagnosis(Document):
    """Its `settings` are the nearest platform's, or else the default's."""

    kind: Literal["diagnosis"] = "diagnosis"
    basis: Literal["native"] = "native"
    sgx: SgxSupport
    guest: GuestKind | None = None
    """The kind of virtual machine, if it is one."""
    nearest_platform: str | None
    checks: list[Check]

    def check(self, group: Group, name: str) -> Check:
        """Raises KeyError if there is no such check."""
        return {(check.group, check.name): check for check in self.checks}[group, name]

    @property
    def usable_backends(self) -> list[str]:
        return [check.name for check in self.checks if check.group == "backends" and check.ok]
