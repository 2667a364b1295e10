"""Watching the files that a job reads, so that trials on other data are not ranked together.

Only its runs show which files a job writes itself, such as a database or a log. Those may change
while a command runs, but not between two.

A file that changes in the first trial is taken for the job's own. If it was there before the study,
it must stay as the last command left it. That cannot be checked after a crash, or after Ctrl-C on a
cluster, so such a study resumes. If any other file changes in the middle of a search, the result
has a warning. A file over 256 MiB is known by its size and time alone. A refusal leaves the study
as it was, so putting the file back resumes it.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from enclavelab.core.units import MIB, first_few
from enclavelab.measure.finding_ids import MeasurementId
from enclavelab.results import Finding
from enclavelab.tuning.job.files import NamedFiles, Stamp, file_digest
from enclavelab.tuning.storage.secrets import is_seal_of, seal

_LARGEST_HASHED = 256 * MIB


class _FileRecord(BaseModel):
    """What the study keeps."""

    files: dict[str, Stamp] = {}
    seal: str = ""
    """Of their contents together, since a file may hold just a password."""
    has_run: bool = False
    written: set[str] = set()
    written_data: dict[str, Stamp | None] = {}
    """Those of them that were there before, as the last command left them if it saw its end."""
    written_seal: str = ""
    """Of their contents then. It is empty while a command runs, and so after a crash."""
    busy_folders: set[str] = set()
    """The named folders that the job writes in."""
    changed_midway: set[str] = set()


class ChangedFiles:
    def __init__(self, reads: NamedFiles, on_cluster: bool = False) -> None:
        self._reads, self._kept = reads, _FileRecord()
        self._digests: dict[str, str] = {}
        self.may_still_run = on_cluster
        """Whether a run may go on writing after this command has ended."""

    def take_up(self, stored: Mapping[str, Any] | None) -> list[str]:
        """Look at the files before anything runs. Gives what differs from a `stored` record."""
        kept = self._kept = _FileRecord.model_validate(stored or {})
        before, now = kept.files, self._scan()
        replaced = []
        if kept.written_seal and not is_seal_of(kept.written_seal, self._written_digests(now)):
            names = [name for name, stamp in kept.written_data.items() if stamp != now.get(name)]
            listed = first_few(sorted(names or kept.written_data))
            replaced = [f"{listed} has changed since the last trial"]
        kept.written_seal = ""
        kept.written_data = dict.fromkeys(kept.written_data)
        kept.files = {name: stamp for name, stamp in now.items() if not self._is_written(name)}
        self._digests = {name: self._digest(name, stamp) for name, stamp in kept.files.items()}
        if not stored or is_seal_of(kept.seal, self._digests):
            return replaced
        pairs = {name: (before.get(name), kept.files.get(name)) for name in before | kept.files}
        # A copy of the folder has other times throughout.
        names = [name for name, (a, b) in pairs.items() if not (a and b and a[0] == b[0])]
        names = names or [name for name, (a, b) in pairs.items() if a != b]
        return [f"{first_few(sorted(names)) or 'a file that the job reads'} has changed", *replaced]

    def observe(self, after_trial: bool, read: Iterable[str] = ()) -> bool:
        """Look again after runs, which are known to have `read` some. True if there is news."""
        kept, known = self._kept, set(map(self._reads.name, read))
        now, news = self._scan(known), after_trial and not kept.has_run
        for name in sorted(kept.files | now):
            old, stamp = kept.files.get(name), now.get(name)
            if old == stamp or self._is_written(name):
                continue
            news, folders = True, self._reads.folders_of(name)
            found = name in known and not old
            is_own = (
                not (kept.has_run and (old or folders))
                or name in kept.changed_midway
                or folders & kept.busy_folders
            )
            if is_own and not found:
                kept.written.add(name)
                kept.written_data |= {name: None} if old else {}
                kept.busy_folders |= folders
                stamp = None
            digest = stamp and self._digest(name, stamp)
            if not (is_own or found) and digest != self._digests.get(name):
                kept.changed_midway.add(name)
            if stamp and digest:
                kept.files[name], self._digests[name] = stamp, digest
            elif old:
                del kept.files[name], self._digests[name]
        kept.has_run |= after_trial
        if not after_trial:
            kept.written_data = {name: now.get(name) for name in kept.written_data}
            if kept.written_data and not self.may_still_run:
                kept.written_seal = seal(self._written_digests(now))
        return news or not after_trial

    def record(self) -> dict[str, Any]:
        self._kept.seal = seal(self._digests)
        fields = self._kept.model_dump()
        return {
            key: sorted(each) if isinstance(each, set) else each for key, each in fields.items()
        }

    def findings(self) -> list[Finding]:
        """The changes of which it cannot tell whether the job made them."""
        if not (names := first_few(sorted(self._kept.changed_midway))):
            return []
        message = f"{names} changed during the study, though not in its first run."
        fix = "Unless a run of the job did that, the trials do not compare: add --fresh."
        return [Finding(id=MeasurementId.DATA_CHANGED, message=message, fix=fix)]

    def _written_digests(self, now: Mapping[str, Stamp]) -> dict[str, str]:
        return {n: self._digest(n, now[n]) for n in sorted(self._kept.written_data) if n in now}

    def _scan(self, more: Iterable[str] = ()) -> dict[str, Stamp]:
        return self._reads.scan([*self._kept.files, *self._kept.written_data, *more])

    def _is_written(self, name: str) -> bool:
        kept = self._kept
        if name in kept.files:
            return False
        return name in kept.written or bool(self._reads.folders_of(name) & kept.busy_folders)

    def _digest(self, name: str, stamp: Stamp) -> str:
        path = os.path.join(self._reads.home, name)
        return (stamp[0] <= _LARGEST_HASHED and file_digest(path)) or str(stamp)
