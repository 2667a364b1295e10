"""Which of this machine's processors a target and its load may use."""

import os
from collections.abc import Collection

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Launch
from enclavelab.platforms import Settings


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
