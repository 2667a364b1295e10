"""One file for each family of published cases.

Each defines `REPRODUCTIONS`, a list of `Reproduction`, or `NOT_REPRODUCED`, which gives the reason
for each case that cannot be run, or both.

Its docstring is printed in docs/reference/accuracy.md, if it has more than a title.
"""

import importlib
import pkgutil
from types import ModuleType

from validation.reproduction import Reproduction


def families() -> list[ModuleType]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return [importlib.import_module(f"{__name__}.{name}") for name in names]


def gather() -> tuple[dict[str, Reproduction], dict[str, str]]:
    """Every family's reproductions and reasons, by case."""
    reproductions: dict[str, Reproduction] = {}
    reasons: dict[str, str] = {}
    for family in families():
        reproductions |= {each.case: each for each in getattr(family, "REPRODUCTIONS", ())}
        reasons |= getattr(family, "NOT_REPRODUCED", {})
    return reproductions, reasons
