"""Keeping secrets out of what is shown or shared."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from enclavelab.core.errors import EnclavelabError
from enclavelab.core.secret_rules import (
    MASK,
    Span,
    command_spans,
    is_secret,
    shape_spans,
    text_spans,
)

_SHORTEST_INHERITED = 4
_ORDINARY = re.compile(r"(?s).{,7}|[a-z]{,12}(?:-[a-z]{,12}){,2}")
"""What may well be in a text by chance. Masking it everywhere would also give it away."""


class _Marked(str):
    """An argument that holds secrets which no rule would find."""

    secrets: tuple[str, ...]


def marked(words: Sequence[str], known: Collection[str]) -> list[str]:
    """The same words. This module finds the `known` secrets in them, wherever they are passed."""
    result = list(words)
    for place, word in enumerate(words):
        held = tuple(secret for secret in known if any(_occurrences(word, [secret])))
        if place and held:  # a program's name is no secret, even if it is also the password
            result[place] = holder = _Marked(word)
            holder.secrets = held
    return result


def secret_positions(words: Sequence[str]) -> list[int]:
    """Which of a command's words hold a secret."""
    return [place for place, spans in enumerate(_spans(words)) if spans]


def secrets_in(words: Sequence[str]) -> set[str]:
    """The secrets themselves, to look for elsewhere."""
    found = zip(words, command_spans(words), strict=True)
    by_rule = {word[start:end] for word, spans in found for start, end in spans}
    return by_rule.union(*(word.secrets for word in words if isinstance(word, _Marked)))


def secrets_among(values: Mapping[str, str]) -> set[str]:
    """Those of named values, such as variables or parameters."""
    return set().union(*(secrets_in([f"{name}={value}"]) for name, value in values.items()))


def inherited_secrets() -> set[str]:
    """The values of our own variables that are named as secrets."""
    values = (value for name, value in os.environ.items() if is_secret(name, value))
    return {value for value in values if len(value) >= _SHORTEST_INHERITED}


def redact_command(words: Sequence[str], known: Collection[str] = ()) -> list[str]:
    """The command with each secret masked, and the rest as it was."""
    return [_masked(word, spans) for word, spans in zip(words, _spans(words, known), strict=True)]


def redact_text(text: str, known: Collection[str] = ()) -> str:
    """A program's output, or a command as one text, with each secret masked."""
    return _masked(text, [*text_spans(text), *_occurrences(text, known)])


def redact_prose(text: str, known: Collection[str] = ()) -> str:
    """As `redact_text`, for sentences and names, where any word may follow '--password'."""
    spans = list(shape_spans(text))
    if present := [secret for secret in known if secret in text]:
        spans += _occurrences(text, _distinctive(present))
        spans += [(start, end) for start, end in text_spans(text) if text[start:end] in present]
    return _masked(text, spans)


@contextmanager
def masking_errors(known: Collection[str]) -> Iterator[None]:
    """Mask what a failure in the block quotes from a program's arguments or output."""
    try:
        yield
    except EnclavelabError as error:
        error.cause, error.fix = (redact_prose(text, known) for text in (error.cause, error.fix))
        error.output = redact_text(error.output, known)
        error.args = (error.cause, error.fix, error.output)
        raise


def _spans(words: Sequence[str], known: Collection[str] = ()) -> list[list[Span]]:
    found = command_spans(words)
    repeatable = _distinctive(secrets_in(words).union(known))
    for word, spans in zip(words, found, strict=True):
        spans += _occurrences(word, [*repeatable, *getattr(word, "secrets", ())])
    return found


def _distinctive(secrets: Iterable[str]) -> list[str]:
    return [secret for secret in secrets if not _ORDINARY.fullmatch(secret)]


def _occurrences(text: str, known: Collection[str]) -> Iterator[Span]:
    """An ordinary secret counts only as a word of its own, or as the value of a short option."""
    for secret in known:
        if secret and secret in text:
            pattern = re.escape(secret)
            if _ORDINARY.fullmatch(secret):
                pattern = rf"(?:(?<![^\W_])|(?<=(?<!\S)-\w)){pattern}(?![^\W_])"
            yield from (match.span() for match in re.finditer(pattern, text))


def _masked(text: str, spans: Iterable[Span]) -> str:
    pieces, done = [], -1
    for start, end in sorted(spans):
        if start > done:
            pieces += [text[max(done, 0) : start], MASK]
        done = max(done, end)
    return "".join(pieces) + text[max(done, 0) :]
