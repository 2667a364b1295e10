"""The times of a plain VM, kept in a file, and whether another VM can be compared with it."""

import json
import os
import platform
from pathlib import Path
from statistics import median
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from enclavelab import __version__
from enclavelab.core.errors import BadInput
from enclavelab.core.files import read_text, write_text
from enclavelab.core.machine import cpu_info, read_setting
from enclavelab.core.validation import check_format, validate
from enclavelab.measure.calibration.guest.timing import CONTROL, Rounds
from enclavelab.measure.statistics import FEWEST_FOR_INTERVAL

_FORMAT = 1
_KIND = "plain-vm-times"
# Encrypted memory costs arithmetic a few percent at most.
_SAME_SPEED = 1.15
_AGAIN = "Time a plain VM of the same size and image, on the same kind of host."

_Times = Annotated[
    list[Annotated[float, Field(gt=0, allow_inf_nan=False)]], Field(min_length=FEWEST_FOR_INTERVAL)
]


class Baseline(BaseModel, frozen=True, extra="forbid"):
    format: int = _FORMAT
    kind: Literal["plain-vm-times"] = "plain-vm-times"
    release: str = __version__
    setup: dict[str, str]
    """What both VMs must have in common."""
    rounds_ns: dict[str, _Times]

    def write(self, path: Path | str) -> None:
        write_text(path, self.model_dump_json(indent=1) + "\n")

    def require_same_setup(self, setup: dict[str, str]) -> None:
        differences = [
            f"{name} ({self.setup.get(name, 'unknown')!s:.60} there, {here} here)"
            for name, here in setup.items()
            if self.setup.get(name) != here
        ]
        if differences:
            raise BadInput(f"The two VMs differ in {'; '.join(differences)}.", _AGAIN)

    def require_same_speed(self, rounds: Rounds) -> None:
        ratio = median(rounds[CONTROL.name]) / median(self.rounds_ns[CONTROL.name])
        if not 1 / _SAME_SPEED <= ratio <= _SAME_SPEED:
            raise BadInput(
                f"Plain arithmetic takes {ratio:.2f} times as long here as in the plain VM, so "
                "the processors differ in speed or one was busy.",
                f"{_AGAIN} Keep both quiet.",
            )


def read_baseline(path: Path | str) -> Baseline:
    try:
        table = json.loads(read_text(path, "JSON"))
    except (ValueError, RecursionError):
        table = None
    if isinstance(table, dict) and table.get("kind") == _KIND:
        check_format(path, table, _FORMAT)
        if CONTROL.name in (baseline := validate(Baseline, table, path)).rounds_ns:
            return baseline
    raise BadInput(
        f"{path} does not hold the times of a plain VM.",
        "Write it in one with: enclavelab calibrate --on guest --save FILE",
    )


def this_setup(file_system: str, root: Path) -> dict[str, str]:
    """A confidential guest may be told no name for its processor, so its numbers are used."""
    cpu, kernel = cpu_info(root), read_setting(root / "proc/sys/kernel/osrelease")
    return {
        "processor": " ".join(cpu.get(key, "?") for key in ("vendor_id", "cpu family", "model")),
        "vCPUs": str(len(os.sched_getaffinity(0))),
        "kernel": ".".join(kernel.split(".")[:2]),
        "idle polling": idle_polling(root),
        "file system": file_system,
        "Python": ".".join(platform.python_version_tuple()[:2]),
        "enclavelab": __version__,
    }


def idle_polling(root: Path) -> Literal["idle=poll", "haltpoll", "off"]:
    if "idle=poll" in read_setting(root / "proc/cmdline").split():
        return "idle=poll"
    driver = read_setting(root / "sys/devices/system/cpu/cpuidle/current_driver")
    return "haltpoll" if driver == "haltpoll" else "off"
