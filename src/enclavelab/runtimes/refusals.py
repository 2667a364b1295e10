"""The words for what a runtime refuses, from refusals.toml here and in the runtime's folder."""

import errno
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Literal

from enclavelab.core.grouping import grouped
from enclavelab.core.secrets import redact_text
from enclavelab.core.units import counted, first_few
from enclavelab.profiles.trial import Refusal
from enclavelab.results.finding import Evidence, Finding, Severity, seen
from enclavelab.runtimes.finding_ids import VerdictId
from enclavelab.runtimes.interface import Runtime

SYSCALL = "syscall-"
"""The id of a missing syscall is this and its name."""
GRADES = {
    "harmless": "Programs do without it as a rule, so it is not reported.",
    "doubtful": "Only a trial tells whether the program survives it.",
    "hidden": "Even a job that succeeds may have been harmed by it.",
    "fatal": "No program survives it.",
}
_MOST_NAMES = 5


@dataclass(frozen=True)
class Words:
    fix: str
    """For a missing syscall, it follows 'For NAME, '."""
    what: str = ""
    """With {runtime} for its title. A missing syscall needs none."""
    grade: Literal["harmless", "doubtful", "hidden", "fatal"] = "doubtful"
    """One of `GRADES`."""
    probes: str = ""
    """A pattern for the examples that are harmless all the same."""
    setting: bool = False
    """Whether the fix needs no change to the program's code."""
    mock: bool = False
    """Whether it is safe to have the syscall do nothing."""
    instead: str = ""
    """Another runtime, which does not refuse this."""
    finding: str = ""
    """The finding's id, if it is not the refusal's."""


@cache
def _tables(runtime: Runtime) -> list[tuple[str, Words]]:
    paths = (files(home) / "refusals.toml" for home in (type(runtime).__module__, __package__))
    return [
        (pattern, Words(**table))
        for path in paths
        for patterns, table in tomllib.loads(path.read_text(encoding="utf-8")).items()
        for pattern in patterns.split()
    ]


def words_for(runtime: Runtime, id: str) -> Words:
    return next(words for pattern, words in _tables(runtime) if fnmatchcase(id, pattern))


def is_harmless(runtime: Runtime, refusal: Refusal) -> bool:
    words, examples = words_for(runtime, refusal.id), refusal.examples or [""]
    is_probe = words.probes and all(re.fullmatch(words.probes, each) for each in examples)
    return words.grade == "harmless" or bool(is_probe)


def finding_id(runtime: Runtime, id: str) -> str:
    return (
        VerdictId.UNSUPPORTED_SYSCALL
        if id.startswith(SYSCALL)
        else words_for(runtime, id).finding or id
    )


def findings_of(runtime: Runtime, refusals: Iterable[Refusal], severity: Severity) -> list[Finding]:
    """All the missing syscalls make one."""
    groups = grouped(refusals, lambda refusal: finding_id(runtime, refusal.id))
    return [_finding(runtime, id, list(group), severity) for id, group in groups.items()]


def _finding(runtime: Runtime, id: str, refusals: list[Refusal], severity: Severity) -> Finding:
    names = [each.syscall for each in refusals if each.id.startswith(SYSCALL)]
    by_fix = grouped(names[:_MOST_NAMES], lambda name: words_for(runtime, SYSCALL + name).fix)
    said = [f"{runtime.title} answers ENOSYS to {first_few(names, _MOST_NAMES)}."] if names else []
    fixes = [f"For {', '.join(group)}, {fix}." for fix, group in by_fix.items()]
    for words in dict.fromkeys(words_for(runtime, each.id) for each in refusals):
        if words.what:
            said.append(words.what.format(runtime=runtime.title))
            fixes.append(words.fix)
    evidence = [each for refusal in refusals for each in _evidence(refusal)]
    return Finding(
        id=id, severity=severity, message=" ".join(said), fix=" ".join(fixes), evidence=evidence
    )


def _evidence(refusal: Refusal) -> list[Evidence]:
    answer = errno.errorcode.get(refusal.errno, "no error")
    if paths := [each for each in refusal.examples if each.startswith("/")]:
        return [seen("file", redact_text(path), answer) for path in paths]
    parts = (counted(refusal.count, "call"), redact_text(refusal.example), answer)
    return [seen("syscall", refusal.syscall, ", ".join(filter(None, parts)))]
