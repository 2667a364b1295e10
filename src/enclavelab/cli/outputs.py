"""Where a command writes its result: checked before anything runs, and written after."""

import os
from itertools import combinations
from typing import TYPE_CHECKING

from enclavelab.core.errors import BadInput

if TYPE_CHECKING:
    from enclavelab.results import Document


class Outputs:
    """The --json and --html of a command, and any `others` of its options that name an output."""

    def __init__(self, json: str | None, html: str | None, **others: str | None) -> None:
        self._json, self._html = json, html
        paths = {"json": json, "html": html, **others}
        self.given = {
            f"--{name.replace('_', '-')}": path for name, path in paths.items() if path is not None
        }

    @property
    def takes_stdout(self) -> bool:
        """Whether standard output must hold nothing else."""
        return "-" in self.given.values()

    def check(self, *kept: str | None, what: str = "file") -> None:
        """Refuse an output that cannot be written, or that names one of the `kept` files."""
        from enclavelab.core.files import check_writable

        for (one, path), (other, second) in combinations(self.given.items(), 2):
            if os.path.realpath(path) == os.path.realpath(second):
                raise BadInput(
                    f"{one} and {other} both write to {path}.", "Give each a file of its own."
                )
        real = {os.path.realpath(path) for path in kept if path}
        for flag, path in self.given.items():
            if path != "-":
                if os.path.realpath(path) in real:
                    raise BadInput(
                        f"{flag} would overwrite the {what} {path}.", "Name another file."
                    )
                check_writable(path)
        if self._html is not None:
            from enclavelab.report.reporting import prepare_page

            prepare_page()

    def check_words(self, *words: str | None) -> None:
        """As `check`, keeping whichever of these words of a command line name a file."""
        self.check(*(word for word in words if word and os.path.isfile(word)), what="input")

    def write(self, document: "Document") -> None:
        from enclavelab.report import write_report
        from enclavelab.results import write_result

        if self._json is not None:
            write_result(document, self._json)
        if self._html is not None:
            write_report(document, self._html)
