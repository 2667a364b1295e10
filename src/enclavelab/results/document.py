"""What every result document has."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from enclavelab import __version__
from enclavelab.core.machine import Machine
from enclavelab.platforms import Settings

FORMAT = 1
"""The format that this release writes, and the newest that it reads."""

Basis = Literal["native", "predicted", "simulated", "emulated", "no-enclave", "hardware"]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Document(Part):
    """Each kind adds a `basis`: one for the document, or one for each of its entries."""

    format: int = FORMAT
    kind: str
    release: str = __version__
    machine: Machine
    """The machine that ran the job."""
    settings: Settings


def __getattr__(name: str) -> object:
    """`Finding` was first released from here, and its own module imports this one."""
    if name == "Finding":
        from enclavelab.results.finding import Finding

        return Finding
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
