"""The result of `configure`: the files that were written, and why each value was chosen."""

from typing import Literal

from pydantic import Field

from enclavelab.results.document import Part
from enclavelab.results.finding import Finding
from enclavelab.results.verdict import Judged


class Value(Part):
    """One value that was chosen."""

    key: str
    """Its key, as the runtime spells it."""
    value: str
    """The value as a person would read it, such as `512M`."""
    reason: str
    """Why it was chosen."""
    insecure: bool = False
    """Whether it gives up a protection."""


class ConfigurationFile(Part):
    """One file that was written."""

    name: str
    """Its name within the directory."""
    text: str
    """Its content."""


class Step(Part):
    """Commands to run on another machine, or later."""

    when: str
    """Where or when to run them."""
    commands: list[list[str]]
    """The commands, each as a list of words."""


class Configuration(Judged):
    """The result of `configure`."""

    kind: Literal["configuration"] = "configuration"
    basis: Literal["predicted"] = "predicted"
    """The values come from a profile, and nothing was run with them."""
    runtime: str
    """The runtime that the files are for."""
    name: str
    """The application's name, as the files' names have it."""
    command: list[str]
    """The job's command."""
    profiles: int
    """How many profiles were merged."""
    directory: str
    """The folder that the files were written to."""
    files: list[ConfigurationFile]
    """The files that were written."""
    values: list[Value]
    """The values that were chosen, each with its reason."""
    enclave_bytes: int | None = None
    """The size of each Gramine enclave. For another runtime, the room for the program's memory."""
    edmm: bool = False
    """Whether EDMM is on, with which an enclave gets its pages as it uses them."""
    findings: list[Finding] = Field(default_factory=list)
    """What may keep the program from running with these files."""
    notes: list[str]
    """What else to know about these files."""
    next_commands: list[list[str]]
    """The commands to run next, in the directory."""
    starts_enclave: bool = False
    """Whether the last of the next commands needs a machine with SGX."""
    trial_command: list[str] = Field(default_factory=list)
    """A command that may take the place of that one, to try the files without SGX."""
    key_steps: list[Step] = Field(default_factory=list)
    """What must be running before the last of the next commands, so that the enclave gets a key."""
    host_step: Step | None = None
    """What takes the place of that command if the machine with SGX is another one."""
    container_steps: list[Step] = Field(default_factory=list)
    """What to do in place of all those, to run the program in a container."""
    other_steps: list[Step] = Field(default_factory=list)
    """The steps for later."""
    encrypted: list[str] = Field(default_factory=list)
    """The paths, as the program knows them, whose content the host cannot read."""
    host_readable: list[str] = Field(default_factory=list)
    """The program's own data that the host can read. A folder ends in '/'."""
