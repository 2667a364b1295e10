"""Making a job from a job file or from a command line."""

import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.files import read_toml
from enclavelab.core.secrets import marked, redact_command
from enclavelab.core.validation import check_format, validate
from enclavelab.jobs.images import absolute_reference, looks_like_image
from enclavelab.jobs.job import FORMAT, Job
from enclavelab.jobs.spaces import ready_space_names

BORROW = "borrow"
"""The table by which a job file takes values from another instead of holding them."""
_FORM = 'Write it like "../job.toml" = ["target.env"] under [borrow].'


def read_job(path: Path | str) -> Job:
    """The job in a job file. Its relative paths start from the file's folder.

    The job's `with_parameters(values)` gives a copy with other values for some parameters.
    """
    return _with_named_spaces(validate(Job, _job_table(path), path).from_file(Path(path)))


def job_from_command_line(
    arguments: Sequence[str],
    *,
    load: str | None = None,
    port: int | None = None,
    prepare: str | None = None,
    timeout: str | None = None,
    metrics: Mapping[str, str] | None = None,
    image: str | None = None,
    volumes: Sequence[str] = (),
    entrypoint: str | None = None,
) -> Job:
    """`arguments` are a command or the path of a job file, which the other values override.

    `volumes` are added to a job file's own.
    """
    if not (arguments or image):
        raise BadInput(
            "There is no job to run.",
            "End the command line with '-- COMMAND', name a job file, or give --image.",
        )
    data: dict[str, Any]
    if arguments and _is_job_file(arguments[0]):
        if len(arguments) > 1:
            raise BadInput(
                f"'{arguments[1]}' comes after the job file {arguments[0]}.",
                "Give one job file, or one command after '--'.",
            )
        data, path = _job_table(arguments[0]), arguments[0]
    else:
        if not image and looks_like_image(arguments[0]):
            raise BadInput(
                f"{arguments[0]} looks like a container image, and not a program.",
                f"Write --image {shlex.quote(arguments[0])}.",
            )
        data, path = {"target": {"command": list(arguments)} if arguments else {}}, None

    has_load = load is not None or "load" in data
    if not has_load and (prepare is not None or metrics):
        flag = "--metric" if metrics else "--prepare"
        raise BadInput(f"{flag} belongs to a load, and there is none.", "Add --load 'COMMAND'.")
    _override(
        data, ["target"], {"port": port, "image": image and absolute_reference(image, Path.cwd())}
    )
    _override(data, ["target"], {"entrypoint": entrypoint})
    if volumes and isinstance(target := data.setdefault("target", {}), dict):
        own = target.get("volumes", [])
        if isinstance(own, list):
            target["volumes"] = [*own, *map(_from_here, volumes)] if path else list(volumes)
    _override(data, ["load"], {"command": load, "prepare": prepare})
    _override(data, ["load" if has_load else "target"], {"timeout": timeout})
    _override(data, ["load", "metrics"], metrics or {})
    job = validate(Job, data, path or "command line")
    if not path:
        return job
    given = [
        ("--image", image and absolute_reference(image, Path.cwd())),
        ("--entrypoint", entrypoint),
        *(("--volume", _from_here(volume)) for volume in volumes),
        ("--port", port),
        ("--prepare", prepare and job.load and _masked(job.load.prepare or (), job)),
        ("--load", load and job.load and _masked(job.load.command, job)),
        ("--timeout", timeout),
        *(("--metric", f"{name}={text}") for name, text in (metrics or {}).items()),
    ]
    options = [str(word) for pair in given if pair[1] is not None for word in pair]
    return _with_named_spaces(job.from_file(Path(path), options))


def _masked(command: Sequence[str], job: Job) -> str:
    return shlex.join(redact_command(marked(command, job.secrets())))


def _from_here(volume: str) -> str:
    """A volume of the command line's, for a job whose paths start from its file."""
    return volume if volume.startswith(("~", "{", ":")) else os.path.join(os.getcwd(), volume)


def _job_table(path: Path | str) -> dict[str, Any]:
    table = read_toml(path)
    check_format(path, table, FORMAT)
    table = with_borrowed(table, path)
    # The image is opened for its port before the job knows its folder.
    if isinstance(target := table.get("target"), dict) and isinstance(target.get("image"), str):
        target["image"] = absolute_reference(target["image"], Path(path).absolute().parent)
    return table


def _with_named_spaces(job: Job) -> Job:
    """Whatever else [tune] holds, right or wrong, is for `tune` to judge."""
    named = job.tune.get("space")
    names = map(str, named if isinstance(named, list) else [named])
    return job.with_spaces([name for name in names if name.lower() in ready_space_names()])


def _is_job_file(argument: str) -> bool:
    if argument.lower().endswith(".toml"):
        return True
    is_plain_file = os.path.isfile(argument) and not os.access(argument, os.X_OK)
    if not (is_plain_file and os.access(argument, os.R_OK)):
        return False
    with open(argument, "rb") as file:
        return b"[target]" in file.read(1 << 16)


def _override(data: Any, path: Sequence[str], values: Mapping[str, object]) -> None:
    if given := {key: value for key, value in values.items() if value is not None}:
        for name in path:
            data = data.setdefault(name, {})
            if not isinstance(data, dict):
                return  # validation will say what is wrong with it
        data.update(given)


def with_borrowed(
    table: dict[str, Any], path: Path | str, borrowers: Collection[str] = ()
) -> dict[str, Any]:
    """The table of the job file `path`, with what it borrows in the place of [borrow]."""
    table = dict(table)
    lenders = table.pop(BORROW, {})
    if not (isinstance(lenders, dict) and all(isinstance(each, list) for each in lenders.values())):
        raise BadInput(f"{path}: [borrow] does not list keys by file.", _FORM)
    for name, keys in lenders.items():
        lender = Path(path).parent / name
        if os.path.realpath(lender) in borrowers:
            raise BadInput(
                f"{lender} borrows from itself.", "Write the values in one of the files."
            )
        fix = f"Correct [borrow] in {path}, or write the values there."
        if not os.path.isfile(lender):
            raise BadInput(f"{path} borrows values from {lender}, which is not there.", fix)
        theirs = with_borrowed(read_toml(lender), lender, {*borrowers, os.path.realpath(lender)})
        for key in keys:
            part, _, inner = str(key).partition(".")
            ours, lent = table.get(part, {}), theirs.get(part)
            if not (isinstance(lent, dict) and inner in lent):
                raise BadInput(f"{path} borrows {key} from {lender}, which has none.", fix)
            if not isinstance(ours, dict) or inner in ours:
                raise BadInput(f"{path} both borrows {key} and sets it.", "Keep one of the two.")
            table[part] = ours | {inner: lent[inner]}
    return table
