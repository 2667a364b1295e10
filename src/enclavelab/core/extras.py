"""Libraries that are installed only on request, as `enclavelab[EXTRA]`."""

import shlex
import sys
from importlib.util import find_spec

from enclavelab.core.errors import BadInput


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise BadInput, saying what to install, unless these top-level modules can be imported."""
    if missing := [module for module in modules if find_spec(module) is None]:
        # No index has enclavelab. Only this interpreter's pip sees that it is installed already.
        pip = f"{shlex.quote(sys.executable)} -m pip"
        raise BadInput(
            f"{purpose} needs {' and '.join(missing)}, from an optional part of enclavelab.",
            f"Run: {pip} install 'enclavelab[{extra}]'",
        )
