"""The files that cost the most, and the mounts that would cover them. Not a finding itself."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from enclavelab.core.units import format_seconds, format_size
from enclavelab.predict.findings.context import Context
from enclavelab.predict.raw import Line
from enclavelab.predict.replay import model
from enclavelab.profiles.summary import FileUse
from enclavelab.results import Evidence

_MOST_MOUNTS = 3
# A mount that covers less than this share of the cost is not worth its risk.
_SMALLEST_SHARE = 0.05


@dataclass(frozen=True)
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
        parts.append(f"adds {format_seconds(self.line.added_ns / 1e9)}")
        kind = "library" if is_code(self.use) else "file"
        return Evidence.model_validate(
            {"kind": kind, "name": self.use.path, "detail": ", ".join(parts)}
        )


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


def is_code(use: FileUse) -> bool:
    """Whether the enclave would run what the file holds, so that it must stay protected."""
    suffixes = PurePosixPath(use.path).suffixes
    scripts = (".py", ".pyc", ".jar", ".class", ".js", ".node", ".rb", ".pm", ".php", ".lua", ".sh")
    return use.executed or ".so" in suffixes or use.path.endswith(scripts)


def mount_points(
    context: Context, files: Sequence[CostlyFile], may_cover: Callable[[FileUse], bool]
) -> list[str]:
    """A few paths that cover most of the cost of `files`.

    A folder stands for several files, or for a temporary one, which may have another name next
    time. That is so only if `may_cover` holds for every file that the program used in it.
    """
    closed = {PurePosixPath("/")}
    for use in context.profile.files:
        if (use.found or use.written) and not use.directory and not may_cover(use):
            closed.update(PurePosixPath(use.path).parents)
    paths = [(PurePosixPath(file.use.path), file) for file in files if not file.use.directory]
    siblings = Counter(path.parent for path, _ in paths)
    costs: dict[str, float] = {}
    for path, file in paths:
        whole = path.parent not in closed and (siblings[path.parent] > 1 or file.use.removed)
        point = str(path.parent if whole else path)
        costs[point] = costs.get(point, 0) + file.line.added_ns
    least = _SMALLEST_SHARE * sum(costs.values())
    points = sorted(costs, key=lambda point: -costs[point])[:_MOST_MOUNTS]
    points = [point for point in points if costs[point] >= least]
    if points or not paths:
        return points
    # The cost is spread thinly, as over a tree of small files.
    shared = set.intersection(*(set(path.parents) for path, _ in paths)) - closed
    return [str(max(shared, key=lambda folder: len(folder.parts)))] if shared else []
