"""Pairs the entries of two results, and says how each pair differs."""

from collections.abc import Iterator, Mapping
from math import inf
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.platforms import Settings
from enclavelab.platforms.catalog import specs
from enclavelab.platforms.quantities import format_value
from enclavelab.predict.comparing.functions import function_changes
from enclavelab.predict.comparing.subjects import Comparable, subjects
from enclavelab.results import Document, Finding, read_result
from enclavelab.results.difference import Difference, FigureChange, Pair, SettingChange, Verdict
from enclavelab.runtimes.registry import runtime_for

# Two recordings of one program differ by about this much.
_SAME = 1.03
# Timing alone changes a job's OCALLs by up to this factor.
_SAME_CALLS = 1.2
# A shared machine's own speed can differ by this factor between recordings, unseen by either.
_DRIFT = 1.3
_MOST_NAMES = 20


def compare(before: Document | Path | str, after: Document | Path | str) -> Difference:
    """What changed from one result to another: documents, or the paths of their JSON files."""
    first, second = (
        each if isinstance(each, Document) else read_result(each) for each in (before, after)
    )
    old, new = subjects(first), subjects(second)
    pairs = _paired(old, new)
    if not pairs:
        raise BadInput(
            f"The two results share no entry: the first has {_names(old)}, "
            f"and the second {_names(new)}.",
            "Compare runs that have the same --on and --sweep.",
        )
    paired = [id(subject) for pair in pairs for subject in pair]
    return Difference(
        machine=second.machine,
        settings=second.settings,
        results=[_pair(*pair) for pair in pairs],
        unmatched=[
            subject.side.name
            for subject in (*old, *new)
            if id(subject) not in paired and subject.side.basis != "native"
        ],
    )


def _paired(old: list[Comparable], new: list[Comparable]) -> list[tuple[Comparable, Comparable]]:
    """Native entries are baselines, and are paired only if there is nothing else."""
    old, new = (
        [subject for subject in side if subject.side.basis != "native"] or side
        for side in (old, new)
    )
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    by_name = {subject.side.name: subject for subject in new}
    return [(each, by_name[each.side.name]) for each in old if each.side.name in by_name]


def _names(side: list[Comparable]) -> str:
    return ", ".join(f"'{subject.side.name}'" for subject in side) or "no finished run"


def _pair(old: Comparable, new: Comparable) -> Pair:
    works = _works(old, new)

    def costs(before: Mapping[str, float], after: Mapping[str, float]) -> list[FigureChange]:
        # A side without a breakdown has not spent nothing on each cause.
        if not (before and after):
            return []
        absent = dict.fromkeys([*before, *after], 0.0)
        changes = _changes({**absent, **before}, {**absent, **after}, works)
        used = [change for change in changes if change.before or change.after]
        return sorted(used, key=lambda change: -abs(change.growth))

    functions = None
    if old.functions is not None and new.functions is not None:
        chance = None if old.recording == new.recording else _SAME_CALLS
        functions = function_changes(old.functions, new.functions, works, chance)[:_MOST_NAMES]
    return Pair(
        before=old.side,
        after=new.side,
        verdict=_verdict(old, new),
        costs_more=_costs_more(old, new),
        per_operation=bool(old.operations and new.operations),
        settings=_setting_changes(old.settings, new.settings),
        figures=_changes(old.levels, new.levels) + _changes(old.amounts, new.amounts, works),
        added_cpu_seconds=costs(old.causes, new.causes),
        syscalls=costs(old.syscalls, new.syscalls)[:_MOST_NAMES],
        files=costs(old.files, new.files)[:_MOST_NAMES],
        functions=functions,
        new_findings=_only_in(new, old),
        gone_findings=_only_in(old, new),
        warnings=list(_warnings(old, new)),
    )


def _changes(
    before: Mapping[str, float], after: Mapping[str, float], works: tuple[float, float] = (1, 1)
) -> list[FigureChange]:
    return [
        FigureChange(
            name=name,
            before=before[name] / works[0] if name in before else None,
            after=after[name] / works[1] if name in after else None,
        )
        for name in dict.fromkeys([*before, *after])
    ]


def _only_in(subject: Comparable, other: Comparable) -> list[Finding]:
    # Predictions and runs look for different things, so absence from the other says nothing.
    if (subject.side.basis == "predicted") != (other.side.basis == "predicted"):
        return []
    known = {finding.id for finding in other.findings}
    return [finding for finding in subject.findings if finding.id not in known]


