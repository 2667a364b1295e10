"""What failed runs printed. It may hold anything, so it goes to a private file and no study."""

from pathlib import Path

from enclavelab.core.secrets import redact_text
from enclavelab.tuning.output import read_own, write_own
from enclavelab.tuning.standing import Standing

FAILURE_LOG = "failed-trials.log"


class FailureLog:
    """Added to as trials end, so that a resumed study still has the earlier ones."""

    def __init__(self, folder: Path | None, study: str, known: frozenset[str]) -> None:
        self._folder, self._study, self._known = folder, study, known
        self._seen: set[int] = set()
        self.path: Path | None = None

    def __call__(self, standing: Standing) -> None:
        failed = {trial.number: trial for trial in standing.trials if trial.evaluation.error}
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
            earlier = read_own(self._folder, FAILURE_LOG, self._study)
            logged = set(earlier.splitlines())
            text = earlier + "".join(e for e in entries if e.partition("\n")[0] not in logged)
            self.path = write_own(self._folder, FAILURE_LOG, text, self._study, private=True)
