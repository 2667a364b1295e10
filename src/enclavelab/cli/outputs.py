"""Where a command writes its result: checked before anything runs, and written after."""

import os
import sys
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from enclavelab.cli.declaring import option
from enclavelab.cli.options import given_flags
from enclavelab.core.errors import BadInput

if TYPE_CHECKING:
    from enclavelab.jobs import Job
    from enclavelab.results import Document


@dataclass(frozen=True)
class Outputs:
    """A subclass adds a command's other options that name an output."""

    HEADING = "Output"

    json: str | None = option("--json FILE", "Write the result as JSON; '-' is standard output.")
    html: str | None = option("--html FILE", "Write the result as a page that works offline.")

    @property
    def given(self) -> dict[str, str]:
        return dict(given_flags(**vars(self)))

    @property
    def takes_stdout(self) -> bool:
        """Whether standard output must hold nothing else."""
        return "-" in self.given.values()

    @property
    def target_output(self) -> Literal["stderr", "inherit"]:
        """Where a recorded job's own output goes."""
        return "stderr" if self.takes_stdout else "inherit"

    def check(self, *kept: str | None, what: str = "file") -> None:
        """Refuse an output that cannot be written, or that would replace another kind of file.

        The `kept` files are not replaced even if they are results, or do not exist yet.
        """
        from enclavelab.core.files import check_writable
        from enclavelab.core.overwriting import check_replaceable

        for (one, path), (other, second) in combinations(self.given.items(), 2):
            if os.path.realpath(path) == os.path.realpath(second):
                raise BadInput(
                    f"{one} and {other} both write to {path}.", "Give each a file of its own."
                )
        real = {os.path.realpath(path) for path in kept if path}
        for flag, path in self.given.items():
            if path != "-":
                if os.path.realpath(path) in real:
                    raise _overwriting(flag, what, path)
                check_writable(path)
                check_replaceable(flag, path)
        if self.html is not None:
            from enclavelab.report.reporting import prepare_page

            prepare_page()

    def check_words(self, platform: str | None, *words: str | None) -> None:
        """As `check`, keeping a platform's file and any that the `words` of a job name.

        What the same flag wrote earlier is not kept, so that a command can be repeated.
        """
        from enclavelab.core.overwriting import would_lose
        from enclavelab.platforms import platform_names

        named = (None if platform in platform_names() else platform, *words)
        real = {os.path.realpath(word) for word in named if word}
        for flag, path in self.given.items():
            if os.path.realpath(path) in real and would_lose(flag, path):
                raise _overwriting(flag, "input", path)
        self.check()

    def write(self, document: "Document") -> None:
        from enclavelab.report import write_report
        from enclavelab.results import write_result

        if self.json is not None:
            write_result(document, self.json)
        if self.html is not None:
            write_report(document, self.html)


def announce_private_profile(job: "Job", path: Path | str) -> None:
    from enclavelab.core.text import printable

    if job.argument_secrets():
        print(
            "The program's arguments hold a secret, which a profile must keep, so only you can "
            f"read {printable(str(path))}. Do not share it.",
            file=sys.stderr,
        )


def _overwriting(flag: str, what: str, path: str) -> BadInput:
    return BadInput(f"{flag} would overwrite the {what} {path}.", "Name another file.")
