"""The result of `configure`: the files that were written, and why each value was chosen."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Part
from enclavelab.results.finding import Finding
from enclavelab.results.verdict import Judged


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


class Configuration(Judged):
    kind: Literal["configuration"] = "configuration"
    basis: Literal["predicted"] = "predicted"
    runtime: str
    """The one that the files are for."""
    name: str
    command: list[str]
    profiles: int
    directory: str
    files: list[ConfigurationFile]
    values: list[Value]
    findings: list[Finding] = Field(default_factory=list)
    """What may keep the program from running with these files."""
    notes: list[str]
    next_commands: list[list[str]]
    """To run in the directory."""
    starts_enclave: bool = False
    """Whether the last of those needs a machine with SGX."""
    trial_command: list[str] = Field(default_factory=list)
    """What may take its place, to try the files without SGX."""
    other_steps: list[Step] = Field(default_factory=list)
    """Those for another machine, or for later."""
    encrypted: list[str] = Field(default_factory=list)
    """The paths, as the program knows them, whose content the host cannot read."""
    host_readable: list[str] = Field(default_factory=list)
    """The program's own data that the host can read. A folder ends in '/'."""
