"""What a profile says about the job, and what was measured from outside the target."""

from collections.abc import Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from enclavelab.core.machine import Machine
from enclavelab.core.secrets import marked
from enclavelab.jobs.loads.metrics import LoadMetrics
from enclavelab.jobs.loads.reader import LoadReader
from enclavelab.jobs.root import HOST, ImageUse, Root
from enclavelab.profiles.job_file import JobFile


class ProfilePart(BaseModel):
    model_config = ConfigDict(frozen=True)


class StoreBypass(ProfilePart):
    """The second run, with speculative store bypass disabled."""

    user_time_ratio: float
    """Its user-mode CPU time over the first run's; with a load, for the same work."""
    noise: float | None = None
    """With several pairs of runs: by what share the fastest two of one side differ."""

    @classmethod
    def compared(cls, disabled: Sequence[float], enabled: Sequence[float]) -> Self:
        """Of each side's user times. Other jobs only add time, so the fastest of each counts."""
        sides = sorted(disabled), sorted(enabled)
        noise = max((side[1] / side[0] - 1 for side in sides if len(side) > 1), default=None)
        return cls(user_time_ratio=sides[0][0] / sides[1][0], noise=noise)


class RecordedRun(ProfilePart):
    """Times and counts cover the load's window, if there is a load, and include the recorder."""

    release: str
    command: list[str]
    executable: str
    cwd: str
    job_file: JobFile | None = None
    """None if the job had none, and in an older profile."""
    job_variables: list[str] = []
    """The names of the variables that the job itself set."""
    image: ImageUse | None = None
    """If there is one, every path of the target's is a path in it."""
    entry_words: int = 0
    """How many words of `command` are the image's entry point."""
    entrypoint: str | None = None
    """The job's own, if it replaced the image's."""
    environment_names: list[str]
    """No other value than those of `locale_variables` is kept."""
    locale_variables: dict[str, str] | None = None
    """The values of those that choose the locale and time zone. None in an older profile."""
    command_is_utf8: bool = False
    """If not, U+FFFD in `command` may stand for other bytes."""
    secrets: list[str] = []
    """The parts of `command` that the job knew to be secret. An older profile has the load's."""
    port: int | None = None
    load_command: list[str] | None = None
    """The load, with its secrets masked. In an older profile they are not."""
    prepare_command: list[str] | None = None
    """What ran before the load, with its secrets masked. None also in an older profile."""
    machine: Machine
    seconds: float
    cpu_seconds: float
    peak_resident_bytes: int | None = None
    counters: dict[str, int] = {}
    """Hardware counters. One that the machine lacks is left out."""
    load: LoadMetrics | None = None
    load_cpu_seconds: float | None = None
    load_threads: int | None = None
    crowding: float | None = None
    """Of the processor time that the job and its load left, the share that other jobs took."""
    on_copy: bool = False
    """It ran on a throw-away copy of the files."""
    store_bypass: StoreBypass | None = None
    warnings: list[str] = []

    @property
    def root(self) -> Root:
        """Where its paths resolve."""
        return self.image.root if self.image else HOST

    @property
    def pace(self) -> float | None:
        """The operations a second that the load held itself to, if it did."""
        command = self.load_command
        return LoadReader(command).pace(self.load) if command and self.load else None

    @model_validator(mode="after")
    def _mark_secrets(self) -> Self:
        for command in filter(None, (self.command, self.load_command)):
            command[:] = marked(command, self.secrets)
        return self
