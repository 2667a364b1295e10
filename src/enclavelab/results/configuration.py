"""The result of `configure`: the files that were written, and why each value was chosen."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Document, Part
from enclavelab.results.verdict import Verdict


class Value(Part):
    key: str
    """As the runtime spells it."""
    value: str
    """As a person would read it, such as '512M'."""
    reason: str
    insecure: bool = False


class ConfigurationFile(Part):
    name: str
    """Within the directory."""
    text: str


class Step(Part):
    when: str
    commands: list[list[str]]


class Configuration(Document):
    kind: Literal["configuration"] = "configuration"
    basis: Literal["predicted"] = "predicted"
    verdict: Verdict | None = None
    """None in a result that was stored without one."""
    runtime: str
    """The one that the files are for."""
    name: str
    command: list[str]
    profiles: int
    directory: str
    files: list[ConfigurationFile]
    values: list[Value]
    notes: list[str]
    next_commands: list[list[str]]
    """To run in the directory."""
    other_steps: list[Step] = Field(default_factory=list)
    """Those for another machine, or for later."""
    encrypted: list[str] = Field(default_factory=list)
    """The paths, as the program knows them, whose content the host cannot read."""
    host_readable: list[str] = Field(default_factory=list)
    """The program's own data that the host can read. A folder ends in '/'."""
