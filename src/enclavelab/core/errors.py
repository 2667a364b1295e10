"""The errors a user sees: a cause, then a fix. `cli.app.main` prints them."""

from collections.abc import Iterable
from difflib import get_close_matches

EXIT_STATUSES = {
    0: "The command did its work. `predict`, `advise` and `configure` end so whatever the verdict.",
    1: "The job failed.",
    2: "The input was bad. The message gives the cause, and then the fix.",
    3: "A limit of yours is broken, `check` or `--max-slowdown` finds that the program would not "
    "run, or a reviewed configuration would fail.",
    130: "The command was interrupted.",
}
_MOST_CHOICES_LISTED = 12


class EnclavelabError(Exception):
    """A failure with a known cause. `output` is what a failed program last printed."""

    exit_status = 1

    def __init__(self, cause: str, fix: str = "", output: str = "") -> None:
        super().__init__(cause, fix, output)
        self.cause = cause
        self.fix = fix
        self.output = output

    def __str__(self) -> str:
        return "\n".join(part for part in (self.cause, self.fix) if part)


class BadInput(EnclavelabError):
    """The request cannot be carried out as it was given."""

    exit_status = 2


class JobFailed(EnclavelabError):
    """The target or its load ran, and failed."""

    exit_status = 1
    of_load = False
    """Whether it was the load that failed, while its server still ran."""
    server_output = ""
    """If so, what the server last printed."""


class LimitExceeded(EnclavelabError):
    """The result is whole, and is beyond a limit that the user set."""

    exit_status = 3


def nearest(name: str, choices: Iterable[str]) -> str | None:
    """The choice that `name` is most likely a misspelling of, if any is close."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(name.lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def suggest(name: str, choices: Iterable[str]) -> str:
    """The fix for an unknown name: the nearest choice, or else the choices."""
    known = list(choices)
    if match := nearest(name, known):
        return f"Did you mean '{match}'?"
    if not known:
        return "Remove it."
    more = ", ..." if len(known) > _MOST_CHOICES_LISTED else "."
    return f"Choose from {', '.join(known[:_MOST_CHOICES_LISTED])}{more}"
