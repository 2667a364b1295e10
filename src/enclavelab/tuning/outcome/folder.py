"""The folder that a study writes to, where it replaces only its own files."""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from itertools import count
from pathlib import Path

from enclavelab.core.files import cannot_write, read_text, write_text
from enclavelab.core.secrets import redact_text
from enclavelab.tuning.job.files import file_digest
from enclavelab.tuning.search.trials import SearchState

_RECORD = ".enclavelab-written.json"
"""For each file, the study that wrote it and a digest of what it wrote."""
FAILURE_LOG = "failed-trials.log"


def write_own(
    folder: Path,
    name: str,
    text: str,
    study: str,
    spared: Collection[str] = (),
    private: bool = False,
) -> Path:
    """Write `name`, or `NAME.2.SUFFIX` and so on if that is another's, edited, or in `spared`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from error
    path, record = _place(folder, name, study, spared)
    write_text(path, text, private=private)
    record[path.name] = [study, file_digest(path)]
    write_text(folder / _RECORD, json.dumps(record), private=True)  # a digest can be guessed at
    return path


def _place(
    folder: Path, name: str, study: str, spared: Collection[str]
) -> tuple[Path, dict[str, list[str]]]:
    record: dict[str, list[str]] = {}
    with suppress(OSError, ValueError, TypeError):
        record = dict(json.loads((folder / _RECORD).read_bytes()))
    stem, suffix = os.path.splitext(name)
    for number in count(1):
        path = folder / (name if number == 1 else f"{stem}.{number}{suffix}")
        if os.path.realpath(path) in spared:
            continue
        if not os.path.lexists(path) or record.get(path.name) == [study, file_digest(path)]:
            break
    return path, record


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
            path, _ = _place(self._folder, FAILURE_LOG, self._study, ())
            earlier = read_text(path, "text", newline="") if path.exists() else ""
            logged = set(earlier.splitlines())
            text = earlier + "".join(e for e in entries if e.partition("\n")[0] not in logged)
            self.path = write_own(self._folder, FAILURE_LOG, text, self._study, private=True)
