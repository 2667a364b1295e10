"""From a workload's cases to what is measured: each case on each backend that can run it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from enclavelab.core.errors import BadInput
from enclavelab.measure import Variant
from enclavelab.measure.backends.registry import backend_class
from enclavelab.platforms import SettingOptions
from enclavelab.research.suite.workload import Case, Form, Request, Workload
from enclavelab.results.measurement import Skipped
from enclavelab.runtimes.backend import Backend

Opener = Callable[..., Backend]
"""`open_backend`, with the options that every backend shares."""

PORTED_BACKENDS = ("native", "emulator", "sgx-sdk")
_SETTINGS_OF: Mapping[Form, Mapping[str, str]] = {
    "whole": {},
    "ported": {"runtime": "sdk-port", "calling": "exit"},
    "switchless": {"runtime": "sdk-port", "calling": "switchless"},
}


@dataclass(frozen=True)
class Step:
    """A case on one backend."""

    case: Case
    variant: Variant


def runs_form(backend: str, form: Form) -> bool:
    return backend_class(backend).runs_any_job if form == "whole" else backend in PORTED_BACKENDS


def open_for(
    opener: Opener, name: str, options: SettingOptions, form: Form, case: Case | None = None
) -> Backend:
    """The backend under the user's settings, then the form's, then the case's."""
    if case and case.mounts:
        options = replace(options, mounts={**options.resolve().mounts, **case.mounts})
    settings = options.resolve({**_SETTINGS_OF[form], **(case.changes if case else {})})
    return opener(name, settings) if form == "whole" else opener(name, settings, ported=True)


def plan_steps(
    workload: Workload, request: Request, options: SettingOptions, on: Sequence[str], opener: Opener
) -> Iterator[Step | Skipped]:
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
                }
                yield Step(
                    case,
                    Variant(
                        label, case.job, backend, point, baseline, labels, case.prepare, case.read
                    ),
                )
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
