"""Reading a platform file, with the files that it is based on."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, StrictInt

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.files import read_toml
from enclavelab.core.units import first_few
from enclavelab.core.validation import check_format, validate
from enclavelab.platforms.catalog import TechnologyName, default_runtime, specs, technologies
from enclavelab.platforms.quantities import Value, read_value
from enclavelab.platforms.settings import CalibratedOn

FORMAT = 2
# A calibration of format 1 measured each of these with the others' effect in it.
_INCLUDED_IN = {
    "cache_miss_ns": ("engine_transfer_ns",),
    "epc_bytes": ("version_array_share", "libos_resident_bytes", "shim_resident_bytes"),
}
Origin = Literal["published", "measured", "fitted", "assumed"]

_DATA = Path(__file__).with_name("data")


class Constant(BaseModel, frozen=True):
    """A platform's value for one setting, in the setting's own unit."""

    value: float
    """The value that the estimate uses."""
    unit: str
    """The unit of the value and the range."""
    range: tuple[float, float]
    """The lowest and the highest likely value."""
    origin: Origin
    """How the value was found."""
    source: str
    """Where the value comes from."""
    fitted_to: tuple[str, ...]
    """The published cases that a fitted value was chosen to match."""


class Platform(BaseModel, frozen=True):
    """A machine's costs, with everything that it inherits filled in."""

    name: str
    description: str
    constants: dict[str, Constant]
    basis: CalibratedOn | None = None
    technology: TechnologyName | None = None


def _scalar(value: object) -> object:
    if not isinstance(value, Value):
        raise ValueError(f"{value!r:.60} is not a value.\nGive a number, true, false or text.")
    return value


def _as_table(entry: object) -> object:
    return entry if isinstance(entry, dict) else {"value": entry}


_Scalar = Annotated[Value, BeforeValidator(_scalar)]


class WrittenConstant(BaseModel, extra="forbid"):
    value: _Scalar
    """A number, `true` or `false`, or text with a unit, such as `"8G"`."""
    unit: str = ""
    """The unit of the value and the range. Times take ns, us, ms or s. Sizes take K, M, G and the
    like, all binary. Ratios take %. By default it is the constant's own."""
    range: list[_Scalar] | None = Field(default=None, min_length=2, max_length=2)
    """The lowest and the highest likely value, which give the ends of a prediction's range."""
    origin: Origin = "assumed"
    """How the value was found. In the built-in files, `measured` means plain software timed on a
    machine without SGX."""
    source: str = ""
    """Where the value comes from."""
    fitted_to: tuple[str, ...] = ()
    """The published cases that a fitted value was chosen to match."""


class PlatformFile(BaseModel, extra="forbid"):
    """A platform file as it is written."""

    format: StrictInt = Field(ge=1)
    """The version of the file's format, which is 1 or 2."""
    release: str | None = None
    """The release of enclavelab that wrote the file, if one did."""
    description: str = ""
    """What machine this is."""
    base: str | None = None
    """The platform that gives the constants that this file leaves out: a built-in name, or a path
    from this file's folder. Without a base, the file must give all but the shared constants."""
    technology: TechnologyName | None = None
    """What protects a program on this machine. If left out, it is that of the base, or else the
    usual one for the constant `sgx`."""
    basis: CalibratedOn | None = None
    """What `calibrate` measured the constants on. `no-enclave` and `emulated` pass to any file that
    is based on this one, and predictions warn of them."""
    constants: dict[str, Annotated[WrittenConstant, BeforeValidator(_as_table)]] = {}
    """The machine's costs, by the name of each constant."""


def platform_names() -> list[str]:
    """The built-in platforms."""
    return sorted(path.stem for path in _DATA.glob("[!_]*.toml"))


def common_constants() -> dict[str, Constant]:
    """The costs of plain software and of Linux, which the built-in platforms share."""
    return _read(_DATA / "_common.toml", ()).constants


