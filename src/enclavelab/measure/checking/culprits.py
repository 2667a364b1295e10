"""Which refusals a job did not survive: the fewest that must be waived for it to succeed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from enclavelab.measure.checking.attempts import Attempt, Attempts
from enclavelab.profiles.trial import Refusal
from enclavelab.runtimes.interface import Runtime
from enclavelab.runtimes.refusals import is_harmless

_SEARCH_SECONDS = 90
Passes = Callable[[frozenset[str]], bool]


def suspects(runtime: Runtime, refusals: Sequence[Refusal]) -> list[Refusal]:
    """The likeliest first: a late error that programs seldom do without."""
    felt = (refusal for refusal in refusals if refusal.imitated)
    return sorted(felt, key=lambda each: (is_harmless(runtime, each), each.silent, -each.order))


def culprits(runtime: Runtime, attempts: Attempts, failed: Attempt) -> list[Refusal] | None:
    """None if it fails with every refusal waived. Out of time, it names more than the fewest."""
    deadline = time.monotonic() + _SEARCH_SECONDS
    seen = {each.id: each for each in suspects(runtime, failed.refusals)}

    @cache
    def succeeds(waived: frozenset[str]) -> bool:
        attempts.progress("Finding which refusal it did not survive")
        attempt = attempts.trial(waived)
        # Once past one refusal, it may meet others.
        for each in suspects(runtime, attempt.refusals):
            seen.setdefault(each.id, each)
        return not attempt.failure

    def passes(waived: frozenset[str]) -> bool:
        return time.monotonic() < deadline and succeeds(waived)

    ids = list(seen)[:1]
    while not succeeds(frozenset(ids)):
        if len(ids) == len(seen):
            return None
        ids = list(seen)
    found = []
    for id in (needed := fewest(ids, passes)):
        refusal, others = seen[id], frozenset(needed) - {id}
        each = [f"{id} {example}" for example in refusal.examples]
        if len(each) > 1 and passes(others.union(each)):
            kept = tuple(one.partition(" ")[2] for one in fewest(each, passes, others))
            refusal = replace(refusal, example=kept[0], examples=kept)
        found.append(refusal)
    return found


def fewest(items: Sequence[str], passes: Passes, given: frozenset[str] = frozenset()) -> list[str]:
    """`given` passes with all the items, and not alone. It halves them, like delta debugging."""
    if len(items) < 2:
        return list(items)
    first, second = items[: len(items) // 2], items[len(items) // 2 :]
    for half in (first, second):
        if passes(given.union(half)):
            return fewest(half, passes, given)
    needed = fewest(first, passes, given.union(second))
    return needed + fewest(second, passes, given.union(needed))