def _verdict(old: Comparable, new: Comparable) -> Verdict | None:
    """Whether the slowdown changed by more than its ranges and chance explain.

    As a rule the two ranges must not overlap. Predictions for one platform, runtime and calling
    mode share their uncertain constants, so it is enough that both ends move the same way. For two
    recordings that holds only if their rerun ranges are apart too, and a setting or the OCALLs
    changed. If only the native time changed, as it does when a shared machine changes speed, the
    ranges must be apart by a further part of the added time.

    However wide the ranges are, it is enough that the added time for the same work changed along
    with the slowdown. That time is mostly counted, and a change of the machine's speed would move
    the two in opposite directions.
    """
    before, after = old.side.slowdown, new.side.slowdown
    if not (before and after):
        return None
    if 1 / _SAME <= after.estimate / before.estimate <= _SAME:
        return "same"
    verdict: Verdict = "slower" if after.estimate > before.estimate else "faster"
    better, worse = (before, after) if verdict == "slower" else (after, before)
    if better.low is None or better.high is None or worse.low is None or worse.high is None:
        return "too-close"
    if old.doubts and old.doubts == new.doubts and old.recording != new.recording:
        less, more = _added(old, new) if verdict == "slower" else _added(new, old)
        if _is_clearly_more(more, less) and _is_clearly_more(
            worse.estimate - 1, better.estimate - 1
        ):
            return verdict
    # Where the same unknown constants make both ranges, their ends go together.
    if old.doubts and old.doubts == new.doubts and not _may_be_rerun(old, new):
        apart = better.low <= worse.low and better.high <= worse.high
    elif _did_the_same(old, new):
        apart = better.high + max(better.high - 1, 0) * (_DRIFT - 1) < worse.low
    else:
        apart = better.high < worse.low
    return verdict if apart else "too-close"


def _costs_more(old: Comparable, new: Comparable) -> bool:
    """Some of the added time follows the machine's speed, so it gets a wider margin."""
    if not (old.operations and new.operations and old.doubts and old.doubts == new.doubts):
        return False  # Without operations, the second may simply have had more to do.
    before, after = _added(old, new)
    is_slower = old.levels.get("throughput", 0) > _DRIFT * new.levels.get("throughput", inf)
    return is_slower and _is_clearly_more(after, before, _DRIFT**2)


def _works(old: Comparable, new: Comparable) -> tuple[float, float]:
    """What each side's totals are divided by."""
    return (old.operations, new.operations) if old.operations and new.operations else (1, 1)


def _added(old: Comparable, new: Comparable) -> list[float]:
    sides = zip((old, new), _works(old, new), strict=True)
    return [sum(side.causes.values()) / work for side, work in sides]


def _is_clearly_more(added: float, other: float, margin: float = _DRIFT) -> bool:
    return added > margin * max(other, 0)


def _did_the_same(old: Comparable, new: Comparable) -> bool:
    """Whether only their native times tell the predictions from two recordings apart."""
    fewer, more = sorted([old.ocalls, new.ocalls])
    return (
        None not in (old.recording, new.recording)
        and old.recording != new.recording
        and more <= fewer * _SAME_CALLS
        and not _setting_changes(old.settings, new.settings)
    )


def _may_be_rerun(old: Comparable, new: Comparable) -> bool:
    """Whether the chance of two recordings could be all that tells two predictions apart."""
    if old.recording == new.recording:
        return False
    if _did_the_same(old, new):
        return True
    if not (old.rerun and new.rerun):
        return False
    better, worse = sorted([old.rerun, new.rerun], key=lambda each: each.estimate)
    return (better.high or 0) >= (worse.low or 0)


def _setting_changes(old: Settings | None, new: Settings | None) -> list[SettingChange]:
    if not (old and new):
        return []
    # Another platform changes dozens of constants, and its name says so.
    names = {*old.overridden, *new.overridden} if old.platform != new.platform else specs().keys()
    names &= old.values.keys() & new.values.keys()

    def described(settings: Settings) -> dict[str, str]:
        return (
            settings.model_dump(include={"platform", "runtime", "calling"})
            | {
                name: format_value(spec, settings.values[name])
                for name, spec in specs().items()
                if name in names
            }
            | {f"mount {path}": kind for path, kind in settings.mounts.items()}
        )

    before, after = described(old), described(new)
    return [
        SettingChange(
            name=name, before=before.get(name, "default"), after=after.get(name, "default")
        )
        for name in dict.fromkeys([*before, *after])
        if before.get(name) != after.get(name)
    ]


def _warnings(old: Comparable, new: Comparable) -> Iterator[str]:
    if old.side.basis != new.side.basis:
        yield (
            f"The first is {old.side.basis} and the second {new.side.basis}, so a difference may "
            "come from the method."
        )
    if len({s.settings.technology.has_enclave for s in (old, new) if s.settings}) > 1:
        yield (
            "A confidential VM is compared with a plain VM, and SGX with the native program. What "
            "a plain VM costs is in neither."
        )
    priced = (one.settings for one in (old, new) if one.side.basis in ("predicted", "emulated"))
    yield from dict.fromkeys(text for one in priced if one for text in runtime_for(one).doubts())
    if old.machine.cpu_model != new.machine.cpu_model:
        yield (
            f"They ran on different processors ({old.machine.cpu_model}; {new.machine.cpu_model}). "
            "A faster one makes the same costs a larger slowdown."
        )
    if old.rate != new.rate and all("latency.p99" in side.levels for side in (old, new)):
        yield "The two latencies are for different loads. Give both predictions the same --rate."
    if (old.functions is None) != (new.functions is None):
        which, side = ("first", old.side) if old.functions is None else ("second", new.side)
        if side.basis == "predicted":
            yield f"The {which} has no stacks, so functions are not compared. Record it again."
    if bool(old.operations) != bool(new.operations):
        yield "Only one of them counted operations, so the totals may be for unequal work."
