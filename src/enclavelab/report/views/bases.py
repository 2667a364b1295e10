"""Saying where figures come from."""

from collections.abc import Iterable

from enclavelab.platforms import Settings
from enclavelab.report.notes import Note, noted

_MEANINGS = {
    "emulated": "the cost model's prices, charged on this machine",
    "no-enclave": "a real runtime without an enclave",
}


def bases(names: Iterable[str | None]) -> str:
    return ", ".join(filter(None, dict.fromkeys(names)))


def not_measured(settings: Settings) -> str:
    return f"not measured on {settings.technology.title}"


def basis_notes(names: Iterable[str], settings: Settings) -> list[Note]:
    """For each basis that could be taken for protected hardware."""
    meant = (name for name in dict.fromkeys(names) if name in _MEANINGS)
    return noted("Basis", (f"{n}: {_MEANINGS[n]}; {not_measured(settings)}" for n in meant))


def meanings(names: Iterable[str], settings: Settings) -> str:
    """The same, as sentences."""
    meant = (name for name in dict.fromkeys(names) if name in _MEANINGS)
    return " ".join(
        f"{name.capitalize()} means {_MEANINGS[name]}; {not_measured(settings)}." for name in meant
    )
