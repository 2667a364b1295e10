"""The folders that hold a program's data, all of which is encrypted.

A database only reads some of its files, until the day that it rewrites or removes them. So the
manifest encrypts those too, and a prediction prices them so.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

from enclavelab.core.shared_folders import is_shared
from enclavelab.jobs.root import Root
from enclavelab.profiles import Profile
from enclavelab.profiles.summary import DataFolder, is_kernel_path
from enclavelab.runtimes.gramine.writing import on_demand
from enclavelab.runtimes.gramine.writing.kinds import steering_files
from enclavelab.runtimes.gramine.writing.usage import (
    Use,
    ancestors,
    holder,
    is_special,
    normal,
    used_paths,
)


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


def data_folders(profile: Profile) -> tuple[DataFolder, ...]:
    """Those that hold files which the manifest would encrypt, though they were only read."""
    root, uses = profile.root, used_paths([profile])
    by_home, written, read = defaultdict(list), defaultdict(list), defaultdict(list)
    for path, use in uses.items():
        if use.written and not (path == "/" or is_kernel_path(path) or is_special(path, root)):
            by_home[home(path, uses)].append(path)
    for mount, paths in by_home.items():
        data = data_paths([mount], paths, uses, root)
        for path in paths:
            if folder := holder(path, data):
                written[folder].append(path)
    beside = {path: use for path, use in uses.items() if not use.written and holder(path, written)}
    steering, modules = steering_files([profile], beside), on_demand.recorded_directories(beside)
    for file in profile.files if beside else ():
        path = normal(file.path)
        if path in beside and not (path in steering or holder(path, modules)):
            for folder in filter(written.__contains__, ancestors(path)):
                read[folder].append(file.path)
    return tuple(DataFolder(tuple(written[each]), frozenset(read[each])) for each in read)
