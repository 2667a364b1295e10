"""Where a paper's figures are made: from the runs of `bench`, or by replaying a recording."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar, cast

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.launch import Progress
from enclavelab.platforms import Settings
from enclavelab.platforms.quantities import Value
from enclavelab.profiles import Profile
from enclavelab.profiles.recording import record
from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.originals import as_program
from enclavelab.research.suite.papers.runs import BackendRuns
from enclavelab.research.suite.planning import BenchPlan
from enclavelab.research.suite.workload import (
    Case,
    CaseRequest,
    Form,
    Program,
    Unavailable,
    installed,
)
from enclavelab.results import Measurement

_Made = TypeVar("_Made")


@dataclass
class Lab:
    """An experiment that needs more cores than this machine has is recorded here, and replayed on
    the paper's machine. Its basis is then `predicted`."""

    plan: BenchPlan
    measurement: Measurement
    progress: Progress
    programs: dict[str, dict[str, None]] = field(default_factory=dict)
    """For each program that `cases` has given, the workloads."""
    _cases: dict[object, list[Case]] = field(default_factory=dict)
    _profiles: dict[str, Profile] = field(default_factory=dict)
    _made: dict[object, Any] = field(default_factory=dict)

    def once(self, key: object, make: Callable[[], _Made]) -> _Made:
        """What several figures share is made for the first."""
        if key not in self._made:
            self._made[key] = make()
        return cast(_Made, self._made[key])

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

    def cases(
        self,
        name: str,
        size: str = "",
        form: Form = "whole",
        cores: int = 1,
        full: bool = False,
        program: Program | None = None,
    ) -> list[Case]:
        """Those of one of the paper's workloads, as a machine with `cores` would be given.

        With `full`, they are not cut down by --quick. They run the `program` asked for, or else
        the one that the user forced, or else our rewrite, which has every form on every machine.
        """
        plan, quick = self.plan, self.plan.quick and not full
        program = program or plan.program or "rewrite"
        key = name, size, form, cores, quick, program
        chosen = [each.workload for each in plan.choices if each.workload.name == name]
        if not chosen or self.measurement.interrupted:
            raise NoFigure(f"{name} was not run.")
        if missing := [program for program in chosen[0].programs if not installed(program)]:
            raise NoFigure(f"{', '.join(missing)} is not installed.")
        if key not in self._cases:
            epc, folder = int(plan.settings.values["epc_bytes"]), Path(mkdtemp(dir=plan.scratch))
            request = CaseRequest(size, epc, folder, form, quick, cores, plan.seed)
            try:
                self._cases[key] = list(as_program(chosen[0], program).cases(request))
            except Unavailable as lack:
                raise NoFigure(f"{name} cannot run: {lack}.") from lack
            for case in self._cases[key]:
                self.programs.setdefault(case.original or "our rewrite", {})[name] = None
        return self._cases[key]

    def profile(self, case: Case, ssbd: bool = False, take: int = 0) -> Profile:
        """Cases that share a job share one recording for each `take`."""
        key = f"{case.job.model_dump_json()} {ssbd} {take}"
        if key not in self._profiles:
            self.progress(f"Recording {case.job.name}")
            if case.prepare:
                case.prepare()
            path = self.plan.scratch / f"{len(self._profiles)}.profile"
            try:
                self._profiles[key] = record(
                    case.job, path, ssbd=ssbd, runs=3 if ssbd else 1, launch=self.plan.launch
                )
            except JobFailed as error:
                raise NoFigure(f"{case.job.name} could not be recorded: {error.cause}") from error
        return self._profiles[key]
