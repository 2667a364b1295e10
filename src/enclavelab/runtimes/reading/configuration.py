"""What every runtime's configuration file has: values, their lines, and what is wrong with them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.nesting import Key, dotted, split
from enclavelab.results.finding import Finding, Severity
from enclavelab.runtimes.finding_ids import ReviewId

_LONGEST_SHOWN = 60


class Unknown(str):
    """A value that depends on a template's variable. It reads as '{{ libdir }}/libz.so'."""


@dataclass
class RuntimeFile:
    path: Path
    table: dict[str, Any]
    lines: dict[Key, int]
    problems: list[Finding] = field(default_factory=list)
    """What is wrong whatever the program does."""
    refused: set[Key] = field(default_factory=set)
    """The keys whose values are of no use."""
    missing_variables: list[str] = field(default_factory=list)
    """Those of a template that were given no value."""

    @property
    def release(self) -> str:
        """The one that reads this file, if that may not be the runtime's `release`."""
        return ""

    @property
    def enclave_bytes(self) -> int | None:
        """Like the next two, None if the file does not tell."""
        return None

    @property
    def max_threads(self) -> int | None:
        return None

    @property
    def arena_max(self) -> int | None:
        return None

    @property
    def forbids_children(self) -> bool:
        return False

    @property
    def added_syscalls(self) -> list[str]:
        """Those that the runtime lacks, and that the file turns on or mocks."""
        return []

    def written(self, key: str | Key) -> Any:
        """The value as it stands in the file, or None."""
        value: Any = self.table
        for part in split(key):
            if isinstance(value, Unknown):
                break
            if isinstance(value, list) and isinstance(part, int):
                value = value[part]
            else:
                value = value.get(part) if isinstance(value, dict) else None
        return value

    def get(self, key: str | Key, default: Any = None) -> Any:
        """The value, `default` if it is left out, or None if it is unknown or not valid."""
        parts, value = split(key), self.written(key)
        if isinstance(value, Unknown) or any(
            parts[: end + 1] in self.refused for end in range(len(parts))
        ):
            return None
        return default if value is None else value

    def line(self, key: str | Key) -> int | None:
        return self.lines.get(split(key))

    def report(self, id: str, key: str | Key, message: str, fix: str, breaks: bool = True) -> None:
        severity: Severity = "error" if breaks else "warning"
        name, line = dotted(key), self.line(key)
        self.problems.append(
            Finding(id=id, severity=severity, key=name, line=line, message=message, fix=fix)
        )

    def refuse(self, key: str | Key, why: str, fix: str) -> None:
        """Report a value that the runtime would not take."""
        self.report(ReviewId.BAD_VALUE, key, f"{shown(self.written(key))} {why}.", fix)
        self.refused.add(split(key))

    def require_valid(self) -> None:
        """Raise `BadInput` for the first thing that would make the runtime refuse the file."""
        for problem in sorted(self.problems, key=lambda problem: problem.line or 0):
            if problem.breaks:
                where = place(self.path, problem.line, problem.key)
                raise BadInput(f"{where}: {problem.message}", problem.fix)


def shown(value: object) -> str:
    """A value much as it is written, cut to fit in a message."""
    text = json.dumps(value, default=str)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


def place(path: Path, line: int | None, key: str = "") -> str:
    """'app.manifest, line 3, sgx.debug'."""
    return ", ".join(filter(None, (str(path), f"line {line}" if line else "", key)))
