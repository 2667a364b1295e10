"""Which functions got dearer or cheaper, beyond what sampling and chance explain."""

from collections.abc import Sequence
from math import hypot

from enclavelab.results.difference import FunctionChange
from enclavelab.results.stacks import MOST_FUNCTIONS, Function

_STANDARD_ERRORS = 3
# Of the added time of all functions, on the dearer side.
_LEAST_SHARE = 0.01


def function_changes(
    before: Sequence[Function],
    after: Sequence[Function],
    works: tuple[float, float],
    chance: float | None,
) -> list[FunctionChange]:
    """The largest change first, with each side divided by its work.

    `chance` is the factor by which two recordings differ anyway. It is None for two predictions
    from one recording, whose samples are the same.
    """
    old, new = _by_name(before, works[0]), _by_name(after, works[1])
    gone, come = _modules(before) - _modules(after), _modules(after) - _modules(before)
    if len(gone) == len(come) == 1:  # The second version of a program often has another name.
        old = {(name, min(come) if at in gone else at): f for (name, at), f in old.items()}
    gross = max(sum(abs(f.added_cpu_seconds) for f in side.values()) for side in (old, new))
    unlisted = [_unlisted(side, work) for side, work in zip((before, after), works, strict=True)]
    changes = []
    for key, latest in (old | new).items():
        both = old.get(key), new.get(key)
        # One that a full list lacks is taken to have changed as little as it can have.
        first, second = (
            each.added_cpu_seconds if each else min(most, latest.added_cpu_seconds)
            for each, most in zip(both, unlisted, strict=True)
        )
        noise = 0.0
        if chance:
            error = hypot(*(each.error_seconds for each in both if each))
            noise = max(_STANDARD_ERRORS * error, (chance - 1) * min(abs(first), abs(second)))
        if abs(second - first) > max(noise, _LEAST_SHARE * gross):
            code = latest.model_dump(include={"name", "module", "file", "line", "own"})
            changes.append(FunctionChange(**code, before=first, after=second))
    return sorted(changes, key=lambda change: -abs(change.growth))


def _modules(functions: Sequence[Function]) -> set[str]:
    return {each.module for each in functions if each.own}


def _unlisted(functions: Sequence[Function], work: float) -> float:
    """The most that a function can add and not be in the list."""
    is_cut = len(functions) >= MOST_FUNCTIONS
    return min(abs(each.added_cpu_seconds) for each in functions) / work if is_cut else 0


def _by_name(functions: Sequence[Function], work: float) -> dict[tuple[str, str], Function]:
    """Lines and offsets move from build to build, so code without symbols counts by its module."""
    found: dict[tuple[str, str], Function] = {}
    for each in functions:
        name = each.module if each.name.startswith(f"{each.module}+") else each.name
        seconds, error = each.added_cpu_seconds / work, each.error_seconds / work
        key = "" if name == each.module else name, each.module
        if same := found.get(key):
            seconds, error = seconds + same.added_cpu_seconds, hypot(error, same.error_seconds)
        update = {"name": name, "added_cpu_seconds": seconds, "error_seconds": error}
        found[key] = (same or each).model_copy(update=update)
    return found
