"""One environment for a job, whether it runs natively or under Gramine."""

import re
from collections.abc import Mapping
from pathlib import Path

from enclavelab.runtimes.gramine.running.document import Document, get, host_path, put

HOST_ENVIRONMENT = "loader.insecure__use_host_env"
LAUNCHER_SWITCHES = ("GDB", "PERF")
"""With these set to 1, the launchers start a debugger or perf instead of the loader."""
# The launcher is a shell script, which would hand on its own values of these.
_LAUNCHER_SETS = ("PWD", "PAL_CMD", "LIBPAL_PATH", "HOST_PAL_PATH", "SGX", "APPLICATION")
_LAUNCHER_HIDES = (*LAUNCHER_SWITCHES, *_LAUNCHER_SETS, "ENVS", "PREFIX", "CMD")
# A generated manifest adds the places of Gramine's C library and its data to these.
_SEARCH_PATHS = ("LD_LIBRARY_PATH", "LOCPATH", "GCONV_PATH", "TZDIR")
_STEERS_LAUNCHER = re.compile(r"LD_|BASH|(PATH|ENV|SHELLOPTS|PS4|GLIBC_TUNABLES)$")
_PLACES_INSIDE = (*_SEARCH_PATHS, "LD_PRELOAD", "PATH", "HOME", "PWD")


def for_manifest(environment: Mapping[str, str]) -> dict[str, str]:
    """The few variables that a generated manifest must be told. None is a place for a secret."""
    names = (*_SEARCH_PATHS, *_LAUNCHER_HIDES, "MALLOC_ARENA_MAX")
    return {name: environment[name] for name in names if name in environment}


def pass_the_rest(document: Document, environment: Mapping[str, str]) -> None:
    """Have a generated manifest take the other values from the launch, so that no file has them."""
    kept = for_manifest(environment)
    fixed = get(document, "loader.env", {})
    for name in [name for name in fixed if name in environment and name not in kept]:
        del fixed[name]
    put(document, HOST_ENVIRONMENT, True)


def for_image(environment: Mapping[str, str]) -> dict[str, str]:
    """As `for_manifest`. The launcher must not get these: it would load other code by them."""
    steering = {name: text for name, text in environment.items() if _STEERS_LAUNCHER.match(name)}
    return for_manifest(environment) | steering


def pass_only(document: Document, variables: Mapping[str, str]) -> None:
    """As `pass_the_rest`, for an image, whose own variables are in the manifest."""
    for name in variables.keys() - for_image(variables).keys():
        document["loader"]["env"][name] = {"passthrough": True}


def as_manifest_has_it(
    document: Document, environment: Mapping[str, str], cwd: Path
) -> dict[str, str]:
    """What the program gets under this manifest, but with the host's places for its files."""
    offered = dict(environment)
    if source := get(document, "loader.env_src_file"):
        entries = host_path(source, cwd).read_bytes().decode(errors="surrogateescape").split("\0")
        offered = dict(entry.partition("=")[::2] for entry in entries if entry)
    inside = dict(offered) if source or get(document, HOST_ENVIRONMENT) else {}
    for name, value in get(document, "loader.env", {}).items():
        if isinstance(value, str) or "value" in value:
            inside[name] = value if isinstance(value, str) else value["value"]
        elif name in offered:
            inside[name] = offered[name]
    inside = {name: value for name, value in inside.items() if name not in _PLACES_INSIDE}
    return inside | {name: environment[name] for name in _PLACES_INSIDE if name in environment}
