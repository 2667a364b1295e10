"""Which of the files that a program only reads are secrets, code or data."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache

from enclavelab.core.errors import BadInput
from enclavelab.profiles import Profile
from enclavelab.runtimes.configuring.private_keys import is_secret_file
from enclavelab.runtimes.configuring.request import Request
from enclavelab.runtimes.gramine.writing import on_demand
from enclavelab.runtimes.gramine.writing.usage import Use, holder, is_library, normal

_SOURCE = re.compile(r"\.(pyc?|[cm]?js|rb|p[lm]|php|lua|(ba)?sh|jar|class|tcl|R|wasm|node)$")
_SETTINGS = re.compile(r"\.(conf|cnf|cfg|ini|toml|ya?ml|properties)$")
_SYSTEM = re.compile(
    r"(/usr)?/(s?bin|lib|lib64|libexec)/|/usr/share/(locale|zoneinfo|ca-certificates)/"
    r"|/etc/(ld\.so\.|ssl/certs/|(localtime|locale\.alias|nsswitch\.conf|passwd|group)$)"
)


def is_code(path: str, use: Use) -> bool:
    return use.executed or is_library(path) or bool(_SOURCE.search(path))


def is_system_file(path: str) -> bool:
    return bool(_SYSTEM.match(path))


def steering_files(profiles: Sequence[Profile], uses: Mapping[str, Use]) -> set[str]:
    """Code, settings and the inputs that the command names: the user goes on editing these."""
    named = {
        normal(os.path.join(profile.run.cwd, text))
        for profile in profiles
        for word in profile.run.command
        for text in (word, word.partition("=")[2])
    }
    return {
        path
        for path, use in uses.items()
        if not use.directory and (path in named or is_code(path, use) or _SETTINGS.search(path))
    }


def secret_paths(
    request: Request, uses: Mapping[str, Use], whole: Collection[str], earlier: Collection[str]
) -> list[str]:
    """What the user marked, under each name that the program has for it, and known secrets.

    `whole` are the folders of modules. The `earlier` secrets are already in the encrypted copy,
    and their originals may be gone.
    """
    root = request.root
    mounts, found = request.settings.mounts, {*earlier, *request.secrets}
    for path in request.secrets:
        if not (root.isfile(path) or root.isdir(path) or path in earlier) or path == "/":
            fix = "Give --secret a path in the image, or a path on this machine within a --volume."
            raise BadInput(
                f"{path} is not a file or a folder of data{' in the image' * root.is_image}.",
                fix if root.is_image else "Correct --secret.",
            )
        if mounts.get(path, "encrypted") != "encrypted":
            raise BadInput(f"{path} is given to --secret and to --mount.", "Keep one.")
    read = [
        path
        for path, use in uses.items()
        if not (use.directory or use.written or use.executed)
        # A library's own source may hold a sample key.
        and not (is_code(path, use) and holder(path, whole))
    ]
    for folder, kind in mounts.items():
        if kind == "trusted" and folder != "/":
            read += (
                path for path in on_demand.files_below(folder, root) if not holder(path, whole)
            )
    marked, real_folder = set(map(root.realpath, request.secrets)), cache(root.realpath)

    def is_marked(path: str) -> bool:
        folder, name = os.path.split(path)
        real = os.path.join(real_folder(folder), name)
        return bool(holder(root.realpath(real) if root.islink(real) else real, marked))

    for path in read:
        mount = holder(path, mounts)
        if holder(path, found) or mount == path or (mount and mounts[mount] == "tmpfs"):
            continue
        if (marked and is_marked(path)) or is_secret_file(path, root):
            found.add(path)
    return sorted(path for path in found if mounts.get(path, "encrypted") == "encrypted")
