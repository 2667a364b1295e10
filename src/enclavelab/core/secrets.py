"""Keeping secrets out of what is shown or shared."""

import re
from collections.abc import Collection, Iterable, Sequence

from enclavelab.core.secret_names import is_secret_name
from enclavelab.core.secret_rules import MASK, Span, command_spans, is_secret, text_spans

__all__ = [
    "MASK",
    "is_secret",
    "is_secret_name",
    "redact_command",
    "redact_text",
    "secret_positions",
    "secrets_in",
]

_SHORTEST_INSIDE_A_WORD = 8


def secret_positions(words: Sequence[str], known: Collection[str] = ()) -> list[int]:
    """Which of a command's words hold a secret, or one of the `known` ones."""
    return [place for place, spans in enumerate(_spans(words, known)) if spans]


def secrets_in(words: Sequence[str]) -> set[str]:
    """The secrets themselves, to look for elsewhere."""
    found = zip(words, command_spans(words), strict=True)
    return {word[start:end] for word, spans in found for start, end in spans}


def redact_command(words: Sequence[str], known: Collection[str] = ()) -> list[str]:
    """The command with each secret masked, and the rest as it was."""
    return [_masked(word, spans) for word, spans in zip(words, _spans(words, known), strict=True)]


def redact_text(text: str, known: Collection[str] = ()) -> str:
    """A message or a program's output with each secret masked."""
    return _masked(text, [*text_spans(text), *_occurrences(text, known)])


def _spans(words: Sequence[str], known: Collection[str]) -> list[list[Span]]:
    found = zip(words, command_spans(words), strict=True)
    return [[*spans, *_occurrences(word, known)] for word, spans in found]


def _occurrences(text: str, known: Collection[str]) -> Iterable[Span]:
    """A short secret counts only as a word of its own: masking it elsewhere would give it away."""
    for secret in known:
        if secret and secret in text:
            pattern = re.escape(secret)
            if len(secret) < _SHORTEST_INSIDE_A_WORD:
                pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
            yield from (match.span() for match in re.finditer(pattern, text))


def _masked(text: str, spans: Iterable[Span]) -> str:
    pieces, done = [], -1
    for start, end in sorted(spans):
        if start > done:
            pieces += [text[max(done, 0) : start], MASK]
        done = max(done, end)
    return "".join(pieces) + text[max(done, 0) :]
