"""Which of this machine's processors a target and its load may use."""

import os
import re
from collections.abc import Collection

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Launch
from enclavelab.platforms import Settings

_RANGE = re.compile(r"([0-9]{1,4})(?:-([0-9]{1,4}))?")


def parse_processors(text: str) -> list[int]:
    """The processors in a list such as '0-3,8'."""
    processors: set[int] = set()
    for part in text.split(","):
        match = _RANGE.fullmatch(part.strip())
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else None
        if not span:
            raise BadInput(f"'{text}' is not a list of processors.", "Write it like 0 or 0-3,8.")
        processors.update(span)
    return sorted(processors)


def usable(pinned: Collection[int] | None) -> list[int]:
    """The pinned processors, or else all that we may use."""
    available = os.sched_getaffinity(0)
    if pinned is None:
        return sorted(available)
    if not pinned or not available.issuperset(pinned):
        raise BadInput(
            f"Cannot run on processors {sorted(pinned)}.", f"Choose from {sorted(available)}."
        )
    return sorted(set(pinned))


def target_processors(settings: Settings, launch: Launch) -> Collection[int] | None:
    """Where the target runs, given the cores asked for. None leaves it to the kernel."""
    usable(launch.load_cpus)
    allowed = usable(launch.target_cpus)
    if "cores" not in settings.overridden:
        return launch.target_cpus
    wanted = int(settings.values["cores"] * settings.values["smt"])
    if wanted > len(allowed):
        limit = "this machine has" if launch.target_cpus is None else "--pin gives it"
        raise BadInput(
            f"The target cannot have {wanted} processors, since {limit} only {len(allowed)}.",
            f"Use --cores {len(allowed)} or fewer. 'enclavelab predict' models larger machines.",
        )
    away_from_the_load = sorted(allowed, key=lambda cpu: cpu in (launch.load_cpus or ()))
    return sorted(away_from_the_load[:wanted])
