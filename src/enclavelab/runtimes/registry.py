"""Finding a runtime: by its name, or from settings, a backend, a file or a key."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from enclavelab import runtimes
from enclavelab.core.errors import BadInput, suggest
from enclavelab.runtimes.interface import Runtime

if TYPE_CHECKING:
    from enclavelab.platforms import Settings


@cache
def all_runtimes() -> tuple[Runtime, ...]:
    """One for each folder that has a `RUNTIME`, in the order of their names."""
    folders = (each.name for each in pkgutil.iter_modules(runtimes.__path__) if each.ispkg)
    modules = (import_module(f"{runtimes.__name__}.{folder}") for folder in folders)
    found = (module.RUNTIME for module in modules if hasattr(module, "RUNTIME"))
    return tuple(sorted(found, key=lambda runtime: runtime.name))


def runtime_names() -> list[str]:
    """Those that `configure` writes files for."""
    return [runtime.name for runtime in all_runtimes() if runtime.main_file]


def runtime_named(name: str) -> Runtime:
    """By its own name, or by the one that --runtime prices it under."""
    for runtime in all_runtimes():
        if runtime.name == name or (runtime.owns_model and runtime.model == name):
            return runtime
    raise BadInput(f"There is no runtime '{name}'.", suggest(name, runtime_names()))


def runtime_for(settings: "Settings") -> Runtime:
    """The one that these settings price."""
    return next(one for one in all_runtimes() if one.owns_model and one.model == settings.runtime)


def runtime_of_backend(name: str) -> Runtime | None:
    """None for a backend that needs no runtime, such as the emulator."""
    return next((runtime for runtime in all_runtimes() if name in runtime.backends()), None)


def runtime_of_file(path: Path | str, name: str | None = None) -> Runtime:
    """Whose configuration it is: the runtime with that `name`, or else by the file's own name."""
    readers = {runtime.name: runtime for runtime in all_runtimes() if runtime.suffixes}
    if name is None:
        by_suffix = {suffix: one for one in readers.values() for suffix in one.suffixes}
        return by_suffix.get(Path(path).suffix.lower(), by_suffix["*"])
    name = next(
        (one.name for one in readers.values() if one.owns_model and one.model == name), name
    )
    if name not in readers:
        known = ", ".join(readers)
        raise BadInput(f"--check cannot review files of {name}.", f"It knows {known}.")
    return readers[name]


def risks_of_key(key: str, given: object) -> Iterator[str]:
    """What a key or a variable of any runtime lets in with this value, which may be a table."""
    from enclavelab.jobs.fields import spelled

    if isinstance(value := spelled(given), dict):
        for inner, each in value.items():
            yield from risks_of_key(f"{key}.{inner}", each)
    else:
        yield from filter(None, (runtime.weakens(key, value) for runtime in all_runtimes()))
