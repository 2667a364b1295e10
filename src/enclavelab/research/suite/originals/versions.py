"""Which version of a program is installed."""

import hashlib
import os
import re
import subprocess

from enclavelab.research.suite.workload import installed

_SECONDS = 30


def output_of(*command: str) -> str:
    """Whatever its exit status, as some programs fail after they print their version."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return (done.stdout + done.stderr).decode(errors="replace")


def stated(pattern: str, *command: str) -> str | None:
    match = re.search(pattern, output_of(*command), re.MULTILINE)
    return match[1] if match else None


def packaged(path: str) -> str | None:
    """The version of the Debian package that a file came in."""
    query = installed("dpkg-query")
    package = query and stated(r"^([a-z0-9][\w.+:-]*): /", query, "-S", os.path.realpath(path))
    if not (query and package):
        return None
    return stated(r"^(\d\S*)$", query, "-W", "-f", "${Version}", package)


def unknown(path: str) -> str:
    """What still tells one build from another."""
    try:
        with open(path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "of unknown version"
    return f"of unknown version (SHA-256 {digest[:12]})"
