"""What a runtime's writer is given, and what it gives back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.units import counted
from enclavelab.jobs.root import Root
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.summary import shared_root
from enclavelab.results.configuration import ConfigurationFile, Step, Value

INSECURE = {
    "argv": "the host chooses the arguments",
    "env": "the host chooses the whole environment",
    "files": "written files are not encrypted",
    "eventfd": "the host keeps eventfd counters",
    "debug": "the host can read the enclave's memory",
}
"""What `--insecure` takes, and what each gives up."""


@dataclass(frozen=True)
class Request:
    profiles: Sequence[Profile]
    """One or more, of one program. The first gives the command and the working directory."""
    settings: Settings
    name: str = "app"
    pass_env: Sequence[str] = ()
    """Variables whose values the host may give at run time."""
    insecure: frozenset[str] = frozenset()
    """Keys of `INSECURE`."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Variables with values that the user gave. A profile holds no values."""
    on: str | None = None
    """The backend that will run it, where the runtime has several."""
    keys: Mapping[str, object] = field(default_factory=dict)
    """Those of the runtime's configuration that the job's parameters set."""
    secrets: Sequence[str] = ()
    """The absolute paths of files and folders that the host must not read."""
    directory: Path | None = None
    """Where the files will be. None for a backend, which keeps them to itself."""
    private_env: Mapping[str, str] = field(default_factory=dict)
    """A job's `target.env`. The program needs these values, and no public file may hold them."""
    threads: int = 1
    """The fewest to make room for in a process, whatever the profiles show."""
    fixed_paths: Mapping[str, str] = field(default_factory=dict)
    """The mounts and whole folders that known fixes call for, each with the reason."""

    def __post_init__(self) -> None:
        if not self.profiles:
            raise BadInput("There is no profile to configure from.", "Give --profile, or a job.")
        for profile in self.profiles:
            if not profile.processes:
                raise BadInput(f"{profile.path} holds no process.", "Record the job again.")
        shared_root(self.profiles)
        if not re.fullmatch(r"\w[\w.+-]{0,199}", self.name):
            raise BadInput(
                f"--name cannot be {self.name!r}.", "Use letters, digits, '.', '-' and '_'."
            )
        for name in (*self.pass_env, *self.env):
            if not re.fullmatch(r"[^=\0]+", name):
                raise BadInput(
                    f"{name!r} cannot name an environment variable.",
                    "Write --pass-env NAME, or --env NAME=VALUE.",
                )
        if both := sorted(set(self.pass_env) & set(self.env)):
            raise BadInput(f"{both[0]} is given to --env and to --pass-env.", "Keep one.")
        for option in sorted(self.insecure - INSECURE.keys()):
            raise BadInput(f"There is no insecure option '{option}'.", suggest(option, INSECURE))

    @property
    def root(self) -> Root:
        """Where the program's paths resolve, `secrets` among them."""
        return self.profiles[0].root

    def most(self, figure: str) -> int:
        """The largest value of a field of `ProcessUse`, in any process of any profile."""
        return max(int(getattr(one, figure)) for each in self.profiles for one in each.processes)

    def children(self) -> str:
        """'The program starts 2 processes', or nothing if it starts none."""
        most = max(len(profile.processes) - 1 for profile in self.profiles)
        return f"The program starts {counted(most, 'process', 'processes')}" if most else ""


@dataclass(frozen=True)
class Draft:
    """A configuration that is not yet on disk."""

    files: Sequence[ConfigurationFile]
    values: Sequence[Value]
    notes: Sequence[str] = ()
    next_commands: Sequence[Sequence[str]] = ()
    """To run in the directory that holds the files."""
    has_keys: bool = False
    """Whether the request's `keys` are in the files."""
    private_files: Mapping[str, bytes] = field(default_factory=dict)
    """By name. Only their owner can read them, and no result holds them."""
    private_names: Sequence[str] = ()
    """What may come to lie beside the files, and must not be committed."""
    holds_secrets: bool = True
    """Whether any of those will be a secret with this very configuration."""
    enclave_bytes: int | None = None
    edmm: bool = False
    blanked: Sequence[str] = ()
    """The paths of files that were made from an earlier configuration, and hold a secret."""
    key_steps: Sequence[Step] = ()
    host_step: Step | None = None
    container_steps: Sequence[Step] = ()
    other_steps: Sequence[Step] = ()
    encrypted: Sequence[str] = ()
    host_readable: Sequence[str] = ()
    starts_enclave: bool = True
    """Whether the last of `next_commands` needs SGX."""
    trial_command: Sequence[str] = ()
    """What may take its place, to try the files without SGX."""


def files_of(texts: Mapping[str, str]) -> list[ConfigurationFile]:
    return [ConfigurationFile(name=name, text=text) for name, text in texts.items()]
