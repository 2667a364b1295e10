"""What every result document has."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, PlainSerializer, field_validator, model_validator

from enclavelab import __version__
from enclavelab.core.machine import Machine
from enclavelab.core.secrets import redact_command
from enclavelab.platforms import Settings
from enclavelab.results.redaction import is_command, redacted

FORMAT = 1
"""The format that this release writes, and the newest that it reads."""

Basis = Literal["native", "predicted", "simulated", "emulated", "no-enclave", "hardware"]
Unwritten = Annotated[str, PlainSerializer(lambda _: "", return_type=str)]
"""Text that may hold anything, such as a program's output, and so is written empty."""


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("command", mode="before", check_fields=False)
    @classmethod
    def _mask_command(cls, command: Any) -> Any:
        """A part may be stored or sent before it is in a document."""
        return redact_command(command) if is_command("command", command) else command


class Document(Part):
    """What every result has. Secrets are masked in all of it, so nothing that is made from a result
    can hold one. Each kind adds a `basis`, for the whole result or for each of its entries."""

    format: int = FORMAT
    """The version of the result's format."""
    kind: str
    """Which kind of result it is, such as `prediction`."""
    release: str = __version__
    """The release of enclavelab that wrote it."""
    machine: Machine
    """The machine that ran the job."""
    settings: Settings
    """The platform, the runtime and every setting, as they were resolved."""

    @model_validator(mode="before")
    @classmethod
    def _mask_secrets(cls, fields: Any) -> Any:
        return redacted(cls, fields) if isinstance(fields, dict) else fields
