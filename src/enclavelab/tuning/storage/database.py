"""Opening the database that holds studies, for one process at a time for each study."""

import fcntl
import hashlib
import os
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from optuna.exceptions import OptunaError
from optuna.storages import RDBStorage
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from enclavelab.core.errors import BadInput
from enclavelab.core.secret_rules import is_secret_name
from enclavelab.core.secrets import redact_text
from enclavelab.tuning.search.trials import StudyChanged

_BUSY_SECONDS = 60
_ANOTHER = "Give another file as the storage."


@contextmanager
def open_database(storage: str | os.PathLike[str], study: str) -> Iterator[tuple[RDBStorage, str]]:
    """Optuna's storage for a path or a URL, and its name without any password."""
    with ExitStack() as stack:
        place = "the storage"
        try:
            path, place = _locate(storage)
            digest = hashlib.sha256(os.fsencode(study if path else place + study)).hexdigest()[:8]
            beside = path or Path(tempfile.gettempdir(), f"enclavelab-{os.getuid()}")
            beside.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_lock(Path(f"{beside}.{digest}.lock"), study, place))
            database = _sqlite(path, place) if path else RDBStorage(str(storage))
        except RuntimeError as error:  # Optuna's check of its tables' version.
            raise BadInput(f"{place} is from another version of Optuna.", str(error)) from None
        except (OSError, ImportError, sqlite3.Error, SQLAlchemyError, OptunaError) as error:
            cause = str(getattr(error, "strerror", None) or error).partition("\n")[0].rstrip(".")
            cause = redact_text(cause)
            raise BadInput(f"Cannot keep a study in {place}: {cause}.", _ANOTHER) from None
        stack.callback(database.engine.dispose)
        stack.callback(database.remove_session)
        yield database, place


def _locate(storage: str | os.PathLike[str]) -> tuple[Path | None, str]:
    if isinstance(storage, str) and "://" in storage:
        url = make_url(storage)
        if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
            secret = [name for name in url.query if is_secret_name(name) or name == "odbc_connect"]
            return None, url.difference_update_query(secret).render_as_string(hide_password=True)
        storage = str(url.database)
    return Path(storage).expanduser().resolve(), os.fspath(storage)


def _sqlite(path: Path, place: str) -> RDBStorage:
    def connect() -> Any:
        return sqlite3.connect(path, timeout=_BUSY_SECONDS, check_same_thread=False)

    with closing(connect()) as connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    if tables and not tables & {"studies", "version_info"}:
        raise BadInput(f"{place} is a database, but not one of studies.", _ANOTHER)
    # The URL only picks the dialect, since a path may hold characters that mean something in one.
    return RDBStorage("sqlite:///study", engine_kwargs={"creator": connect})


@contextmanager
def _lock(path: Path, study: str, place: str) -> Iterator[None]:
    """The kernel releases it however the process ends."""
    while True:
        with path.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BadInput(
                    f"Another search is running the study '{study}' in {place}.",
                    "Wait for it to end, or give another storage.",
                ) from None
            if os.fstat(file.fileno()).st_nlink == 0:  # Its last holder has just removed it.
                continue
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
            return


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
