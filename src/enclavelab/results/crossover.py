"""Where a port stops being faster than a shim."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Basis, Part


class Tie(Part):
    ecalls: float
    seconds: float
    ecalls_per_second: float
    """Of the port's run time."""


class Crossover(Part):
    """Of one sweep over the number of ECALLs."""

    workload: str
    form: Literal["ported", "switchless"]
    on: str
    shim_on: str
    basis: Basis
    point: dict[str, str] = Field(default_factory=dict)
    """What the sweep holds fixed."""
    fewest_ecalls: int
    most_ecalls: int
    tie: Tie | None = None
    """There is none if it is not in that range."""
    note: str = ""
    """Why there is no tie, or why it is in doubt."""
