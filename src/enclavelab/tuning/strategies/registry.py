"""Finding a strategy by its name."""

from enclavelab.core.discovery import modules_with
from enclavelab.core.errors import BadInput, suggest
from enclavelab.tuning.strategies.interface import Strategy

_PACKAGE = "enclavelab.tuning.strategies"


def strategy_names() -> list[str]:
    return sorted(modules_with(_PACKAGE, "STRATEGY"))


def strategy_class(name: str) -> type[Strategy]:
    modules = modules_with(_PACKAGE, "STRATEGY")
    if name not in modules:
        raise BadInput(f"There is no strategy '{name}'.", suggest(name, sorted(modules)))
    found: type[Strategy] = modules[name].STRATEGY
    return found
