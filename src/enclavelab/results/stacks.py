"""Where in the program's code the added time is. The figures are estimated from sampled stacks."""

from pathlib import PurePosixPath

from pydantic import Field

from enclavelab.results.document import Part

MOST_FUNCTIONS = 100
"""A prediction lists no more than these."""


class Code(Part):
    """A function, and a line of it if that is known."""

    name: str
    """The function's name. Code without symbols is named by its module and an offset."""
    module: str
    """The file name of the executable, library or script."""
    file: str | None = None
    """The source file, if it is known."""
    line: int | None = None
    """The line in that file, if it is known."""
    own: bool = True
    """Whether it is the program's own code, and not a system library, runtime or installed
    package."""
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
    """One frame of a call stack."""

    language: str = "native"
    """`python`, `java`, `javascript`, `go` or `rust`, or `native` for any other."""


class Stack(Part):
    """One call stack, and what it adds."""

    frames: list[int]
    """Its frames, outermost first, as indices into the list of all frames."""
    event: str
    """The system call that it makes, or `clock read` or `page access`. `other` stands for small
    stacks under these frames."""
    added_cpu_seconds: dict[str, float]
    """The CPU time that it adds, by cause. It is negative where the runtime answers a call faster
    than Linux does."""


class Stacks(Part):
    """The added time by call stack. The figures are estimated from samples."""

    frames: list[Frame]
    """Every frame that a stack has."""
    stacks: list[Stack]
    """The stacks, the costliest first."""
    without_stack: dict[str, float]
    """The added CPU seconds that no stack carries, by cause. The stacks have all the rest."""
    samples: int
    """How many stacks were sampled."""
    notes: list[str] = Field(default_factory=list)
    """What the recorder could not name, and what to do about it."""


class Function(Code):
    """What the stacks add in which this is the innermost of the program's own functions. The line
    is its costliest."""

    added_cpu_seconds: float
    """The CPU time that it adds."""
    share: float
    """Its share of all the added CPU time, leaving out the functions that get faster."""
    cause: str
    """The cause that adds the most."""
    event: str
    """The system call or other event that adds the most."""
    samples: int = 0
    """How many sampled stacks the figures rest on."""
    error_seconds: float = 0
    """One standard error of the added time, from sampling alone."""


class Place(Code):
    """A line of code that makes some of the events that a finding is about."""

    calls: int
    """The calls that it makes."""
    ocalls: int
    """How many OCALLs they become."""
    added_cpu_seconds: float
    """The CPU time that they add."""
    share: float
    """Its share of those events, by the measure that the places are ranked by."""
