"""The folder that a study writes to, where each name is the latest result and none is lost."""

import json
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import count
from pathlib import Path

from enclavelab.core.files import cannot_write, read_text, write_text
from enclavelab.core.secrets import redact_text
from enclavelab.tuning.job.files import file_digest
from enclavelab.tuning.search.trials import SearchState

_RECORD = ".enclavelab-written.json"
"""For each file, the study that wrote it and a digest of what it wrote."""
_Record = dict[str, list[str]]
BEST, FAILURE_LOG = "best.toml", "failed-trials.log"


def write_own(
    folder: Path,
    name: str,
    text: str,
    study: str,
    spared: Collection[str] = (),
    private: bool = False,
    notify: Callable[[str], None] = lambda _: None,
) -> Path:
    """Write `name`. What another study wrote there, or the user edited, is set aside first.

    A file that is in `spared`, or that is no result of a study, stays where it is. The new one is
    then `NAME.2.SUFFIX`, and so on.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from error
    record = _record(folder)
    path = _place(folder, name, record, spared)
    if os.path.lexists(path) and not _is_own(path, record, study):
        set_aside(path, notify)
    write_text(path, text, private=private)
    record[path.name] = [study, file_digest(path)]
    write_text(folder / _RECORD, json.dumps(record), private=True)  # a digest can be guessed at
    return path


def set_aside(path: Path, notify: Callable[[str], None]) -> None:
    """It stays in its folder, where its relative paths still hold."""
    names = (path.with_name(f"{path.stem}.old-{number}{path.suffix}") for number in count(1))
    kept = next(each for each in names if not os.path.lexists(each))
    try:
        path.rename(kept)
    except OSError as error:
        raise cannot_write(kept, error) from error
    notify(f"The earlier {path.name} is now {kept}.")


def was_written(path: Path) -> bool:
    """Whether it is there, and some study wrote it."""
    return os.path.lexists(path) and path.name in _record(path.parent)


def _record(folder: Path) -> _Record:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / _RECORD).read_bytes()))
    return {}


def _is_own(path: Path, record: _Record, study: str) -> bool:
    return path.exists() and record.get(path.name) == [study, file_digest(path)]


def _place(folder: Path, name: str, record: _Record, spared: Collection[str]) -> Path:
    stem, suffix = os.path.splitext(name)
    paths = (folder / (name if n == 1 else f"{stem}.{n}{suffix}") for n in count(1))
    return next(
        path
        for path in paths
        if os.path.realpath(path) not in spared
        if not os.path.lexists(path) or path.name in (*record, BEST)  # A copy may lack the record.
    )


class FailureLog:
    """What failed runs printed. It may hold anything, so it goes to a private file and no study.

    It is added to as trials end, so that a resumed study still has the earlier ones.
    """

    def __init__(self, folder: Path | None, study: str, known: frozenset[str]) -> None:
        self._folder, self._study, self._known = folder, study, known
        self._seen: set[int] = set()
        self.path: Path | None = None

    def __call__(self, state: SearchState) -> None:
        failed = {trial.number: trial for trial in state.trials if trial.evaluation.error}
        if self._folder is None or failed.keys() == self._seen:
            return
        entries = [
            redact_text(
                f"=== trial {number} on {trial.node}: {trial.config}\n"
                f"{trial.evaluation.error}\n{trial.evaluation.log}\n\n",
                self._known,
            )
            for number, trial in failed.items()
            if number not in self._seen
        ]
        self._seen = set(failed)
        if entries:
            record = _record(self._folder)
            path = _place(self._folder, FAILURE_LOG, record, ())
            is_own = _is_own(path, record, self._study)
            earlier = read_text(path, "text", newline="") if is_own else ""
            logged = set(earlier.splitlines())
            text = earlier + "".join(e for e in entries if e.partition("\n")[0] not in logged)
            self.path = write_own(self._folder, FAILURE_LOG, text, self._study, private=True)
