"""Finding what is installed: this package's programs, and the user's."""

import os
import shutil
from pathlib import Path

from enclavelab.core.errors import BadInput, EnclavelabError, nearest

SYSTEM_PATH = "/usr/local/sbin:/usr/sbin:/sbin"
"""Where distributions put servers and system tools, which a user's PATH often leaves out."""


def interposer_path() -> Path:
    """The executable that a recorded target runs under."""
    return _built("enclavelab-interposer", "The interposer")


def workloads_path() -> Path:
    """The executable that holds the benchmark kernels."""
    return _built("enclavelab-workloads", "The workload executable")


def _built(name: str, what: str) -> Path:
    path = Path(__file__).resolve().parent.parent / name
    if not os.access(path, os.X_OK):
        raise EnclavelabError(
            f"{what} is missing from {path.parent}.",
            "Run 'make build' in a checkout, or install enclavelab again.",
        )
    return path


def find_program(name: str, cwd: Path, search_path: str) -> Path:
    """The file that a shell in `cwd` would run for `name`, with `search_path` as its PATH."""
    if "/" in name:
        return _runnable(cwd / name, name)
    folders = [cwd / folder for folder in search_path.split(os.pathsep)]
    for folder in folders:
        if found := shutil.which(folder / name):
            return Path(found)
    raise BadInput(f"Command not found: {name}.", _not_found_fix(name, cwd, folders))


def _runnable(path: Path, name: str) -> Path:
    if not os.path.exists(path):
        fix = "Check the path."
        if not os.path.isabs(name):
            fix = f"Check the path, which is relative to {str(path).removesuffix(str(Path(name)))}."
        raise BadInput(f"Command not found: {name}.", fix)
    if path.is_dir():
        raise BadInput(f"{name} is a folder, not a program.", "Name the program inside it.")
    if not os.access(path, os.X_OK):
        raise BadInput(
            f"{name} is not executable.", f"Run 'chmod +x {path}', or put its interpreter first."
        )
    return path


def _not_found_fix(name: str, cwd: Path, folders: list[Path]) -> str:
    if os.path.isfile(cwd / name):
        return f"Write ./{name} for the file in {cwd}."
    if " " in name:
        return "Give each argument separately. For shell syntax, use: sh -c 'COMMAND'."
    if "=" in name:
        return f"Commands do not pass through a shell. Write: env {name} COMMAND."
    if elsewhere := shutil.which(name, path=SYSTEM_PATH):
        return f"It is not on your PATH. Write {elsewhere}."
    programs = (
        program
        for folder in folders
        if os.path.isdir(folder) and os.access(folder, os.R_OK)
        for program in os.listdir(folder)
    )
    match = nearest(name, programs)
    return "Install it, or give its full path." + (f" Did you mean '{match}'?" if match else "")
