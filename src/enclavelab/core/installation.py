"""How enclavelab itself was installed: where its manual and source are, and how to add an extra."""

import re
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from enclavelab.core.errors import BadInput

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled_folder() -> Path:
    """The folder with docs/, examples/ and the Rust source: a wheel's copy, or the checkout."""
    copy = _PACKAGE / "bundled"
    return copy if copy.is_dir() else _PACKAGE.parents[1]


def manual_page(name: str) -> Path:
    """Where the user can open a page, named as in a checkout: "docs/jobs.md"."""
    return bundled_folder() / name


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise BadInput, saying what to install, unless `enclavelab[EXTRA]`'s modules import."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise BadInput(
            f"{purpose} needs {' and '.join(missing)}, from an optional part of enclavelab.",
            f"Run: {shlex.join(_adding(extra))}",
        )


def _adding(extra: str) -> list[str]:
    """No index has enclavelab, so no installer may go looking for it there by name."""
    from importlib.metadata import distribution  # slow to import

    installed, environment = distribution("enclavelab"), Path(sys.prefix)
    pattern = re.compile(rf"(.+?) *; *extra == [\"']{extra}[\"']")
    libraries = [found[1] for text in installed.requires or () if (found := pattern.match(text))]
    if (environment / "pipx_metadata.json").exists():
        # Without --force, pipx refuses a list in which one library is there already.
        return ["pipx", "inject", "--force", environment.name, *libraries]
    if (installed.read_text("INSTALLER") or "").strip() == "uv":
        return ["uv", "pip", "install", "--python", sys.executable, *libraries]
    # This interpreter's pip sees that enclavelab is there, and fetches only the libraries.
    return [sys.executable, "-m", "pip", "install", f"enclavelab[{extra}]"]
