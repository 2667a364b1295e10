"""The files that cost the most, and the mounts that would cover them. Not a finding itself."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from posixpath import dirname

from enclavelab.core.units import format_seconds, format_size
from enclavelab.platforms import FileKind
from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.profiles.bill import Line
from enclavelab.profiles.replay import model
from enclavelab.profiles.summary import FileUse
from enclavelab.results.finding import Evidence, Gain, seen
from enclavelab.results.stacks import Place

_MOST_MOUNTS = 3
# A mount that covers less than this share of the cost is not worth its risk.
_SMALLEST_SHARE = 0.05
_MOST = 0.8
_CODE_NAME = re.compile(r"\.(so(\.[^/]*)?|pyc?|jar|class|m?js|node|wasm|rb|p[lm]|php|lua|sh)$")


@dataclass(frozen=True, slots=True)
class CostlyFile:
    use: FileUse
    protection: str
    line: Line

    @property
    def bytes(self) -> int:
        return self.use.bytes_read + self.use.bytes_written

    def evidence(self) -> Evidence:
        amounts = {"long": self.use.size, "read": self.use.bytes_read}
        amounts["written"] = self.use.bytes_written
        parts = [f"{format_size(size)} {word}" for word, size in amounts.items() if size]
        if self.use.listed_sizes:
            sizes = self.use.listed_sizes
            parts = [f"a listing of {len(sizes):,} files that hold {format_size(sum(sizes))}"]
        parts.append(f"adds {format_seconds(self.line.added_ns / 1e9)}")
        return seen("library" if is_code(self.use) else "file", self.use.path, ", ".join(parts))


def costly_files(context: Context, *protections: str) -> list[CostlyFile]:
    """The named files of these kinds, the costliest first."""
    protection = model(context.profile, context.settings).file_kind
    files = [
        CostlyFile(use, kind, line)
        for index, line in context.bill.by_file.items()
        for use in [context.profile.files[index]]
        if use.path and (kind := protection(use.path, use.writable or use.written)) in protections
    ]
    return sorted(files, key=lambda file: -file.line.added_ns)


def added_seconds(files: Sequence[CostlyFile]) -> float:
    return sum(file.line.added_ns for file in files) / 1e9


def crypto_saving(context: Context, files: Sequence[CostlyFile]) -> Gain:
    """The rest of a file's cost is that of its calls, which an allowed file makes too."""
    return context.saving(min(added_seconds(files), context.added["file_crypto"]), at_most=True)


def is_code(use: FileUse) -> bool:
    """Whether the enclave would run what the file holds, so that it must stay protected."""
    return use.executed or bool(_CODE_NAME.search(use.path))


def remounted(
    context: Context,
    files: list[CostlyFile],
    kind: FileKind,
    may_cover: Callable[[FileUse], bool],
    only_folders: bool = False,
) -> Change:
    """A few mounts of this kind that cover most of the cost of `files`.

    A folder stands for several files, or for a temporary one, which may have another name next
    time. That is so only if `may_cover` holds for every file that the program used in it.

    A file that the program removes or renames never gets a mount of its own, since a mount cannot
    be removed. Nor does one that it creates beside others that it writes: their folder is an
    encrypted mount, and a plain file in that must be there from the start.
    """
    closed = folders_of(context, lambda use: not may_cover(use)) | {"/"}
    siblings = Counter(dirname(file.use.path) for file in files)
    written = Counter(dirname(use.path) for use in context.profile.files if use.written)
    near: defaultdict[str, float] = defaultdict(float)
    below: defaultdict[str, float] = defaultdict(float)
    for file in files:
        path, parent = file.use.path, dirname(file.use.path)
        if path in closed:
            continue
        is_new_data = file.use.created and written[parent] > 1
        needs_folder = not file.use.directory and (only_folders or file.use.removed or is_new_data)
        if needs_folder and parent in closed:
            continue
        with_others = needs_folder or (not file.use.directory and siblings[parent] > 1)
        near[parent if with_others and parent not in closed else path] += file.line.added_ns
        for folder in {parent if needs_folder else path, *_above(path)} - closed:
            below[folder] += file.line.added_ns
    total = sum(near.values())
    points = sorted(near, key=lambda point: -near[point])[:_MOST_MOUNTS]
    points = [point for point in points if near[point] >= _SMALLEST_SHARE * total]
    covered = sum(near[point] for point in points)
    # Where the cost is spread over a tree, take the deepest folder that holds most of it.
    trees = [folder for folder, cost in below.items() if cost > max(_MOST * total, covered)]
    if trees and covered < _MOST * total:
        points = [max(trees, key=len)]
    return Change(mounts=dict.fromkeys(points, kind))


def folders_of(context: Context, chosen: Callable[[FileUse], bool]) -> set[str]:
    """Every folder above a file that the program used and for which `chosen` holds."""
    used = (use for use in context.profile.files if use.found or use.written)
    paths = (use.path for use in used if not use.directory and chosen(use))
    return {folder for path in paths for folder in _above(path)}


def _above(path: str) -> Iterator[str]:
    # On plain strings, since a profile can name a great many paths.
    while path := path.rpartition("/")[0]:
        yield path


def places(context: Context, files: Sequence[CostlyFile]) -> list[Place]:
    paths = {file.use.path for file in files}
    return context.places.of(lambda use: use.path in paths)


def evidence(files: Sequence[CostlyFile]) -> list[Evidence]:
    """For the first few of `files`, which are in order of cost."""
    return [
        file.evidence()
        for file in files[:3]
        if file.line.added_ns >= _SMALLEST_SHARE * files[0].line.added_ns
    ]
