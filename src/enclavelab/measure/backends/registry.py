"""Finding a backend by its name."""

from pathlib import Path
from typing import Any

from enclavelab.core.discovery import modules_with
from enclavelab.core.errors import BadInput, suggest
from enclavelab.platforms import Settings, resolve_settings
from enclavelab.runtimes.backend import Backend, Options
from enclavelab.runtimes.registry import all_runtimes


def backend_names() -> list[str]:
    return sorted(_backends())


def backend_class(name: str) -> type[Backend]:
    if name not in (backends := _backends()):
        raise BadInput(f"There is no backend '{name}'.", suggest(name, sorted(backends)))
    return backends[name]


def open_backend(name: str, settings: Settings | None = None, **options: Any) -> Backend:
    """The backend called `name`. Raises BadInput if it cannot run under these settings here.

    `options` are the fields of `Options`; one that is None has its default.

        with open_backend("emulator", settings).session(job) as session:
            outcome = run_job(job, session.launch)
            ocalls = session.totals().counts["ocalls"]
    """
    given = {key: value for key, value in options.items() if value is not None}
    if "manifest" in given:
        given["manifest"] = Path(given["manifest"]).absolute()
    return backend_class(name)(name, settings or resolve_settings(), Options(**given))


def _backends() -> dict[str, type[Backend]]:
    modules = modules_with("enclavelab.measure.backends", "BACKEND")
    found = {name: module.BACKEND for name, module in modules.items()}
    for runtime in all_runtimes():
        found |= runtime.backends()
    return found
