"""The settings of the chip and of its workloads, under dotted names such as `l2.ways`."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from math import inf
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput, nearest
from enclavelab.core.files import read_toml
from enclavelab.core.installation import manual_page
from enclavelab.platforms.catalog import Spec, Unit
from enclavelab.platforms.quantities import Value, read_value
from enclavelab.platforms.resolve import pairs_of, setting_name

Values = dict[str, int | float]

CHIP = Path(__file__).with_name("chip.toml")
WORKLOADS = Path(__file__).with_name("workloads.toml")
THIN = Path(__file__).with_name("thin.toml")

_RATE = "bytes_per_second"
_UNITS: dict[str, Unit] = {
    "_bytes": "B",
    _RATE: "B",
    "_hz": "Hz",
    "_per_ns": "ratio",
    "_ns": "ns",
}
# These keep a number within the model's integers.
_LARGEST: dict[Unit, float] = {"flag": 1, "B": 2**31, "Hz": 1e12, "ns": 1e9}
_LARGEST_COUNT = 1e9
_LARGEST_BANDWIDTH = 2**50
_RETIRED = {
    **{f"server.{boundary}_instructions": "server.instructions" for boundary in ("sgx", "sev")},
    **{
        f"{workload}.syscall_{part}": f"{workload}.syscall_scale"
        for workload in ("server", "database")
        for part in ("share", "code_bytes")
    },
}
"""Settings that stored files may hold, and what has taken their place."""


def defaults(path: Path) -> Values:
    """The values in `CHIP` or `WORKLOADS`."""
    return {name: read_setting(name, value) for name, value in _written(path).items()}


def read_chip(path: Path | str) -> tuple[Values, list[str]]:
    """The settings that a user's file gives, and a note for each that is no longer read."""
    pairs = list(_flat(read_toml(path)))
    notes = [
        f"{name} in {path} has no effect. Set {_RETIRED[setting_name(name)]} in its place."
        for name, _ in pairs
        if setting_name(name) in _RETIRED
    ]
    try:
        return read_settings(it for it in pairs if setting_name(it[0]) not in _RETIRED), notes
    except BadInput as error:
        raise BadInput(f"{path}: {error.cause}", error.fix) from error


def read_overrides(overrides: Iterable[str] | Mapping[str, Value]) -> Values:
    """From a mapping, or a list of 'NAME=VALUE'."""
    return read_settings(pairs_of(overrides, "--set NAME=VALUE, such as --set l2.slice_bytes=512K"))


def read_settings(pairs: Iterable[tuple[str, Value]]) -> Values:
    return {known_name(name): read_setting(known_name(name), value) for name, value in pairs}


def known_name(typed: str) -> str:
    name = setting_name(typed)
    if name in _specs():
        return name
    if name in _RETIRED:
        raise BadInput(f"There is no setting {typed!r}.", f"Set {_RETIRED[name]} in its place.")
    section, _, last = name.rpartition(".")
    inside = [known for known in _specs() if known.startswith((f"{name}_", f"{name}."))]
    elsewhere = [known for known in _specs() if known.rpartition(".")[2] == last]
    matches = inside or elsewhere or list(filter(None, [nearest(name, _specs())]))
    fix = f"{manual_page('docs/reference/simulator.md')} lists them."
    if matches:
        fix = f"Did you mean {' or '.join(map(repr, matches[:3]))}?"
    if section and last in _specs():
        fix = f"Did you mean '{last}'? In a file it goes above the first [section]."
    raise BadInput(f"There is no setting {typed!r}.", fix)


def read_setting(name: str, value: Value) -> int | float:
    """In the setting's own unit, and of the same type as its default."""
    is_rate = name.endswith(_RATE)
    try:
        number = read_value(spec_of(name), str(value).removesuffix("/s") if is_rate else value)
    except BadInput as error:
        raise BadInput(
            error.cause, "Give a rate such as 10GB/s." if is_rate else error.fix
        ) from error
    if not 0 <= number <= largest(name):
        fix = "Give a value that is not negative." if number < 0 else "Give a much smaller value."
        raise BadInput(f"{name} cannot be {value!s:.60}.", fix)
    default = (_written(CHIP) | _written(WORKLOADS))[name]
    if isinstance(default, bool):
        return bool(number)
    return number if isinstance(default, float) else round(number)


def largest(name: str) -> float:
    """The most that is passed on to the model, which has narrower limits of its own."""
    if name.endswith(_RATE):
        return _LARGEST_BANDWIDTH
    return _LARGEST.get(spec_of(name).unit, _LARGEST_COUNT)


def spec_of(name: str) -> Spec:
    """Also of a retired one, which a stored result may name."""
    return _specs().get(name) or _spec(name, 0.0 if name.endswith("share") else 0)


def nested(values: Mapping[str, object]) -> dict[str, Any]:
    """As the TOML files have them."""
    tables: dict[str, Any] = {}
    for name, value in values.items():
        *sections, key = name.split(".")
        table = tables
        for section in sections:
            table = table.setdefault(section, {})
        table[key] = value
    return tables


@cache
def _specs() -> dict[str, Spec]:
    written = _written(CHIP) | _written(WORKLOADS)
    return {name: _spec(name, default) for name, default in written.items()}


def _spec(name: str, default: Value) -> Spec:
    return Spec(name, "platform", _unit(name, default), -inf, inf, "", 0, [])


def _unit(name: str, default: Value) -> Unit:
    for ending, unit in _UNITS.items():
        if name.endswith(ending):
            return unit
    if isinstance(default, bool):
        return "flag"
    return "ratio" if isinstance(default, float) else "count"


@cache
def _written(path: Path) -> dict[str, Value]:
    return dict(_flat(read_toml(path)))


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Value]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
