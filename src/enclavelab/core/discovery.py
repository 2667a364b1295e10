"""Finding the modules of a package that grows by adding a file."""

import pkgutil
from importlib import import_module
from types import ModuleType


def modules_with(package: str, attribute: str) -> dict[str, ModuleType]:
    """Those that define `attribute`, by their file's name with hyphens for underscores."""
    names = (file.name for file in pkgutil.iter_modules(import_module(package).__path__))
    modules = {name.replace("_", "-"): import_module(f"{package}.{name}") for name in names}
    return {name: module for name, module in modules.items() if hasattr(module, attribute)}
