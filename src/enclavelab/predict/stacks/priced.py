"""A profile's stacks under one set of settings, and the lines that make some kind of event."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.replay import Replay, Share
from enclavelab.profiles.replays import replay_key
from enclavelab.profiles.stacks import StackTable, Use, priced_uses, stack_table
from enclavelab.profiles.workers import working
from enclavelab.results.stacks import Frame, Place

# Their functions are the same wrappers whatever calls them.
_C_LIBRARY = ("libc.", "libc-", "libpthread", "ld-", "[vdso]", "linux-vdso")


@dataclass(frozen=True)
class PricedStacks:
    table: StackTable | None
    """None if the profile has no stacks."""
    uses: list[Use]
    """Those whose stack could be unwound."""

    def __bool__(self) -> bool:
        return self.table is not None

    def frames(self, stack: int) -> list[Frame]:
        """Innermost first."""
        return [self.table.frames[at] for at in self.table.stacks[stack]] if self.table else []

    def by_line(self, uses: Iterable[Use]) -> dict[Frame, list[Use]]:
        """By the frame that each stack is charged to."""
        by_stack = defaultdict(list)
        for use in uses:
            by_stack[use.stack].append(use)
        lines: dict[Frame, list[Use]] = defaultdict(list)
        for stack, its_uses in by_stack.items():
            lines[_charged(self.frames(stack))] += its_uses
        return lines

    def places(
        self,
        *,
        syscalls: Collection[str] = (),
        path: str | None = None,
        cause: str | None = None,
        where: Callable[[Use], bool] | None = None,
        by: Literal["time", "calls", "ocalls"] = "time",
        most: int = 3,
        own_only: bool = False,
    ) -> list[Place]:
        """The lines that make the events which meet every condition, the largest `by` first.

        With a `cause`, the time is that cause's alone.
        """

        def matches(use: Use) -> bool:
            return (
                (not syscalls or use.event in syscalls)
                and (path is None or use.path == path)
                and (cause is None or cause in use.added)
                and (where is None or where(use))
            )

        lines = {
            frame: {
                "time": sum(use.added[cause] if cause else use.seconds for use in uses),
                "calls": sum(use.calls for use in uses),
                "ocalls": sum(use.ocalls for use in uses),
            }
            for frame, uses in self.by_line(filter(matches, self.uses)).items()
        }
        whole = sum(max(sums[by], 0) for sums in lines.values())
        ranked = sorted(lines.items(), key=lambda line: -line[1][by])
        kept = [line for line in ranked if line[1][by] > 0 and (line[0].own or not own_only)]
        return [
            Place(
                **frame.model_dump(exclude={"language"}),
                calls=round(sums["calls"]),
                ocalls=round(sums["ocalls"]),
                added_cpu_seconds=sums["time"],
                share=sums[by] / whole,
            )
            for frame, sums in kept[:most]
        ]

    def with_scheduling(self, replay: Replay) -> "PricedStacks":
        """With a guest's wake-ups and notifications, shared among the calls that sleep and send."""
        scheduled = replay.overhead.guest_ns

        def charged(use: Use) -> Use:
            added = dict(use.added)
            for cause, share in (use.triggers or {}).items():
                if seconds := share * scheduled[cause] / 1e9:
                    added[cause] = added.get(cause, 0) + seconds
            # Where the time comes from here alone, the samples stand for about equal parts of it.
            error = use.relative_error if use.added else use.samples**-0.5
            return use._replace(added=added, relative_error=error)

        return replace(self, uses=[charged(use) if use.triggers else use for use in self.uses])


def _charged(frames: list[Frame]) -> Frame:
    """The innermost own frame; else the innermost in Python; else that outside the C library."""
    frame = min(
        frames,
        key=lambda each: (
            not each.own,
            not each.own and each.language != "python",
            not each.own and each.module.startswith(_C_LIBRARY),
        ),
    )
    if frame.is_named:
        return frame
    callers = (each for each in frames[frames.index(frame) :] if each.module == frame.module)
    # Every stack begins at the entry point, so that tells nothing.
    named = (each.name for each in callers if each.is_named and each.name != "_start")
    return frame.model_copy(update={"caller": next(named, None)})


def priced_stacks(
    profile: Profile, settings: Settings, whole: bool = False, progress: Share | None = None
) -> PricedStacks:
    """For what a prediction covers, or with `whole` for start-up and the rest of the run too.

    It lacks what `with_scheduling` adds. Inside `working`, it is made once.
    """
    with working() as workers:

        def make() -> PricedStacks:
            if not (table := stack_table(profile)):
                return PricedStacks(None, [])
            uses = priced_uses(profile, settings, whole, progress or workers.check)
            return PricedStacks(table, [use for use in uses if table.stacks[use.stack]])

        return workers.once(("stacks", whole, replay_key(profile, settings, False)), make)
