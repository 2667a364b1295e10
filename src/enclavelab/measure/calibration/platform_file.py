"""Writing a calibration as a platform file."""

import os
from pathlib import Path

import tomlkit

from enclavelab import __version__
from enclavelab.core.errors import BadInput
from enclavelab.core.files import check_writable, write_text
from enclavelab.platforms import platform_names
from enclavelab.platforms.files import FORMAT
from enclavelab.results.calibration import Calibration

_WHAT = {
    "hardware": "{} hardware",
    "emulated": "the emulator, not {} hardware",
    "no-enclave": "a runtime without an enclave, not {} hardware",
}


def check_destination(path: Path | str, base: Path | str, force: bool = False) -> None:
    """Refuse now, before the long work, what `write_platform` would."""
    if str(base) not in platform_names() and os.path.realpath(path) == os.path.realpath(base):
        raise BadInput(f"{path} is the base, which the new file refers to.", "Name another file.")
    if os.path.isfile(path) and not force:
        raise BadInput(f"{path} exists.", "Name another file, or add --force to replace it.")
    check_writable(path)


def write_platform(calibration: Calibration, path: Path | str, *, force: bool = False) -> None:
    """Write the fitted constants over their base. An existing file is kept, unless `force`."""
    base = calibration.base
    check_destination(path, base, force)
    if base not in platform_names():
        base = os.path.join(
            ".", os.path.relpath(os.path.realpath(base), Path(path).parent.resolve())
        )
    constants = {}
    for name, fitted in calibration.fitted.items():
        constant = fitted.constant
        entry: dict[str, object] = {"value": bool(constant.value)}
        if constant.unit != "flag":
            entry = {"value": constant.value, "unit": constant.unit, "range": list(constant.range)}
        constants[name] = entry | {"origin": constant.origin, "source": constant.source}
    what = _WHAT[calibration.basis].format(calibration.settings.technology.title)
    where = f"{calibration.on} ({what})"
    table = {
        "format": FORMAT,
        "release": __version__,
        "description": f"Calibrated on {where}, on {calibration.machine.cpu_model}",
        "basis": calibration.basis,
        "base": base,
        "constants": constants,
    }
    write_text(path, tomlkit.dumps(table))
