"""A fix that is a change of settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from enclavelab.platforms import Calling, FileKind, Settings, conflicts
from enclavelab.platforms.resolve import read_overrides
from enclavelab.profiles.replays import with_values


@dataclass(frozen=True)
class Change:
    """`values` are as typed after --set: `Change({"edmm": "true", "enclave_bytes": "2G"})`."""

    values: Mapping[str, str] = field(default_factory=dict)
    mounts: Mapping[str, FileKind] = field(default_factory=dict)
    calling: Calling | None = None

    def options(self) -> list[str]:
        """The words that make this change on the command line."""
        words = ["--calling", self.calling] if self.calling else []
        for name, value in self.values.items():
            words += ["--epc", value] if name == "epc_bytes" else ["--set", f"{name}={value}"]
        for path, kind in self.mounts.items():
            words += ["--mount", f"{path}={kind}"]
        return words

    def apply(self, settings: Settings) -> Settings:
        """Raises `BadInput` if no real machine or runtime would run the result."""
        given = read_overrides(self.values)
        chosen = [*settings.overridden, *given, *(["calling"] if self.calling else [])]
        changed = with_values(settings, **given).model_copy(
            update={
                "calling": self.calling or settings.calling,
                "mounts": settings.mounts | dict(self.mounts),
                "ends": {name: ends for name, ends in settings.ends.items() if name not in given},
                "overridden": tuple(dict.fromkeys(chosen)),
            }
        )
        conflicts.check(changed)
        return changed
