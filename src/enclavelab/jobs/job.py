"""The job: what to run, as a job file describes it."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.programs import find_program
from enclavelab.core.validation import validate
from enclavelab.jobs.fields import Command, Seconds, Table, Text, Value, as_text
from enclavelab.jobs.parameters import Parameter
from enclavelab.loads.custom import Metric
from enclavelab.processes.inherited import inherited_environment

_NAME = r"[A-Za-z_][\w.-]*"


class _Program(Table):
    command: Command
    cwd: Text = "."
    env: dict[str, Text] = Field(default_factory=dict)

    @field_validator("env")
    @classmethod
    def _check_names(cls, env: dict[str, str]) -> dict[str, str]:
        for name in env:
            if not re.fullmatch(r"[^=\0]+", name):
                raise ValueError(f"{name!r} cannot name an environment variable.\nRename it.")
        return env


class Target(_Program):
    stdin: Text | None = None
    host: Annotated[Text, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    timeout: Seconds | None = None
    """For a batch target to finish."""
    ready_timeout: Seconds = 30
    stop_timeout: Seconds = 5
    """Between SIGTERM and SIGKILL."""


class Load(_Program):
    prepare: Command | None = None
    timeout: Seconds = 600
    metrics: dict[str, Metric] = Field(default_factory=dict)
    connections: Annotated[int, Field(ge=1)] | None = None
    pipeline: Annotated[int, Field(ge=1)] | None = None


class Job(Table):
    """The fields hold what was written. The methods give it with names in braces replaced."""

    target: Target
    load: Load | None = None
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    tune: dict[str, Any] = Field(default_factory=dict)

    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.load and self.target.port is None:
            raise ValueError(
                "a load needs the server's port, to know when it is ready.\n"
                "Add --port N, or 'port' under [target]."
            )
        for name in self.parameters:
            if name in ("host", "port"):
                raise ValueError(f"'{name}' cannot be a parameter.\nSet it under [target].")
            if not re.fullmatch(_NAME, name):
                raise ValueError(f"'{name}' cannot name a parameter.\nUse letters, digits and _.")
        return self

    @property
    def name(self) -> str:
        """The target's program, for messages."""
        return os.path.basename(self.command()[0])

    def in_folder(self, folder: Path) -> Self:
        """This job with its relative paths starting from `folder`."""
        job = self.model_copy()
        job._folder = folder.absolute()
        return job

    def with_parameters(self, values: Mapping[str, Value]) -> Self:
        """This job with other values for some of its parameters."""
        parameters = dict(self.parameters)
        for name, value in values.items():
            if name not in parameters:
                raise BadInput(f"The job has no parameter '{name}'.", suggest(name, parameters))
            changed = parameters[name].model_dump() | {"default": value}
            parameters[name] = validate(Parameter, changed, f"Parameter '{name}'")
        return self.model_copy(update={"parameters": parameters})

    def expand(self, text: str) -> str:
        """Replace declared names in braces. Other braces, and the values, stay as they are."""
        values = {name: as_text(parameter.value) for name, parameter in self.parameters.items()}
        if self.target.port is not None:
            values |= {"host": self.target.host, "port": str(self.target.port)}
        return re.sub(rf"\{{({_NAME})\}}", lambda match: values.get(match[1], match[0]), text)

    def command(self, words: Sequence[str] | None = None) -> list[str]:
        """The target's arguments, or those of another of the job's commands."""
        return [self.expand(word) for word in words or self.target.command]

    def cwd(self, program: Target | Load | None = None) -> Path:
        """The folder that the target, or the load, runs in."""
        folder = self._folder / self.expand((program or self.target).cwd)
        if not (os.path.isdir(folder) and os.access(folder, os.X_OK)):
            raise BadInput(f"Cannot enter the folder {folder}.", "Create it, or correct 'cwd'.")
        return folder

    def environment(self, program: Target | Load | None = None) -> dict[str, str]:
        """The whole environment of the target, or of the load."""
        program = program or self.target
        environment = inherited_environment()
        if "PWD" in environment and not os.path.samefile(self.cwd(program), "."):
            environment["PWD"] = os.path.realpath(self.cwd(program))  # as `cd` would
        return environment | {name: self.expand(value) for name, value in program.env.items()}

    def executable(self) -> Path:
        """The absolute path of the target's program. Raises BadInput if there is none."""
        return self.find(self.command()[0], self.target)

    def find(self, name: str, program: Target | Load) -> Path:
        """The file that `name` means in the folder and environment of the target or the load."""
        search_path = self.environment(program).get("PATH", os.defpath)
        return find_program(name, self.cwd(program), search_path)

    def stdin(self) -> Path | None:
        """The file that the target reads as standard input, if the job names one."""
        return self._folder / self.expand(self.target.stdin) if self.target.stdin else None
