"""Where a paper's figures are made: from the runs of `bench`, or by replaying a recording."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import mkdtemp

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.launch import Progress
from enclavelab.platforms import Settings
from enclavelab.platforms.quantities import Value
from enclavelab.profiles import Profile
from enclavelab.profiles.recording import record
from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.papers.runs import BackendRuns
from enclavelab.research.suite.planning import BenchPlan
from enclavelab.research.suite.workload import Case, CaseRequest, Form, Unavailable, installed
from enclavelab.results import Measurement


@dataclass
class Lab:
    """An experiment that needs more cores than this machine has is recorded here, and replayed on
    the paper's machine. Its basis is then `predicted`."""

    plan: BenchPlan
    measurement: Measurement
    progress: Progress
    _cases: dict[object, list[Case]] = field(default_factory=dict)
    _profiles: dict[str, Profile] = field(default_factory=dict)

    @property
    def runs(self) -> BackendRuns:
        """On the last backend that is not native."""
        if backends := [each for each in self.plan.on if each != "native"]:
            return BackendRuns(self.measurement, backends[-1])
        raise NoFigure("Only native was run. Add --on emulator.")

    def settings(self, case: Case | None = None, **changes: Value) -> Settings:
        """The user's, then the case's, then these."""
        options = self.plan.options
        if case and case.mounts:
            options = replace(options, mounts={**self.plan.settings.mounts, **case.mounts})
        own: Mapping[str, Value] = case.changes if case else {}
        return options.resolve({**own, **changes})

    def cases(self, name: str, size: str = "", form: Form = "whole", cores: int = 1) -> list[Case]:
        """Those of one of the paper's workloads, as a machine with `cores` would be given."""
        key, plan = (name, size, form, cores), self.plan
        chosen = [each.workload for each in plan.choices if each.workload.name == name]
        if not chosen or self.measurement.interrupted:
            raise NoFigure(f"{name} was not run.")
        if missing := [program for program in chosen[0].programs if not installed(program)]:
            raise NoFigure(f"{', '.join(missing)} is not installed.")
        if key not in self._cases:
            epc, folder = int(plan.settings.values["epc_bytes"]), Path(mkdtemp(dir=plan.scratch))
            request = CaseRequest(size, epc, folder, form, plan.quick, cores, plan.seed)
            try:
                self._cases[key] = list(chosen[0].cases(request))
            except Unavailable as lack:
                raise NoFigure(f"{name} cannot run: {lack}.") from lack
        return self._cases[key]

    def profile(self, case: Case) -> Profile:
        """Cases that share a job share one recording."""
        key = case.job.model_dump_json()
        if key not in self._profiles:
            self.progress(f"Recording {case.job.name}")
            if case.prepare:
                case.prepare()
            path = self.plan.scratch / f"{len(self._profiles)}.profile"
            try:
                self._profiles[key] = record(case.job, path, launch=self.plan.launch)
            except JobFailed as error:
                raise NoFigure(f"{case.job.name} could not be recorded: {error.cause}") from error
        return self._profiles[key]
