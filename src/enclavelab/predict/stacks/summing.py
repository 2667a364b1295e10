"""From priced stacks to a prediction's functions, and to the stacks that it keeps.

Some time belongs to no stack, and is never spread over the functions:

- What slows all code alike, such as interrupts, store bypass and a guest's encrypted memory.
- What arises between threads, such as responders that poll and waits for a lock.
- The difference between a server's polls as recorded and at its peak, which can be negative.
- A guest's faults on mapped files that go to the disk.
- Events of a kind that was never sampled, and samples whose stack could not be read.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from math import sqrt

from enclavelab.predict.stacks.priced import PricedStacks
from enclavelab.profiles.stacks import Use
from enclavelab.results.stacks import MOST_FUNCTIONS, Frame, Function, Stack, Stacks

MOST_STACKS = 2000
# A deeper stack keeps half as many at each end.
_MOST_FRAMES = 128
_OMITTED = Frame(name="(frames left out)", module="", own=False)
# Sums in another order differ by less than this share.
_ROUNDING = 1e-9
# CPython's importlib runs every import of a new module in this function.
_IMPORTS = "_find_and_load"
_MUCH_IMPORTING = 0.1

Path = tuple[int, ...]
ByCause = dict[str, float]


def functions(priced: PricedStacks, added: ByCause) -> list[Function]:
    """Those that add the most time, of a prediction that adds `added` in all."""
    by_function: dict[object, dict[Frame, list[Use]]] = defaultdict(dict)
    for frame, uses in priced.by_line(priced.uses).items():
        by_function[frame.name, frame.module, frame.file, frame.caller][frame] = uses
    seconds = [sum(map(_seconds, lines.values())) for lines in by_function.values()]
    # Code that gets faster does not make the shares of the rest exceed the whole.
    whole = max(sum(added.values()) - sum(min(each, 0) for each in seconds), 0)
    whole = max(whole, sum(max(each, 0) for each in seconds))
    ranked = sorted(zip(seconds, by_function.values(), strict=True), key=lambda each: -each[0])
    return [_function(lines, whole) for each, lines in ranked[:MOST_FUNCTIONS] if each > 0]


def _function(lines: dict[Frame, list[Use]], whole: float) -> Function:
    uses = [use for line in lines.values() for use in line]
    causes = _summed(use.added for use in uses)
    events = _summed({use.event: use.seconds} for use in uses)
    costliest = max(lines, key=lambda frame: _seconds(lines[frame]))
    return Function(
        **costliest.model_dump(exclude={"language"}),
        added_cpu_seconds=_seconds(uses),
        share=min(_seconds(uses) / whole, 1),
        cause=max(causes, key=causes.__getitem__),
        event=max(events, key=events.__getitem__),
        samples=sum(use.samples for use in uses),
        error_seconds=sqrt(sum(use.variance for use in uses)),
    )


def stacks(priced: PricedStacks, added: ByCause) -> Stacks | None:
    """At most `MOST_STACKS`, which with `without_stack` add up to `added`."""
    if not (table := priced.table):
        return None
    frames, found = [*table.frames, _OMITTED], defaultdict(list)
    for use in priced.uses:
        if use.added:
            path = table.stacks[use.stack][::-1]
            if len(path) > _MOST_FRAMES:
                path[_MOST_FRAMES // 2 : -_MOST_FRAMES // 2] = [len(table.frames)]
            found[tuple(path), use.event].append(use.added)
    kept = _bounded({key: _summed(parts) for key, parts in found.items()})
    carried = _summed(kept.values())
    rest = {cause: seconds - carried.get(cause, 0) for cause, seconds in added.items()}
    used = {at: n for n, at in enumerate(dict.fromkeys(at for path, _ in kept for at in path))}
    return Stacks(
        frames=[frames[at] for at in used],
        stacks=[
            Stack(frames=[used[at] for at in path], event=event, added_cpu_seconds=causes)
            for (path, event), causes in sorted(kept.items(), key=lambda s: -sum(s[1].values()))
        ],
        without_stack={
            cause: seconds
            for cause, seconds in rest.items()
            if abs(seconds) > _ROUNDING * abs(added[cause])
        },
        samples=sum(use.samples for use in priced.uses),
        notes=table.notes,
    )


def import_warnings(priced: PricedStacks, added: ByCause) -> list[str]:
    """A server may open its port before its workers have loaded the application."""
    if not priced.table:
        return []
    importing = {
        stack
        for stack in {use.stack for use in priced.uses}
        if any(frame.name == _IMPORTS for frame in priced.frames(stack))
    }
    seconds = _seconds([use for use in priced.uses if use.stack in importing])
    whole = max(sum(max(each, 0) for each in added.values()), seconds)
    if seconds <= _MUCH_IMPORTING * whole:
        return []
    return [
        f"Python imported modules during the load ({seconds / whole:.0%} of the added time), so "
        "warm it up with --prepare. If it imports them only once, the estimate is too high."
    ]


def _bounded(found: dict[tuple[Path, str], ByCause]) -> dict[tuple[Path, str], ByCause]:
    """The largest stay. Each other is cut to the frames that it shares with one of those."""
    if len(found) <= MOST_STACKS:
        return found
    ranked = sorted(found, key=lambda key: -sum(map(abs, found[key].values())))
    large, small = ranked[: MOST_STACKS // 2], ranked[MOST_STACKS // 2 :]
    callers = {path[:depth] for path, _ in large for depth in range(len(path) + 1)}

    def cut(path: Path, allowed: set[Path]) -> Path:
        while path and path not in allowed:
            path = path[:-1]
        return path

    sizes: Counter[Path] = Counter()
    for key in small:
        sizes[cut(key[0], callers)] += round(1e9 * sum(map(abs, found[key].values())))
    callers = {path for path, _ in sizes.most_common(MOST_STACKS // 2 - 1)}
    others = defaultdict(list)
    for key in small:
        others[cut(key[0], callers), "other"].append(found[key])
    return {key: found[key] for key in large} | {key: _summed(of) for key, of in others.items()}


def _seconds(uses: list[Use]) -> float:
    return sum(use.seconds for use in uses)


def _summed(parts: Iterable[ByCause]) -> ByCause:
    sums: ByCause = {}
    for part in parts:
        for name, seconds in part.items():
            sums[name] = sums.get(name, 0) + seconds
    return sums
