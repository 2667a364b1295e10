"""Finding a backend by its name."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from enclavelab.core.discovery import modules_with
from enclavelab.core.errors import BadInput, suggest
from enclavelab.jobs import Job, Launch
from enclavelab.jobs.fields import Value
from enclavelab.platforms import Settings, resolve_settings
from enclavelab.runtimes.backend import Backend, Options
from enclavelab.runtimes.registry import all_runtimes


def backend_names() -> list[str]:
    return sorted(_backends())


def backend_class(name: str) -> type[Backend]:
    if name not in _backends():
        raise BadInput(f"There is no backend '{name}'.", suggest(name, backend_names()))
    return _backends()[name]


def open_backend(
    name: str,
    settings: Settings | None = None,
    *,
    launch: Launch | None = None,
    ssbd: bool = False,
    wait_startup: bool = False,
    manifest: Path | str | None = None,
    configuration: Mapping[str, Value] | None = None,
    defines: Mapping[str, str] | None = None,
    ported: bool = False,
    rehearsal: Job | None = None,
) -> Backend:
    """The backend called `name`. Raises BadInput if it cannot run under these settings here.

    with open_backend("emulator", settings).session(job) as session:
        outcome = run_job(job, session.launch)
        ocalls = session.totals().counts["ocalls"]
    """
    own = None if manifest is None else Path(manifest).absolute()
    options = Options(
        launch or Launch(),
        ssbd,
        wait_startup,
        own,
        configuration or {},
        defines or {},
        ported,
        rehearsal,
    )
    return backend_class(name)(name, settings or resolve_settings(), options)


@cache
def _backends() -> dict[str, type[Backend]]:
    modules = modules_with("enclavelab.measure.backends", "BACKEND")
    found = {name: module.BACKEND for name, module in modules.items()}
    for runtime in all_runtimes():
        found |= runtime.backends()
    return found
