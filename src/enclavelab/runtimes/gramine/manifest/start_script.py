"""Reading the plain start script that `configure` leaves beside a manifest."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from enclavelab.jobs import Job


class StartScript(NamedTuple):
    names: list[str]
    """The variables that it sets."""
    command: list[str]


def script_beside(manifest: Path) -> Path:
    return manifest.with_name(f"{manifest.name.rpartition('.manifest')[0]}.start")


def read_script(manifest: Path) -> StartScript | None:
    with suppress(OSError, ValueError):
        text = script_beside(manifest).read_text(encoding="utf-8", errors="surrogateescape")
        words = shlex.split(text)
        end = words.index("exec")
        names = [word.partition("=")[0] for word in words[:end] if "=" in word]
        command = words[end + 1 :]
        if command := command[2:] if command[:1] == ["-a"] else command:
            return StartScript(names, command)
    return None


def scripted_variables(manifest: Path, job: Job) -> dict[str, str]:
    """Those of the job's that the script sets, or all of them if it is not here.

    They keep the job's values. The script's may be real secrets, which the load does not have.
    """
    script = read_script(manifest)
    return {n: text for n, text in job.variables().items() if not script or n in script.names}
