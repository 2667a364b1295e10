"""The folders that hold a program's data, all of which is encrypted.

A database only reads some of its files, until the day that it rewrites or removes them. So the
manifest encrypts those too, and a prediction prices them so.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cache

from enclavelab.core.shared_folders import is_shared
from enclavelab.jobs.root import Root
from enclavelab.profiles import Profile
from enclavelab.profiles.summary import is_kernel_path
from enclavelab.runtimes.gramine.writing import on_demand
from enclavelab.runtimes.gramine.writing.kinds import steering_files
from enclavelab.runtimes.gramine.writing.usage import Use, holder, is_special, normal, used_paths


def home(path: str, uses: Mapping[str, Use]) -> str:
    """The folder to mount for a written file, since journals and temporary names go beside it."""
    while folder := path.rpartition("/")[0]:
        if not (folder in uses and uses[folder].written):
            return folder
        path = folder
    return path


def data_paths(
    mounts: Iterable[str], encrypted: Iterable[str], uses: Mapping[str, Use], root: Root
) -> set[str]:
    """Each encrypted mount whole, but of a shared folder only what the program used."""
    shared = cache(lambda path: is_shared(path, root))
    data = {path for path in mounts if not shared(path)}
    for path in sorted(encrypted):
        use = uses[path]
        if not holder(path, data) and (not use.directory or (use.written and not shared(path))):
            data.add(path)
    return data


def read_only_data(profile: Profile, asked: Collection[str]) -> frozenset[str]:
    """What the manifest encrypts, though it was only read. `asked` are the user's own mounts."""
    root, uses = profile.root, used_paths([profile])
    written = [
        path
        for path, use in uses.items()
        if use.written and not (is_kernel_path(path) or holder(path, asked))
        if path != "/" and not is_special(path, root)
    ]
    data = data_paths({home(path, uses) for path in written}, written, uses, root)
    read = {path: use for path, use in uses.items() if not use.written and holder(path, data)}
    steering, whole = steering_files([profile], read), on_demand.directories(read, root)
    found = {path for path in read if not (path in steering or holder(path, whole))}
    return frozenset(file.path for file in profile.files if found and normal(file.path) in found)
