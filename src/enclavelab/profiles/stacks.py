"""A profile's sampled stacks. `crates/profile/src/stacks.rs` defines and documents the table."""

import json
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from enclavelab import _native
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.launchers import launchers
from enclavelab.profiles.opening import profile_errors
from enclavelab.profiles.replay import Share, explained, folded, model
from enclavelab.profiles.workers import working
from enclavelab.results.stacks import Frame


class StackTable(NamedTuple):
    frames: list[Frame]
    stacks: list[list[int]]
    """Indices into the frames, innermost first. Frames that are alike have one index."""
    notes: list[str]


class Use(NamedTuple):
    """The like events of one stack. Its figures are estimates for all of them, sampled or not."""

    stack: int
    event: str
    """A syscall's name, `clock read` or `page access`."""
    path: str
    kind: str
    """What the call acts on, such as `file`, `tcp` or `pipe`."""
    detail: int
    errno: int
    bytes: int
    """Of each call, rounded up to a power of two."""
    calls: float
    ocalls: float
    added: dict[str, float]
    """CPU seconds by cause."""
    samples: int = 0
    relative_error: float = 0
    triggers: dict[str, float] | None = None
    """For each cost of a guest that only a replay prices, its share of what sets that off."""

    @property
    def seconds(self) -> float:
        return sum(self.added.values())

    @property
    def variance(self) -> float:
        """Of `seconds`, from sampling."""
        return (self.relative_error * self.seconds) ** 2


def stack_table(profile: Profile) -> StackTable | None:
    """None if the profile has no stacks. Inside `working`, it is read once."""
    if profile.stacks_at is None:
        return None
    with working() as workers:
        return workers.once(("stack table", workers.identity(profile)), lambda: _table(profile))


def _table(profile: Profile) -> StackTable | None:
    with profile_errors(profile.path):
        table = json.loads(_native.stack_table(profile.path))
    if table is None:
        return None
    places: dict[Frame, int] = {}
    place = [places.setdefault(_frame(frame), len(places)) for frame in table["frames"]]
    stacks = [[place[frame] for frame in stack] for stack in table["stacks"]]
    installed = launchers(list(places), stacks)
    frames = [f.model_copy(update={"own": False}) if f.file in installed else f for f in places]
    return StackTable(frames, stacks, table["notes"])


def _frame(stored: dict[str, Any]) -> Frame:
    module = PurePosixPath(stored["module"] or stored["file"]).name
    return Frame(
        name=stored["name"] or f"{module or 'generated code'}+{stored['address']:#x}",
        module=module,
        file=stored["file"] or None,
        line=stored["line"] or None,
        own=stored["own"],
        language=stored["language"],
    )


def priced_uses(profile: Profile, settings: Settings, whole: bool, progress: Share) -> list[Use]:
    """For what the bill covers, or for the `whole` run. It simulates nothing."""
    with explained(profile):
        summed = None if profile.window else folded(profile, settings, progress)
        text = _native.price_stacks(profile.path, model(profile, settings), progress, summed, whole)
    priced = json.loads(text)

    def use(row: dict[str, Any]) -> Use:
        added = {cause: ns / 1e9 for cause, ns in row.pop("added_ns").items()}
        shares = {cause: n / priced["triggers"][cause] for cause, n in row["triggers"].items()}
        path = profile.files[row["path"]].path if row["path"] else ""
        row.update(path=path, added=added, triggers=shares)
        return Use(**row)

    return [use(row) for row in priced["uses"]]
