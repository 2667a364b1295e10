"""A job as a runtime's configuration would start it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from enclavelab.profiles.trial import FileRules


@dataclass(frozen=True)
class Configured:
    """The default changes nothing."""

    files: FileRules = field(default_factory=FileRules)
    mocked: Mapping[str, int] = field(default_factory=dict)
    """The syscalls that do nothing, each with its answer."""
    command: Sequence[str] = ()
    """In place of the job's, if it differs."""
    env: Mapping[str, str] = field(default_factory=dict)
    unset: Collection[str] = ()
    notes: Sequence[str] = ()
    is_partial: bool = False
    """The configuration may lack files that `files` has."""
