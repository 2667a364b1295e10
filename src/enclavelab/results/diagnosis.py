"""What a machine has, and how to get what it lacks."""

from typing import Literal

from enclavelab.core.guest import GuestKind
from enclavelab.core.sgx import Driver
from enclavelab.results.document import Document, Part

Group = Literal["sgx", "guest", "machine", "runtimes", "backends", "images", "loads", "servers"]


class Check(Part):
    """One thing that `doctor` looked for."""

    group: Group
    """The part of the screen that it is in."""
    name: str
    """What was looked for."""
    ok: bool | None
    """Whether it can be used. It is null if the machine does not tell."""
    detail: str
    """What was found, or why it cannot be used."""
    fix: str = ""
    """How to get it."""
    version: str | None = None
    """Its version, if it tells one."""
    package: str | None = None
    """The Debian package that has it."""


class SgxSupport(Part):
    """What the machine has of SGX."""

    usable: bool
    """Whether this user can start an enclave here."""
    obstacle: str | None
    """A short name for what prevents that."""
    device: str | None
    """The path of the SGX device."""
    driver: Driver | None
    """Which driver provides it."""
    epc_bytes: int | None
    """The size of the EPC, if the machine tells it."""
    sgx2: bool | None
    """Whether the processor has SGX2, if it tells."""
    edmm: bool
    """Whether EDMM can be used."""


class Diagnosis(Document):
    """The result of `doctor`. Its `settings` are the nearest platform's, or else the default's."""

    kind: Literal["diagnosis"] = "diagnosis"
    basis: Literal["native"] = "native"
    """It describes this machine as it is."""
    sgx: SgxSupport
    """What the machine has of SGX."""
    guest: GuestKind | None = None
    """The kind of virtual machine, if it is one."""
    nearest_platform: str | None
    """The built-in platform that is most like this machine, if any is."""
    checks: list[Check]
    """Everything that was looked for."""

    def check(self, group: Group, name: str) -> Check:
        """Raises KeyError if there is no such check."""
        return {(check.group, check.name): check for check in self.checks}[group, name]

    @property
    def usable_backends(self) -> list[str]:
        return [check.name for check in self.checks if check.group == "backends" and check.ok]
