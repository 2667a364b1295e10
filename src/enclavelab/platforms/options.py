"""The user's choices before they are resolved, so that a sweep can vary one of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from enclavelab.platforms.catalog import specs
from enclavelab.platforms.files import Platform
from enclavelab.platforms.quantities import Value
from enclavelab.platforms.resolve import read_overrides, resolve_settings, setting_name
from enclavelab.platforms.settings import Settings

_OPTION_OF = {
    "platform": "platform",
    "runtime": "runtime",
    "calling": "calling",
    "cores": "cores",
    "epc": "epc",
    "epc_bytes": "epc",
}


@dataclass(frozen=True)
class SettingOptions:
    """The arguments of `resolve_settings`."""

    platform: str | Path | Platform | None = None
    runtime: str | None = None
    calling: str | None = None
    cores: int | None = None
    epc: int | str | None = None
    mounts: Sequence[str] | Mapping[str, str] = ()
    overrides: Sequence[str] | Mapping[str, Value] = ()
    smt: int | None = None
    cpu_speed: float | None = None

    @staticmethod
    def names() -> list[str]:
        """Everything that `resolve` can change."""
        return list(dict.fromkeys([*_OPTION_OF, *specs()]))

    @classmethod
    def knows(cls, name: str) -> bool:
        return setting_name(name) in cls.names()

    def chosen(self) -> set[str]:
        """What was given, by the names that `canonical` returns."""
        options = {
            name for name, value in vars(self).items() if value is not None and self.knows(name)
        }
        return options | set(map(self.canonical, read_overrides(self.overrides)))

    @staticmethod
    def canonical(name: str) -> str:
        """One spelling for each thing that `resolve` can change."""
        return _OPTION_OF.get(setting_name(name), setting_name(name))

    def resolve(self, changes: Mapping[str, Value] | None = None) -> Settings:
        """The settings, with `changes` in the place of whatever was chosen for them."""
        overrides: dict[str, Value] = dict(read_overrides(self.overrides))
        arguments: dict[str, Any] = vars(self) | {"overrides": overrides}
        for given, value in (changes or {}).items():
            name = setting_name(given)
            if name in _OPTION_OF:
                arguments[_OPTION_OF[name]] = value
                overrides.pop("epc_bytes" if name == "epc" else name, None)
            else:
                overrides[name] = value
        return resolve_settings(**arguments)
