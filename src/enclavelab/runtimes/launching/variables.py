"""The user's part in a runtime that is configured by environment variables."""

from collections.abc import Mapping

from enclavelab.core.errors import BadInput
from enclavelab.jobs.fields import as_text
from enclavelab.runtimes.backend import Backend


def chosen_variables(backend: Backend, prefix: str, settings: Mapping[str, str]) -> dict[str, str]:
    """Those that stand for `settings` which the user gave, and then the extra keys."""
    chosen = {
        variable: str(round(backend.settings.values[name]))
        for name, variable in settings.items()
        # For a count or a size, 0 leaves the choice open.
        if name in backend.settings.overridden
        and (backend.settings.values[name] or not name.endswith(("threads", "bytes")))
    }
    for key, value in backend.options.configuration.items():
        if not (key.startswith(prefix) and key.isidentifier()):
            raise BadInput(
                f"{backend.name} has no key '{key}'.", f"Its keys are the variables {prefix}*."
            )
        chosen[key] = str(int(value)) if isinstance(value, bool) else as_text(value)
    return chosen
