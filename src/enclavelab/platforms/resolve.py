"""From a platform and the user's options to the settings of the cost model."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from enclavelab import _native
from enclavelab.core.errors import BadInput, nearest, suggest
from enclavelab.core.installation import manual_page
from enclavelab.platforms import conflicts, hosts
from enclavelab.platforms.catalog import CHEAPER_WHEN_LARGER, FileKind, default_runtime, specs
from enclavelab.platforms.files import Platform, load_platform
from enclavelab.platforms.quantities import Value, read_value
from enclavelab.platforms.settings import Settings

DEFAULT_PLATFORM = "sapphire-rapids"
_OPTION_OF = {name: name for name in ("platform", "host", "runtime", "calling", "cores", "epc")}
_OPTION_OF["epc_bytes"] = "epc"

_MOUNT_FORM = "--mount PATH=KIND, such as --mount /data=encrypted"


def resolve_settings(
    *,
    platform: str | Path | Platform | None = None,
    host: str | None = None,
    runtime: str | None = None,
    calling: str | None = None,
    cores: int | None = None,
    smt: int | None = None,
    epc: int | str | None = None,
    mounts: Iterable[str] | Mapping[str, str] = (),
    overrides: Iterable[str] | Mapping[str, Value] = (),
    cpu_speed: float | None = None,
    load_inside: bool | None = None,
) -> Settings:
    """Combine a platform with the options that change it. `None` is an option left out.

    `mounts` and `overrides` are mappings, or lists of 'PATH=KIND' and 'NAME=VALUE'. `smt` is the
    hardware threads in each core; it is 1 if `cores` is given without it. The runtime defaults to
    the first that runs on the platform's technology. An override wins over what `host` implies.
    """
    if not isinstance(platform, Platform):
        platform = load_platform(DEFAULT_PLATFORM if platform is None else platform)
    given = read_overrides(overrides)
    options = {"cores": cores, "smt": smt, "epc_bytes": epc, "cpu_speed": cpu_speed}
    options["load_inside"] = load_inside
    for name, option in options.items():
        if option is None:
            continue
        value = read_value(specs()[name], option)
        if given.setdefault(name, value) != value:
            raise BadInput(f"{name} is given twice, with different values.", "Keep one of them.")
    if "cores" in given:
        given.setdefault("smt", 1.0)

    values = {name: spec.default for name, spec in specs().items() if not spec.has_option}
    values |= {name: constant.value for name, constant in platform.constants.items()} | given
    if host is not None:
        given = hosts.decided_by(_choose("host", host, hosts.HOSTS), values) | given
        values |= given
    ends = {
        name: (high, low) if name in CHEAPER_WHEN_LARGER else (low, high)
        for name, constant in platform.constants.items()
        for low, high in [constant.range]
        if low != high and name not in given
    }
    usual = default_runtime(has_enclave=bool(values["sgx"]))
    is_usual = platform.technology == usual.technology.name
    settings = Settings(
        platform=platform.name,
        host=host,
        runtime=_choose("runtime", usual.name if runtime is None else runtime, _native.RUNTIMES),
        calling=_choose("calling mode", "exit" if calling is None else calling, _native.CALLINGS),
        mounts=_read_mounts(mounts),
        values=values,
        ends=ends,
        overridden=(*given, *(() if calling is None else ("calling",))),
        platform_basis=platform.basis,
        platform_technology=None if is_usual else platform.technology,
    )
    conflicts.check(settings)
    return settings


def _choose(what: str, name: str, choices: Collection[str]) -> str:
    if name not in choices:
        raise BadInput(f"There is no {what} '{name}'.", suggest(name, choices))
    return name


def setting_name(typed: str) -> str:
    """A name as the catalog spells it. The knobs of `mn` are known in capitals."""
    return typed.strip().lower().replace("-", "_")


def read_overrides(overrides: Iterable[str] | Mapping[str, Value]) -> dict[str, float]:
    given = {}
    for key, value in pairs_of(overrides, "--set NAME=VALUE, such as --set ocall_ns=4us"):
        name = setting_name(key)
        spec = specs().get(name)
        if name == "host" or (spec and spec.has_option):
            raise BadInput(f"{name} has an option of its own.", f"Use --{name} {value}.")
        if spec is None:
            with_unit = (known for known in specs() if known in (f"{name}_ns", f"{name}_bytes"))
            match = next(with_unit, None) or nearest(name, specs())
            fix = (
                f"Did you mean '{match}'?"
                if match
                else f"{manual_page('docs/reference/settings.md')} lists them."
            )
            raise BadInput(f"There is no setting '{key}'.", fix)
        given[name] = read_value(spec, value)
    return given


def _read_mounts(mounts: Iterable[str] | Mapping[str, str]) -> dict[str, FileKind]:
    kinds: dict[str, FileKind] = {}
    for given, name in pairs_of(mounts, _MOUNT_FORM):
        # A profile's paths are absolute, with symbolic links unresolved.
        path = "/" + os.path.abspath(os.path.expanduser(given)).lstrip("/")
        kind = _choose("file kind", str(name), _native.FILE_KINDS)
        if kinds.setdefault(path, kind) != kind:
            raise BadInput(f"{path} is mounted as {kinds[path]} and as {kind}.", "Keep one.")
    return kinds


def pairs_of(items: Iterable[str] | Mapping[str, Value], usage: str) -> list[tuple[str, Value]]:
    if isinstance(items, Mapping):
        return list(items.items())
    pairs: list[tuple[str, Value]] = []
    for item in items:
        key, _, value = item.rpartition("=")
        if not key or not value:
            raise BadInput(f"'{item}' is not of the form that the option takes.", f"Use {usage}.")
        pairs.append((key, value))
    return pairs


@dataclass(frozen=True)
class SettingOptions:
    """The arguments of `resolve_settings`, kept so that a sweep can vary one of them."""

    platform: str | Path | Platform | None = None
    runtime: str | None = None
    calling: str | None = None
    cores: int | None = None
    epc: int | str | None = None
    mounts: Sequence[str] | Mapping[str, str] = ()
    overrides: Sequence[str] | Mapping[str, Value] = ()
    smt: int | None = None
    cpu_speed: float | None = None
    host: str | None = None
    load_inside: bool | None = None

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

    def require_absolute_mounts(self) -> None:
        """For a program in an image, where our own folder and home mean nothing."""
        for path, _ in pairs_of(self.mounts, _MOUNT_FORM):
            if not os.path.isabs(path):
                raise BadInput(
                    f"--mount {path} is relative, and the program's files are in an image.",
                    "Give its absolute path in the image. For a volume, that is its target.",
                )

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
