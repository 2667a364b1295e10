"""Saying where figures come from."""

from collections.abc import Iterable

from enclavelab.platforms import Settings
from enclavelab.platforms.catalog import Technology
from enclavelab.report.notes import Note, noted
from enclavelab.report.text import fit

_HEADING_WIDTH, _LEAST_PLATFORM = 80, 20
_MEANINGS = {
    "emulated": "the cost model's prices, charged on this machine",
    "no-enclave": "a real runtime without an enclave",
}


def bases(names: Iterable[str | None]) -> str:
    return ", ".join(filter(None, dict.fromkeys(names)))


def not_measured(settings: Settings | Technology) -> str:
    return f"not measured on {_technology(settings).title}"


def _technology(of: Settings | Technology) -> Technology:
    return of.technology if isinstance(of, Settings) else of


def baseline(settings: Settings) -> str:
    """Where the program runs without protection, to follow a figure."""
    return "natively" if settings.technology.has_enclave else "in a plain VM"


def against(settings: Settings | Technology) -> str:
    """To follow a slowdown, if its baseline is not simply the native program."""
    return "" if _technology(settings).has_enclave else " against a plain VM"


def calling_words(settings: Settings) -> str:
    """'exit calls'. A VM has no way of calling to choose."""
    return f"{settings.calling} calls" if settings.technology.has_enclave else ""


def platform_heading(before: str, platform: str, after: str) -> str:
    """One line, in which a long path loses its beginning so that what follows it is seen."""
    room = max(_HEADING_WIDTH - len(before + after), _LEAST_PLATFORM)
    return f"{before}{fit(platform, room, keep_end=True).rstrip()}{after}"


def basis_notes(names: Iterable[str], settings: Settings) -> list[Note]:
    """For each basis that could be taken for protected hardware."""
    meant = (name for name in dict.fromkeys(names) if name in _MEANINGS)
    return noted("Basis", (f"{name}: {_meaning(name, settings)}" for name in meant))


def meanings(names: Iterable[str], settings: Settings) -> str:
    """The same, as sentences."""
    meant = (name for name in dict.fromkeys(names) if name in _MEANINGS)
    return " ".join(f"{name.capitalize()} means {_meaning(name, settings)}." for name in meant)


def _meaning(basis: str, settings: Settings) -> str:
    stands = "" if settings.technology.has_enclave else ", which stands for a plain VM"
    return f"{_MEANINGS[basis]}{stands}; {not_measured(settings)}"
