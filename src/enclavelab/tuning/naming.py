"""Which study of a database a command means."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from enclavelab.tuning.database import open_database
from enclavelab.tuning.journal import StudyChanged


def current_study(storage: Path | str, name: str, fresh: bool = False) -> tuple[str, str]:
    """The study's name, and the storage's without any password.

    Starting afresh deletes nothing: `name` is followed by `name.2`, `name.3` and so on, and the
    latest is the one that resumes.
    """
    with open_database(storage, name) as (database, place):
        names = [study.study_name for study in database.get_all_studies()]
    matches = (re.fullmatch(rf"{re.escape(name)}(?:\.([0-9]+))?", each) for each in names)
    number = max((int(match[1] or 1) for match in matches if match), default=0) + fresh
    return name if number <= 1 else f"{name}.{number}", place


@contextmanager
def offering_fresh(left_out_insecure: bool = False) -> Iterator[None]:
    """The store refuses a changed job in words that suit `optimize`, which has no --fresh."""
    try:
        yield
    except StudyChanged as error:
        fix = "Undo that to resume it, or add --fresh to begin a new study and keep the old one."
        if left_out_insecure and "parameter" in error.cause:
            fix += " A study that searched insecure values resumes with --allow-insecure."
        raise StudyChanged(error.cause, fix) from error