def load_platform(name_or_path: str | Path) -> Platform:
    """A built-in platform by name, or a user's by the path of its file."""
    path = _locate(str(name_or_path), Path())
    platform = _read(path, ())
    # A file that an earlier release wrote lacks the shared constants that have been added since.
    shared = common_constants()
    sgx = platform.constants.get("sgx")
    if sgx and not sgx.value:
        technology = platform.technology or default_runtime(has_enclave=False).technology.name
        guest = _read(_DATA / f"{technology}.toml", ()).constants
        shared = {name: guest[name] for name in shared}
    lacking = {name: each for name, each in shared.items() if name not in platform.constants}
    platform = platform.model_copy(update={"constants": platform.constants | lacking})
    needed = (name for name, spec in specs().items() if spec.group == "platform")
    if missing := [name for name in needed if name not in platform.constants]:
        raise BadInput(
            f"{path} gives no value for {first_few(missing)}.",
            'Add them, or start from a built-in platform with a line such as base = "ice-lake".',
        )
    name = path.stem if path.parent == _DATA else str(name_or_path)
    usual = default_runtime(bool(platform.constants["sgx"].value)).technology.name
    return platform.model_copy(update={"name": name, "technology": platform.technology or usual})


def _locate(name: str, folder: Path) -> Path:
    if name in platform_names():
        return _DATA / f"{name}.toml"
    path = folder / name
    if "\0" not in name and ("/" in name or name.endswith(".toml") or os.path.isfile(path)):
        return path
    raise BadInput(f"There is no platform {name!r:.80}.", suggest(name, platform_names()))


def _read(path: Path, children: tuple[Path, ...]) -> Platform:
    table = read_toml(path)
    if path.resolve() in children:
        raise BadInput(f"{path} is based on itself.", "Make its base a built-in platform.")
    _check_shape(table, path)
    file = validate(PlatformFile, table, path)
    inherited = Platform(name="", description="", constants={})
    try:
        base = None if file.base is None else _locate(file.base, path.parent)
        own = {name: _constant(name, entry) for name, entry in _entries(file).items()}
    except BadInput as error:
        raise BadInput(f"{path}: {error.cause}", error.fix) from error
    if base:
        inherited = _read(base, (*children, path.resolve()))
    constants, technology = inherited.constants | own, file.technology or inherited.technology
    sgx = constants.get("sgx")
    if technology and sgx and technologies()[technology].has_enclave != bool(sgx.value):
        if file.technology:
            raise BadInput(
                f"{path}: the technology {technology} does not go with the constant sgx.",
                f"Set sgx = {str(not sgx.value).lower()}, or use a base of that technology.",
            )
        technology = None
    # Constants that were not measured on hardware may be inherited, and so is their basis.
    doubtful = inherited.basis not in (None, "hardware")
    return Platform(
        name="",
        description=file.description or inherited.description,
        constants=constants,
        basis=inherited.basis if doubtful else file.basis or inherited.basis,
        technology=technology,
    )


def _entries(file: PlatformFile) -> dict[str, WrittenConstant]:
    if file.format > 1 or file.basis is None:
        return file.constants
    included = {
        name: WrittenConstant(value=0, source=f"The calibrated {whole} includes it.")
        for whole in file.constants
        for name in _INCLUDED_IN.get(whole, ())
    }
    return included | file.constants


def _check_shape(table: dict[str, Any], path: Path) -> None:
    """The mistakes for which there is a better fix than the schema's."""
    if "format" not in table:
        raise BadInput(
            f"{path} has no 'format', so it may not be a platform file.",
            f"If it is one, start it with the line format = {FORMAT}.",
        )
    check_format(path, table, FORMAT)
    for key in table.keys() & specs().keys():
        raise BadInput(f"{path}: '{key}' is in the wrong place.", "Move it under [constants].")


def _constant(name: str, entry: WrittenConstant) -> Constant:
    spec = specs().get(name)
    if name in PlatformFile.model_fields:
        raise BadInput(f"'{name}' is in the wrong place.", "Move it above [constants].")
    if spec is None:
        known = (spec.name for spec in specs().values() if spec.group == "platform")
        raise BadInput(f"unknown constant '{name}'.", suggest(name, known))
    if spec.group != "platform":
        option = f"--{name}" if spec.has_option else f"--set {name}=VALUE"
        raise BadInput(f"{name} is not a property of a machine.", f"Remove it, and use {option}.")
    value = read_value(spec, entry.value, entry.unit)
    low, high = (read_value(spec, end, entry.unit) for end in entry.range or [entry.value] * 2)
    if not low <= value <= high:
        raise BadInput(
            f"the range of {name}, {entry.range}, does not hold its value, {entry.value}.",
            "Write the range as [lowest, highest], in the same unit as the value.",
        )
    read = {"value": value, "unit": spec.unit, "range": (low, high)}
    return Constant.model_validate(vars(entry) | read)
