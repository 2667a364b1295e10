"""From a workload's cases to what is measured: each case on each backend that can run it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from enclavelab.core.errors import BadInput
from enclavelab.measure import Variant
from enclavelab.measure.backends.registry import backend_class
from enclavelab.platforms import SettingOptions
from enclavelab.platforms.catalog import runtime_models
from enclavelab.research.suite.workload import Case, CaseRequest, Form, Workload
from enclavelab.results.measurement import Skipped
from enclavelab.runtimes.backend import Backend
from enclavelab.runtimes.registry import runtime_of_backend

Opener = Callable[..., Backend]
"""`open_backend`, with the options that every backend shares."""

_CALLING_OF = {"ported": "exit", "switchless": "switchless"}


@dataclass(frozen=True)
class BenchStep:
    """A case on one backend."""

    case: Case
    variant: Variant


def runs_form(backend: str, form: Form) -> bool:
    """A real runtime runs either whole programs or ports. Natively and emulated, both run."""
    if runtime_of_backend(backend) is None:
        return True
    return backend_class(backend).runs_any_job == (form == "whole")


def porting_runtime() -> str:
    return next(name for name, model in runtime_models().items() if model.ported)


def open_for(
    opener: Opener, name: str, options: SettingOptions, form: Form, case: Case | None = None
) -> Backend:
    """The backend under the user's settings, then the form's, then the case's."""
    if case and case.mounts:
        options = replace(options, mounts={**options.resolve().mounts, **case.mounts})
    port = {} if form == "whole" else {"runtime": porting_runtime(), "calling": _CALLING_OF[form]}
    settings = options.resolve({**port, **(case.changes if case else {})})
    return opener(name, settings, ported=bool(port))


def plan_steps(
    workload: Workload,
    request: CaseRequest,
    options: SettingOptions,
    on: Sequence[str],
    opener: Opener,
) -> Iterator[BenchStep | Skipped]:
    """Each is compared with the same case on the first backend that runs it."""
    cases, planned = list(workload.cases(request)), set()
    title = [workload.name, request.size, "" if request.form == "whole" else request.form]
    for case in cases:
        baseline = None
        for name in (name for name in on if runs_form(name, request.form)):
            point = case.point if backend_class(name).uses_settings else _shared_point(case, cases)
            label = " ".join(filter(None, [*title, *map("=".join, point.items()), "on", name]))
            if label not in planned:
                try:
                    backend = open_for(opener, name, options, request.form, case)
                except BadInput as error:
                    yield Skipped(workload=label, reason=error.cause)
                    continue
                planned.add(label)
                labels = {
                    "workload": workload.name,
                    "size": request.size or None,
                    "form": request.form,
                    "footprint_bytes": case.footprint_bytes,
                    "program": None if workload.own else "original" if case.original else "rewrite",
                    "original": case.original,
                }
                variant = Variant(
                    label, case.job, backend, point, baseline, labels, case.prepare, case.read
                )
                yield BenchStep(case, variant)
            baseline = baseline or label


def _shared_point(case: Case, cases: Sequence[Case]) -> dict[str, str]:
    """Natively, cases that differ only in an enclave's settings are one, at what they agree on."""

    def run(each: Case) -> object:
        return each.job, each.prepare, each.changes.get("cores"), each.changes.get("smt")

    twins = [each for each in cases if run(each) == run(case)]
    shared = {
        name: value
        for name, value in case.point.items()
        if all(twin.point.get(name) == value for twin in twins)
    }
    others = (each for each in cases if run(each) != run(case))
    ambiguous = any(shared.items() <= other.point.items() for other in others)
    return dict(twins[0].point) if ambiguous else shared
