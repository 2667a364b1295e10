"""What `record` says when it is done."""

import shlex
from collections.abc import Iterator

from enclavelab.core.text import printable
from enclavelab.core.units import counted, format_count, format_seconds, format_size
from enclavelab.profiles import Profile, ecall_problems
from enclavelab.profiles.disturbance import in_words, was_disturbed
from enclavelab.profiles.ecalls import ecall_library
from enclavelab.profiles.summary import EcallUse


def notice(profile: Profile) -> str:
    totals, path = profile.totals, shlex.quote(str(profile.path))
    lines = [
        f"Recorded {format_count(totals.syscalls)} syscalls in "
        f"{format_seconds(profile.run.seconds)} (native) to {path}, "
        f"{format_size(profile.path.stat().st_size)}.",
        *(_ecall(profile, use) for use in totals.ecalls if use.calls),
        *(f"Warning: {problem.cause} {problem.fix}" for problem in ecall_problems(profile)),
        *(f"Incomplete: {note}" for note in profile.gap_notes()),
        *profile.run.warnings,
        *_busy(profile),
        f"Next: enclavelab predict --profile {path}",
    ]
    return "\n".join(map(printable, lines))


def _busy(profile: Profile) -> Iterator[str]:
    if was_disturbed(profile):
        yield f"{in_words(profile)} For a surer figure, record again when it is quiet."
    elif profile.run.on_copy:
        yield "The machine was busy at first, so this is a second run, on a copy of your files."


def _ecall(profile: Profile, use: EcallUse) -> str:
    return (
        f"{use.symbol} ({ecall_library(profile, use)}): {counted(use.calls, 'call')}, with "
        f"{format_seconds(use.cpu_ns / 1e9)} of user time (native) and "
        f"{counted(use.syscalls, 'syscall')} inside."
    )
