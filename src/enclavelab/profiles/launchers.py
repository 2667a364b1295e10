"""The scripts that an installer writes to start a Python package, such as `bin/gunicorn`.

One is at the root of every stack, so as the user's code it would be charged for the whole package.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from enclavelab.results.stacks import Frame

_PACKAGES = frozenset({"site-packages", "dist-packages"})


def launchers(frames: Sequence[Frame], stacks: Iterable[list[int]]) -> set[str | None]:
    """The files in a `bin` that define no function, and call a package installed beside it."""
    scripts = {frame.file for frame in frames if frame.language == "python" and _is_command(frame)}
    scripts -= {frame.file for frame in frames if frame.name != "<module>"}
    if not scripts:
        return set()
    calls = {pair for stack in stacks for pair in pairwise(stack)}
    return {
        frames[caller].file
        for callee, caller in calls
        if frames[caller].file in scripts and _is_beside(frames[callee], frames[caller])
    }


def _path(frame: Frame) -> PurePosixPath:
    return PurePosixPath(frame.file or "")


def _is_command(frame: Frame) -> bool:
    return frame.own and _path(frame).parent.name == "bin" and _path(frame).suffix != ".py"


def _is_beside(callee: Frame, script: Frame) -> bool:
    path, prefix = _path(callee), _path(script).parent.parent
    libraries = (prefix / "lib", prefix / "lib64")
    return bool(_PACKAGES.intersection(path.parts)) and any(map(path.is_relative_to, libraries))
