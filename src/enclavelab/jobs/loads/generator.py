"""What each load generator's file provides, and the helpers that they share."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import SplitResult, urlsplit

from enclavelab.jobs.loads.metrics import LoadMetrics

_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6}


@dataclass(frozen=True)
class Arguments:
    """A generator's arguments. `words` is None where a script hides them."""

    words: Sequence[str] | None
    redirects: bool = False
    """Whether the job says that a redirect is a right answer."""

    def values(self, *flags: str) -> list[str]:
        """Each value of an option, written as '-c 8', '-c8', '--clients 8' or '--clients=8'."""
        option, words = _option(flags), iter(self.words or [])
        return [match[1] or next(words, "") for word in words if (match := option.fullmatch(word))]

    def without(self, *flags: str) -> list[str]:
        """The words, but for an option and its values."""
        option, words, kept = _option(flags), iter(self.words or []), []
        for word in words:
            if not (match := option.fullmatch(word)):
                kept.append(word)
            elif not match[1]:
                next(words, "")
        return kept

    def integer(self, *flags: str, default: int | None = None) -> int | None:
        """An option's last value, or its default. None if that cannot be known."""
        if self.words is None:
            return None
        values = self.values(*flags)
        if not values:
            return default
        return int(values[-1]) if values[-1].isdecimal() else None

    def rate(self, *flags: str) -> float | None:
        """An option's last value, such as 0.5 or 2k. None if it is absent, unreadable or 0."""
        text = (self.values(*flags) or [""])[-1]
        match = re.fullmatch(r"(\d+\.?\d*(?:e\d)?|\.\d+)([km]?)", text.lower())
        return (float(match[1]) * _MULTIPLES[match[2]] or None) if match else None

    def url(self) -> SplitResult | None:
        urls = [word for word in self.words or [] if word.startswith(("http://", "https://"))]
        try:
            return urlsplit(urls[-1]) if urls else None
        except ValueError:
            return None

    def url_port(self) -> int | None:
        url = self.url()
        try:
            return (url.port or (443 if url.scheme == "https" else 80)) if url else None
        except ValueError:
            return None


def _option(flags: Sequence[str]) -> re.Pattern[str]:
    forms = (f"{flag}=?" if len(flag) == 2 else f"{flag}(?:=|$)" for flag in flags)
    return re.compile(f"(?:{'|'.join(forms)})(.*)", re.DOTALL)


@dataclass(frozen=True)
class Connections:
    """How a generator is told the number of its connections."""

    flags: tuple[str, ...]
    default: int
    threads: Callable[[Arguments], int | None] = lambda _: 1
    """Its threads, where each must have the same number."""
    per_thread: bool = False
    """Whether the option gives the number for each thread."""
    goes_last: bool = False
    """Whether options must follow its other words."""
    joined: bool = False
    """Whether the option and its value must be one word."""

    def read(self, arguments: Arguments) -> tuple[int, int] | None:
        """The number in all, and the step by which it can change."""
        given, step = arguments.integer(*self.flags, default=self.default), self.threads(arguments)
        return (given * step if self.per_thread else given, step) if given and step else None

    def write(self, arguments: Arguments, total: int) -> list[str]:
        each = total // (self.threads(arguments) or 1) if self.per_thread else total
        option, rest = [self.flags[0], str(each)], arguments.without(*self.flags)
        option = ["=".join(option)] if self.joined else option
        return rest + option if self.goes_last else option + rest


@dataclass(frozen=True)
class Generator:
    name: str
    programs: tuple[str, ...]
    """Words that identify it in a command line."""
    signature: str
    """A regular expression that matches once in each report that it prints."""
    parse: Callable[[Arguments, str, str], LoadMetrics]
    """Reads standard output and error. Raises JobFailed if any operation failed."""
    port: Callable[[Arguments], int | None] = lambda _: None
    """The port that it will connect to, if its arguments tell."""
    stuck: str | None = None
    """A regular expression for what it writes to standard error when it will never finish."""
    verify: Callable[[Arguments], None] = lambda _: None
    """Asks the server, after the load, about failures that the report cannot show."""
    connections: Connections | None = None
    rate: Callable[[Arguments], float | None] = lambda _: None
    """The operations a second that it was told to hold itself to."""
    rate_is_per_connection: bool = False
    respell: Callable[[str], str] = lambda word: word
    """Gives an argument that `Arguments` would misread another spelling with the same meaning."""


def number(pattern: str, text: str) -> float | None:
    """The number in the group of the last match of `pattern`."""
    matches = re.findall(pattern, text, re.MULTILINE)
    return float(matches[-1]) if matches else None


def count(pattern: str, text: str) -> int | None:
    value = number(pattern, text)
    return None if value is None else round(value)
