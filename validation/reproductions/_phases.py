"""The C programs that set up and then run a timed phase, as long as their last argument says."""

from collections.abc import Sequence
from functools import partial

from enclavelab.jobs import Job, Target
from enclavelab.platforms import SettingOptions
from validation.reproduction import Reproduction, compiled

_FLAGS = ("-O2", "-mpopcnt", "-pthread", "-lm")


def phase(
    case: str,
    program: Sequence[str | int],
    options: SettingOptions,
    operations: float | None,
    *,
    defines: Sequence[str] = (),
    needs_bytes: int = 0,
    differs: str = "",
    ssbd: bool = False,
    emulate: bool = True,
) -> Reproduction:
    """`program` is a source file and its arguments. The set-up is the same with a last one of 0."""
    source, *arguments = map(str, program)

    def job(*words: str) -> Job:
        return Job(target=Target(command=(compiled(source, *_FLAGS, *defines), *words)))

    return Reproduction(
        case,
        partial(job, *arguments),
        options,
        operations,
        needs=("cc",),
        needs_bytes=needs_bytes,
        differs=differs,
        setup=partial(job, *arguments[:-1], "0"),
        ssbd=ssbd,
        at_published_speed=True,
        emulate=emulate,
        in_view=True,
    )
