"""One file for each family of published cases.

Each defines `REPRODUCTIONS`, a list of `Reproduction`, or `NOT_REPRODUCED`, which gives the reason
for each case that cannot be run, or both.
"""

import importlib
import pkgutil

from validation.reproduction import Reproduction


def gather() -> tuple[dict[str, Reproduction], dict[str, str]]:
    """Every family's reproductions and reasons, by case."""
    reproductions: dict[str, Reproduction] = {}
    reasons: dict[str, str] = {}
    for module in pkgutil.iter_modules(__path__):
        family = importlib.import_module(f"{__name__}.{module.name}")
        reproductions |= {each.case: each for each in getattr(family, "REPRODUCTIONS", ())}
        reasons |= getattr(family, "NOT_REPRODUCED", {})
    return reproductions, reasons
