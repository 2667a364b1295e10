"""What is to be measured: each backend at each point of a sweep."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from math import prod

from enclavelab.core.errors import BadInput, nearest
from enclavelab.core.installation import manual_page
from enclavelab.jobs import Job, Outcome
from enclavelab.jobs.fields import Value, as_text
from enclavelab.jobs.parameters import Parameter
from enclavelab.jobs.settings import job_keys, job_settings, refuse_overridden
from enclavelab.measure.backends.registry import backend_class
from enclavelab.measure.sweep_effects import why_no_effect
from enclavelab.platforms import SettingOptions, specs
from enclavelab.platforms.quantities import read_value
from enclavelab.platforms.resolve import setting_name
from enclavelab.results.measurement import Sample
from enclavelab.runtimes.backend import Backend

Sweep = Mapping[str, Sequence[Value]]

_MOST_POINTS = 1000


@dataclass(frozen=True)
class Variant:
    name: str
    job: Job
    backend: Backend
    point: Mapping[str, str] = field(default_factory=dict)
    baseline: str | None = None
    """The name of the variant to compare it with."""
    labels: Mapping[str, object] = field(default_factory=dict)
    """More fields of its entry, such as `workload`."""
    prepare: Callable[[], object] | None = None
    """Called before each run, untimed."""
    read: Callable[[Sample, Outcome], Sample] | None = None
    """Completes each sample from the run's output. It raises JobFailed for a wrong answer."""


def plan_variants(
    job: Job,
    options: SettingOptions,
    on: Sequence[str],
    sweep: Sweep,
    open_backend: Callable[..., Backend],
    keys: Mapping[str, Value] | None = None,
) -> list[Variant]:
    """Every combination, checked. Those that would be the same run are one variant."""
    _check_names(job, on, sweep)
    refuse_overridden(job, [name for name in sweep if name in job.parameters], options, keys or {})
    used = job.names_used()
    variants: dict[str, Variant] = {}
    unused: dict[str, BadInput] = {}
    for point in _points(sweep):
        parameters = {name: value for name, value in point.items() if name in job.parameters}
        changes = {name: as_text(value) for name, value in point.items() if name not in parameters}
        varied = job.with_parameters(
            {name: _typed(job.parameters[name], value) for name, value in parameters.items()}
        )
        settings, baseline = job_settings(varied, options, changes), None
        chosen = {"configuration": job_keys(varied, keys)} if job_keys(varied, keys) else {}
        for backend in (open_backend(name, settings, **chosen) for name in on):
            applied = {}
            for name, value in point.items():
                parameter = job.parameters.get(name)
                is_named = parameter and name in used
                if is_named or not (why := why_no_effect(backend, name, parameter)):
                    applied[name] = as_text(value)
                else:
                    unused[name] = why
            label = " ".join([backend.name, *(f"{name}={text}" for name, text in applied.items())])
            variants.setdefault(label, Variant(label, varied, backend, applied, baseline))
            baseline = baseline or label
    for name, why in unused.items():
        if not any(name in variant.point for variant in variants.values()):
            raise why
    return list(variants.values())


def check_configurable(on: Sequence[str]) -> None:
    """A configuration that no backend would read is a mistake."""
    if not any(backend_class(name).uses_configuration for name in on):
        raise BadInput(
            f"Only a real runtime reads a manifest or its keys, and not {' or '.join(on)}.",
            "Add one, such as --on gramine-direct once Gramine is installed.",
        )


def check_backends(on: Sequence[str]) -> None:
    if not on:
        raise BadInput("There is no backend to run on.", "Name one, such as --on emulator.")
    for name in on:
        if on.count(name) > 1:
            raise BadInput(f"--on {name} is given twice.", "For more repeats, use --runs.")


def _check_names(job: Job, on: Sequence[str], sweep: Sweep) -> None:
    check_backends(on)
    for name, values in sweep.items():
        if name not in job.parameters and not SettingOptions.knows(name):
            match = nearest(name, [*job.parameters, *SettingOptions.names()])
            raise BadInput(
                f"'{name}' is neither a parameter of the job nor a setting.",
                f"Did you mean '{match}'?"
                if match
                else "Declare it under [parameters], "
                f"or see {manual_page('docs/reference/settings.md')}.",
            )
        texts = [as_text(value) for value in values]
        if not texts or "" in texts or len({_meaning(job, name, t) for t in texts}) < len(texts):
            raise BadInput(
                f"The sweep of {name} has an empty or a repeated value.",
                f"Give each value once, like --sweep {name}=1,2,4.",
            )


def _meaning(job: Job, name: str, text: str) -> Value:
    """The same for two spellings of one value, such as 1G and 1024M."""
    if name in job.parameters:
        return as_text(_typed(job.parameters[name], text))
    spec = specs().get("epc_bytes" if setting_name(name) == "epc" else setting_name(name))
    return read_value(spec, text) if spec and not spec.has_option else text


def _points(sweep: Sweep) -> list[dict[str, Value]]:
    if prod(map(len, sweep.values())) > _MOST_POINTS:
        raise BadInput(
            f"The sweep has more than {_MOST_POINTS:,} points.", "Sweep fewer things at once."
        )
    return [dict(zip(sweep, values, strict=True)) for values in product(*sweep.values())]


def _typed(parameter: Parameter, value: Value) -> Value:
    """Text from a command line, as the choice or the number that it spells."""
    if not isinstance(value, str):
        return value
    if parameter.min is not None:
        for number in (int, float):
            with suppress(ValueError):
                return number(value)
    choices = parameter.choices or ((False, True) if parameter.is_switch else ())
    return next((each for each in choices if as_text(each) == value), value)
