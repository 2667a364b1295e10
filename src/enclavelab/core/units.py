"""Reading and writing sizes, durations and counts."""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction

from enclavelab.core.errors import BadInput

KIB, MIB, GIB, TIB = 1 << 10, 1 << 20, 1 << 30, 1 << 40
PAGE_BYTES = 4 * KIB

_NUMBER = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_SIZE = re.compile(rf"{_NUMBER}\s*(?:([kmgt])(?:i?b|i)?|b)?", re.IGNORECASE | re.ASCII)
_DURATION = re.compile(rf"{_NUMBER}\s*([a-zµ]*)")
_RANGE = re.compile(r"([0-9]{1,4})(?:-([0-9]{1,4}))?")
_BYTES = {"": 1, "k": KIB, "m": MIB, "g": GIB, "t": TIB}
_SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "µs": 1e-6,
    "ms": 1e-3,
    "": 1.0,
    "s": 1.0,
    "m": 60.0,
    "min": 60.0,
    "h": 3600.0,
}


def any_case(words: Iterable[str]) -> str:
    """A pattern for one of `words`, for a JSON Schema, whose patterns take no flags."""

    def either(letter: re.Match[str]) -> str:
        return f"[{letter[0]}{letter[0].upper()}]"

    return f"(?:{'|'.join(re.sub('[a-z]', either, word) for word in words)})"


DURATION_PATTERN = rf"^\s*{_NUMBER}\s*{any_case(_SECONDS)}\s*$"


def parse_size(text: str) -> int:
    """Bytes in '92M', '1.5 GiB' or '4096'. Every unit is binary, in either case."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise BadInput(f"'{text}' is not a size.", "Write it like 4096, 64K, 92M or 1.5GiB.")
    return round(Fraction(match[1]) * _BYTES[(match[2] or "").lower()])


def parse_duration(text: str) -> float:
    """Seconds in '500ms', '2m' or '30'."""
    match = _DURATION.fullmatch(text.strip().lower())
    if not match or match[2] not in _SECONDS:
        raise BadInput(f"'{text}' is not a duration.", "Write it like 500ms, 30s, 5m or 1h.")
    return float(match[1]) * _SECONDS[match[2]]


def parse_processors(text: str) -> list[int]:
    """The processors in a list such as '0-3,8'."""
    processors: set[int] = set()
    for part in text.split(","):
        match = _RANGE.fullmatch(part.strip())
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else None
        if not span:
            raise BadInput(f"'{text}' is not a list of processors.", "Write it like 0 or 0-3,8.")
        processors.update(span)
    return sorted(processors)


def format_size(size: float) -> str:
    """'512 B', '92 MiB', '1.5 GiB'."""
    for unit, scale in (("TiB", TIB), ("GiB", GIB), ("MiB", MIB), ("KiB", KIB)):
        if abs(size) >= scale:
            return f"{_three_digits(size / scale)} {unit}"
    return f"{size:.0f} B"


def format_seconds(seconds: float) -> str:
    """'850 ns', '10.8 µs', '1.25 s', '12 min'."""
    magnitude = abs(seconds)
    if magnitude == 0:
        return "0 s"
    if magnitude >= 2 * 3600:
        return f"{_three_digits(seconds / 3600)} h"
    if magnitude >= 10 * 60:
        return f"{_three_digits(seconds / 60)} min"
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if magnitude >= 0.9995 * scale:
            return f"{_three_digits(seconds / scale)} {unit}"
    return f"{_three_digits(seconds * 1e9)} ns"


def format_count(count: float) -> str:
    """'2.02', '48,213', '1.25 million'."""
    for unit, scale in (("billion", 1e9), ("million", 1e6)):
        if abs(count) >= 0.9995 * scale:
            return f"{_three_digits(count / scale)} {unit}"
    return _three_digits(count)


def format_ratio(ratio: float) -> str:
    """'1.05', '12.5', '140'."""
    return f"{ratio:,.{2 if ratio < 10 else 1 if ratio < 100 else 0}f}"


def format_times(ratio: float) -> str:
    """'1.25x', '12.5x', '125x'."""
    return f"{format_ratio(ratio)}x"


def format_rate(rate: float) -> str:
    """An estimated count, to three digits: '48,200'."""
    return format_count(float(f"{rate:.3g}"))


def counted(count: int, noun: str, plural: str = "") -> str:
    """'1 thread', '1,200 threads'."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def first_few(names: Sequence[str], most: int = 3) -> str:
    """'a, b, c and 2 more'."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")


def _three_digits(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def times(count: int, size: int) -> str:
    return format_size(size) if count == 1 else f"{count:,} x {format_size(size)}"
