"""A runtime's own programs."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.processes.capture import Capture
from enclavelab.processes.spec import describe_exit


def find_tool(name: str, install: str) -> Path:
    """Where `name` is on PATH. `install` says how to get it."""
    if found := shutil.which(name):
        return Path(found).absolute()
    raise BadInput(f"{name} is not on your PATH.", install)


def run_tool(
    command: Sequence[str | Path],
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    fix: str = "Its last lines say why.",
) -> str:
    """What a step of a build printed. Raises BadInput if it fails. `env` adds to ours."""
    name = os.path.basename(command[0])
    with Capture() as output:
        try:
            status = subprocess.call(
                command,
                cwd=cwd,
                env=os.environ | dict(env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output.fd,
                stderr=output.fd,
            )
        except OSError as error:
            raise BadInput(f"Cannot run {name}: {error.strerror}.", "Install it again.") from error
    if status:
        raise BadInput(f"{name} {describe_exit(status)}.", fix, output.last_lines())
    return output.text()
