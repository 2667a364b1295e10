"""Files that several processes share, which Gramine does not keep in step.

Each process has its own copy of a descriptor's position and of a file's size. It also has its own
cache of an open encrypted file, and its own tmpfs. Standard output and error are the host's, and
are safe.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from posixpath import basename

from enclavelab.core.errors import BadInput
from enclavelab.core.units import first_few
from enclavelab.profiles import Profile
from enclavelab.profiles.opening import shared_files
from enclavelab.profiles.summary import SharedFile
from enclavelab.runtimes.gramine.manifest.files import is_host_file
from enclavelab.runtimes.gramine.writing.usage import holder

_ONLY_ON = {"cache": "encrypted", "contents": "tmpfs"}
"""The ways of sharing that fail on one kind of mount. The others fail on all."""


def shared_writes(
    profiles: Sequence[Profile], kind_of: Callable[[str], str] = lambda _: "encrypted"
) -> Iterator[str]:
    """A note on the files that would lose data. `kind_of` gives a path's kind of mount."""
    if problem := _problem(profiles, kind_of):
        yield f"{problem.cause} {problem.fix}"


def refuse_shared_writes(profile: Profile, kind_of: Callable[[str], str]) -> None:
    """Raises BadInput for a run in which a process would overwrite or miss another's data."""
    if problem := _problem([profile], kind_of):
        raise problem


def lost_data(profiles: Sequence[Profile], kinds: Mapping[str, str]) -> BadInput | None:
    """`kinds` are by the path of a file or folder. Shared mappings have a finding of their own."""
    return _problem(profiles, lambda path: kinds.get(holder(path, kinds) or "/", ""), "mapping")


def _problem(
    profiles: Sequence[Profile], kind_of: Callable[[str], str], apart_from: str = ""
) -> BadInput | None:
    failing: dict[str, list[SharedFile]] = {}
    labels: dict[str, str] = {}
    for profile in profiles:
        for use in (use for use in shared_files(profile) if use.through != apart_from):
            path, only_on = profile.files[use.path].path, _ONLY_ON.get(use.through)
            if is_host_file(path) and (only_on is None or only_on == kind_of(path)):
                failing.setdefault(path, []).append(use)
                labels.setdefault(path, f"{path} ({_sharers(profile, use)})")
    if not failing:
        return None
    uses = [use for each in failing.values() for use in each]
    writes = any(use.writes for use in uses)
    harm = "overwrite each other" if writes else "read the wrong bytes"
    fix = (
        "Let one process write each file, as in '{ a; b; } | cat > FILE', or give each its own."
        if writes
        else "Let one process read each file, as in 'cat FILE | { a; b; }', or open it anew."
    )
    if all(use.through in _ONLY_ON for use in uses):
        fix += " A file that need not be protected can be shared with --mount PATH=allowed."
    names = first_few([labels[path] for path in sorted(labels)])
    return BadInput(
        f"Data would be lost: processes share {names}, and under Gramine they {harm} with no "
        "error.",
        fix,
    )


def _sharers(profile: Profile, use: SharedFile) -> str:
    first, second = (
        basename(profile.files[profile.processes[number].executable].path) or "a child"
        for number in use.processes
    )
    return f"two of {first}" if first == second else f"{first} and {second}"
