"""Where in the program's code the added time is. The figures are estimated from sampled stacks."""

from pathlib import PurePosixPath

from pydantic import Field

from enclavelab.results.document import Part

MOST_FUNCTIONS = 100
"""A prediction lists no more than these."""


class Code(Part):
    """A function, and a line of it if that is known."""

    name: str
    """Code without symbols is named by its module and an offset."""
    module: str
    """The file name of the executable, library or script."""
    file: str | None = None
    line: int | None = None
    own: bool = True
    """It is the program's own code, and not a system library, runtime or installed package."""
    caller: str | None = None
    """For a function or place without a symbol, its nearest caller in the module that has one."""

    @property
    def is_named(self) -> bool:
        return not self.name.startswith(f"{self.module}+")

    @property
    def where(self) -> str:
        source = PurePosixPath(self.file or self.module).name
        if not source or self.name.startswith(f"{source}+"):
            return f"{self.name} under {self.caller}" if self.caller else self.name
        return f"{self.name} ({source}:{self.line})" if self.line else f"{self.name} ({source})"


class Frame(Code):
    language: str = "native"


class Stack(Part):
    frames: list[int]
    """Indices into the frames, outermost first."""
    event: str
    """A syscall, `clock read` or `page access`; or `other`, for small stacks under these frames."""
    added_cpu_seconds: dict[str, float]
    """By cause. It is negative where the runtime answers a call faster than Linux does."""


class Stacks(Part):
    frames: list[Frame]
    stacks: list[Stack]
    """The costliest first."""
    without_stack: dict[str, float]
    """By cause, the added CPU seconds that no stack carries. The stacks have all the rest."""
    samples: int
    notes: list[str] = Field(default_factory=list)
    """What the recorder could not name, and what to do about it."""


class Function(Code):
    """The stacks in which this is the innermost own function. The line is its costliest."""

    added_cpu_seconds: float
    share: float
    """Of all the added CPU time, without the functions that get faster."""
    cause: str
    event: str
    """The cause, and the syscall or other event, that add the most."""
    samples: int = 0
    error_seconds: float = 0
    """One standard error of the added time, from sampling alone."""


class Place(Code):
    """A line that makes some of the events in question."""

    calls: int
    ocalls: int
    added_cpu_seconds: float
    share: float
    """Of those events, by the measure that the places are ranked by."""
