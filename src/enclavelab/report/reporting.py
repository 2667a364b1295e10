"""Making a page, or separate charts and tables, from result documents."""

import os
import shlex
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.files import atomic_write, cannot_write, write_text
from enclavelab.core.installation import require_extra
from enclavelab.core.overwriting import check_replaceable
from enclavelab.results import Document, read_result

FORMATS = ("svg", "png", "pdf", "csv", "md")
Result = Document | Path | str


def write_report(
    results: Result | Sequence[Result], destination: Path | str, *, title: str | None = None
) -> None:
    """Write one self-contained page of these documents, or of those in these JSON files.

    The file is written whole or not at all. The text '-' is standard output.
    """
    documents = _documents(results)
    _refuse_overwriting(results, [destination])
    check_replaceable("--html", destination)
    _require_renderer()
    from enclavelab.report.page import page

    text = page(documents, title)
    if destination == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())  # the page says that it is UTF-8
    else:
        write_text(destination, text)


def export_report(
    results: Result | Sequence[Result], folder: Path | str, *, formats: Collection[str] = FORMATS
) -> list[Path]:
    """Write each chart and table of that page into `folder`, and return the files' paths."""
    if unknown := [name for name in formats if name not in FORMATS]:
        raise BadInput(f"There is no format '{unknown[0]}'.", f"Choose from {', '.join(FORMATS)}.")
    documents = _documents(results)
    _require_renderer()
    from enclavelab.report.export import exported

    files = {Path(folder, name): data for name, data in exported(documents, formats).items()}
    _refuse_overwriting(results, files)
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except FileExistsError as error:
        raise BadInput(f"{folder} is a file.", "Give a folder to export to.") from error
    except OSError as error:
        raise cannot_write(folder, error) from error
    for path, data in files.items():
        with atomic_write(path) as file:
            file.write(data)
    return list(files)


def prepare_page() -> None:
    """Fail now, before long work, if no page can be made."""
    _require_renderer()
    from enclavelab.report.vega import library

    library()


def _require_renderer() -> None:
    require_extra("report", "A report", "altair", "vl_convert")


def _listed(results: Result | Sequence[Result]) -> Sequence[Result]:
    return [results] if isinstance(results, Result) else results


def _documents(results: Result | Sequence[Result]) -> list[Document]:
    if not _listed(results):
        raise BadInput("There is no result to report.", "Give a file that was written by --json.")
    return [each if isinstance(each, Document) else _read(each) for each in _listed(results)]


def _read(path: Path | str) -> Document:
    from enclavelab.profiles import is_profile

    if is_profile(path):
        _require_renderer()  # or the fix below would fail too
        raise BadInput(
            f"{path} is a profile, which holds no costs.",
            f"Price it: enclavelab predict --profile {shlex.quote(str(path))} --html FILE",
        )
    return read_result(path)


def _refuse_overwriting(results: Result | Sequence[Result], paths: Collection[Path | str]) -> None:
    read = {os.path.realpath(each) for each in _listed(results) if not isinstance(each, Document)}
    for path in paths:
        if os.path.realpath(path) in read:
            raise BadInput(f"The report would overwrite the result {path}.", "Name another file.")
