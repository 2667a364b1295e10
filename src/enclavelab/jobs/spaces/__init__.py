"""Ready spaces: the parameters of well-known runtimes and programs, a TOML file each.

NAME.space.toml lies here, or in the folder of the runtime whose keys and settings it holds.
"""

from functools import cache
from pathlib import Path

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.files import read_toml
from enclavelab.core.validation import validate
from enclavelab.jobs.fields import JobTable
from enclavelab.jobs.parameters import Parameter

_FOLDER = Path(__file__).parent
_SUFFIX = ".space.toml"


class ReadySpace(JobTable):
    description: str
    aliases: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    parameters: dict[str, Parameter]


@cache
def ready_spaces() -> dict[str, ReadySpace]:
    found = (*_FOLDER.glob(f"*{_SUFFIX}"), *_FOLDER.parents[1].glob(f"runtimes/*/*{_SUFFIX}"))
    paths = sorted((path.name.removesuffix(_SUFFIX), path) for path in found)
    return {name: validate(ReadySpace, read_toml(path), path) for name, path in paths}


def ready_space_names() -> list[str]:
    return [each for name, space in ready_spaces().items() for each in (name, *space.aliases)]


def ready_space(name: str) -> ReadySpace:
    for known, space in ready_spaces().items():
        if name.lower() in (known, *space.aliases):
            return space
    raise BadInput(f"There is no ready space '{name}'.", suggest(name, ready_space_names()))
