"""The values that a shell offers for an option. Where none fits, it offers file names."""

from collections.abc import Callable
from importlib import import_module
from inspect import get_annotations
from typing import Any, get_args, get_origin

from typer.models import OptionInfo, ParameterInfo

# By a flag, or an argument's name in the help: a module, and its Literal, collection or function.
# They are named as text so that nothing is imported until Tab is pressed.
VALUES = {
    "--base": "platforms.files:platform_names",
    "--boundary": "research.chip.simulating:BOUNDARIES",
    "--calling": "platforms.catalog:Calling",
    "--design": "research.chip.designs:DESIGNS",
    "--form": "research.suite.workload:Form",
    "--format": "report.reporting:FORMATS",
    "--insecure": "runtimes.configuring.request:INSECURE",
    "--on": "measure.backends.registry:backend_names",
    "--only": "measure.calibration.suite:GROUPS",
    "--paper": "research.suite.papers:paper_names",
    "--platform": "platforms.files:platform_names",
    "--role": "tuning.cluster.interface:ROLES",
    "--runtime": "platforms.catalog:Runtime",
    "--size": "research.suite.sizes:ALL_SIZES",
    "--space": "jobs.spaces:ready_space_names",
    "--strategy": "tuning.strategies.registry:strategy_names",
    "--workload": "research.chip.simulating:WORKLOAD_NAMES",
    "RUNTIME": "runtimes.registry:runtime_names",
    "[SCHEMA]": "report.schemas:schema_names",
    "[WORKLOAD]...": "research.suite.registry:all_workloads",
}


def with_completion(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, with each of its parameters that is in `VALUES` told of them."""
    for annotation in get_annotations(command).values():
        for info in get_args(annotation):
            if isinstance(info, ParameterInfo):
                # In an annotation, Typer keeps an option's first flag as its default.
                name = info.default if isinstance(info, OptionInfo) else info.metavar
                if name in VALUES:
                    info.autocompletion = _lister(VALUES[name])
    return command


def _lister(place: str) -> Callable[[], list[str]]:
    def values() -> list[str]:
        module, _, name = place.partition(":")
        found: Any = getattr(import_module(f"enclavelab.{module}"), name)
        if get_origin(found):
            return list(get_args(found))
        return list(found() if callable(found) else found)

    return values
