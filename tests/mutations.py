"""Spoiling real files at random, for the tests in fuzz/.

ENCLAVELAB_FUZZ=N makes each of them try N times as many files, and new ones on every run.
"""

import copy
import os
import re
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

_EFFORT = int(os.environ.get("ENCLAVELAB_FUZZ") or 0)

NUMBERS = (0, 1, 2, -1, 255, 65536, 2**31, 2**32 - 1, 2**40, 2**63 - 1, 2**64 - 1)
VALUES = (
    *NUMBERS,
    *(10**400, 0.5, 1e-320, 1e308, float("inf"), float("nan"), True, False, None),
    *("", " ", "x", "\0", "é\n", "{port}", "'", "1e999", "9" * 400, "9" * 5000, "/" + "x" * 5000),
    *([], [[]], [1, "x"], [{}], {}, {"x": {}}),
)
_WORDS = (
    *(str(value).encode() for value in VALUES),
    *(b"true", b"1979-05-27", b"0x" + b"f" * 5000, b"\xff", b"\xef\xbb\xbf", b"\r", b"\\ud800"),
    *("²".encode(), "٣".encode(), b'"', b"{{", b"{%", b"<", b"&#0;", b"[" * 2000, b"a." * 2000),
)
_TOKEN = re.compile(rb"[0-9][0-9.]*|[A-Za-z_]+")


def fuzzed(tries: int) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Calls a test `tries` times, each with another `random`. A failure shows its seed."""
    rules = settings(
        max_examples=tries * max(_EFFORT, 1),
        derandomize=not _EFFORT,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: rules(given(random=st.randoms(use_true_random=True))(test))


def spoilt_text(text: bytes, random: Random) -> bytes:
    """With a word replaced, a line lost or repeated, a byte changed or the end cut off."""
    for _ in range(random.choice((1, 1, 2, 3))):
        tokens = [match.span() for match in _TOKEN.finditer(text)]
        if not tokens:
            break
        start, end = random.choice(tokens)
        numbers = [span for span in tokens if text[span[0] : span[1]][:1].isdigit()]
        lines = text.splitlines(keepends=True)
        match random.choice(("word", "number", "number", "swap", "line", "byte", "cut")):
            case "word":
                text = text[:start] + random.choice(_WORDS) + text[end:]
            case "number" if numbers:
                start, end = random.choice(numbers)
                text = text[:start] + random.choice(_WORDS) + text[end:]
            case "swap":
                text = text[:start] + text[slice(*random.choice(tokens))] + text[end:]
            case "line":
                lines[random.randrange(len(lines))] = random.choice((b"", random.choice(lines)))
                text = b"".join(lines)
            case "byte":
                text = text[:start] + random.randbytes(1) + text[start + 1 :]
            case "cut":
                text = text[:start]
    return text


def spoilt_data(data: Any, random: Random, values: tuple[Any, ...] = VALUES) -> Any:
    """A copy of nested tables and lists, with a part or two lost, replaced or misplaced."""
    data = copy.deepcopy(data)
    for _ in range(random.choice((1, 1, 2))):
        # By the shape of the way to it, so that a long list does not take every turn.
        shapes: dict[str, list[tuple[Any, Any]]] = {}
        for shape, holder, key in _places(data, ""):
            shapes.setdefault(shape, []).append((holder, key))
        if not shapes:
            break
        holder, key = random.choice(random.choice(list(shapes.values())))
        other, other_key = random.choice(random.choice(list(shapes.values())))
        match random.choice(("value", "value", "number", "number", "lose", "move")):
            case "number" if type(holder[key]) in (int, float):
                holder[key] = random.choice(NUMBERS)
            case "lose":
                del holder[key]
            case "move":
                holder[key] = copy.deepcopy(other[other_key])
            case _:
                holder[key] = copy.deepcopy(random.choice(values))
    return data


def _places(data: Any, shape: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            inner = f"{shape}.{key if isinstance(data, dict) else ''}"
            yield inner, data, key
            yield from _places(data[key], inner)
