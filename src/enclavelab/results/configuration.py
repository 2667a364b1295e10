"""The result of `configure`: the files that were written, and why each value was chosen."""

from typing import Literal

from enclavelab.results.document import Document, Part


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


class Configuration(Document):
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
    notes: list[str]
    next_commands: list[list[str]]
    """To run in the directory."""
