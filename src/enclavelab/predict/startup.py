"""Booting a guest and attesting, each with the source of its figure."""

from collections.abc import Callable, Mapping
from typing import Literal

from enclavelab.core.errors import BadInput
from enclavelab.platforms import Constant, Settings, load_platform
from enclavelab.platforms.startup import attestation_seconds, boot_seconds
from enclavelab.profiles.replays import at_end, with_values
from enclavelab.results.prediction import StartupCost

_Name = Literal["boot", "memory", "attestation"]


def startup_costs(settings: Settings, used_bytes: int) -> list[StartupCost]:
    parts: list[tuple[_Name, str, Callable[[Settings], float]]] = [
        ("boot", "boot_ns", lambda each: boot_seconds(with_values(each, accept_page_ns=0))),
        (
            "memory",
            "accept_page_ns",
            lambda each: boot_seconds(with_values(each, boot_ns=0), used_bytes),
        ),
        ("attestation", "attest_ns", attestation_seconds),
    ]
    ends, constants = [at_end(settings, "low"), at_end(settings, "high")], _constants(settings)
    costs = []
    for name, setting, seconds in parts:
        if seconds(settings) > 0:
            origin, source = "given", f"The setting {setting}."
            constant = constants.get(setting)
            if constant and constant.value == settings.values[setting]:
                origin, source = constant.origin, constant.source or source
            low, *_, high = sorted(map(seconds, [settings, *ends]))
            costs.append(
                StartupCost(
                    name=name,
                    seconds=seconds(settings),
                    low_seconds=low,
                    high_seconds=high,
                    origin=origin,
                    source=source,
                )
            )
    return costs


def _constants(settings: Settings) -> Mapping[str, Constant]:
    try:
        return load_platform(settings.platform).constants
    except BadInput:  # one that was made in memory has no file
        return {}
