"""Record the job, try it under the runtime's rules, and confirm with the runtime itself."""

import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.files import scratch_path
from enclavelab.core.machine import this_machine
from enclavelab.core.secrets import redact_prose
from enclavelab.jobs import Job, Progress
from enclavelab.jobs.inputs import positions_kept, with_repeatable_input
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.settings import default_settings
from enclavelab.measure.backends.registry import open_backend
from enclavelab.measure.checking import trial
from enclavelab.measure.checking.attempts import ON_A_COPY, Attempt, Attempts
from enclavelab.platforms import Settings
from enclavelab.predict.prediction import opened
from enclavelab.profiles import Profile
from enclavelab.profiles.recording import record
from enclavelab.results.check import Check, Tolerated
from enclavelab.runtimes import judging
from enclavelab.runtimes.interface import Runtime
from enclavelab.runtimes.judging import Judgement, combined
from enclavelab.runtimes.reading.configuration import RuntimeFile
from enclavelab.runtimes.registry import runtime_for, runtime_named, runtime_of_file
from enclavelab.runtimes.subject import Subject


def check(
    source: Job | Profile | Path | str,
    settings: Settings | None = None,
    runtime: str | None = None,
    *,
    manifest: Path | str | None = None,
    variables: Mapping[str, str] | None = None,
    confirm: bool = True,
    search: bool = True,
    progress: Progress = no_progress,
) -> Check:
    """Whether a job runs under `manifest`, or else under what `configure` would write.

    A profile, or its path, is only judged. A job runs several times, on throw-away copies, and
    raises JobFailed if it fails natively. `variables` are those of the manifest's template.
    With `confirm` the real runtime has the last word, if it is installed and needs no hardware.
    Without `search`, the likeliest refusal is named in place of those that it did not survive.
    """
    settings = settings or default_settings(source)
    if manifest is not None:
        chosen = runtime_of_file(manifest, runtime)
    else:
        chosen = runtime_named(runtime) if runtime else runtime_for(settings)
    file = None if manifest is None else chosen.read(manifest, variables)
    if file and file.missing_variables:
        defines = " ".join(f"-D {name}=VALUE" for name in file.missing_variables)
        raise BadInput(f"{manifest} has variables with no value.", f"Give {defines}.")
    checking = _Checking(chosen, settings, file, variables or {}, progress)
    if not isinstance(source, Job):
        return checking.of_profile(opened(source))
    job, started = with_repeatable_input(source), time.monotonic()
    with scratch_path() as path:
        try:
            with positions_kept():
                profile = record(job, path, launch=ON_A_COPY, progress=progress)
        except JobFailed as error:
            if not (found := trial.outside_socket(chosen, job, time.monotonic() - started)):
                raise
            fields = {"basis": "emulated", "output": error.output}
            return checking.document(job, job.command(), found, **fields)
        return checking.of_job(job, profile, time.monotonic() - started, confirm, search)


@dataclass
class _Checking:
    runtime: Runtime
    settings: Settings
    file: RuntimeFile | None
    variables: Mapping[str, str]
    progress: Progress
    notes: list[str] = field(default_factory=list)

    def of_profile(self, profile: Profile, basis: str = "predicted") -> Check:
        judged = judging.judge([profile], self.settings, self.runtime, self.file)
        found = combined([judged, *self._review(profile)])
        if not (self.runtime.trial_rules or self.runtime.runs_everything):
            self.notes.append(f"enclavelab has no rules for what {self.runtime.place} refuses.")
        return self.document(profile, profile.run.command, found, basis=basis)

    def of_job(
        self, job: Job, profile: Profile, seconds: float, confirm: bool, search: bool
    ) -> Check:
        runtime, file, known = self.runtime, self.file, self.runtime.known([profile])
        if not runtime.trial_rules or (file and runtime.file_errors(file, profile.run.cwd)):
            return self.of_profile(profile, "native" if runtime.runs_everything else "predicted")
        configured = runtime.as_configured(job, [profile], self.settings, file)
        self.notes += configured.notes
        for each in known:
            self.notes += (case.why for case in each.caution) if file else each.notes()
        attempts = Attempts(job, runtime.trial_rules, configured, seconds, self.progress)
        self.progress(f"Trying {job.name} as {runtime.title} would run it")
        tried = attempts.trial()
        name, real = self._confirmation(attempts) if confirm else (None, None)
        disagreed = real is not None and bool(real.failure) != bool(tried.failure)
        certain = [*judging.obstacles(known)]
        blamed: Sequence[str] = ()
        if real and real.failure and disagreed:
            outcome = [trial.unexplained(str(name), real, "needs-changes")]
        elif tried.failure and not disagreed:
            remedies = certain or list(judging.missing_fixes(known, file))
            failure, blamed = trial.explained(
                runtime, attempts, tried, remedies, search, bool(real)
            )
            outcome = [failure]
        else:
            outcome = list(trial.risks(runtime, known, attempts, tried, real))
            outcome += (Judgement("runs", e.findings) for e in judging.missing_fixes(known, file))
        certain += [] if file else judging.oversized([profile], self.settings, runtime)
        certain += judging.silent_failures(
            [profile], runtime, known, configured.files, tried.refusals
        )
        reviewed = self._review(
            profile, tried=True, passed_on=name if real and not real.failure else None
        )
        found = combined([*certain, *outcome, *reviewed])
        named = {finding.id for finding in found.findings if finding.breaks}
        last = real or tried
        return self.document(
            profile,
            profile.run.command,
            found,
            basis="no-enclave" if real else "emulated",
            tolerated=[
                Tolerated(
                    id=each.id, calls=each.count, example=redact_prose(each.example, job.secrets())
                )
                for each in trial.survived(runtime, tried, blamed, named)
            ],
            succeeded=not last.failure,
            confirmed_by=name,
            disagreed=disagreed,
            output=last.output if last.failure or last.complains else "",
            check_command=[],
        )

    def document(
        self, source: Job | Profile, command: Sequence[str], found: Judgement, **fields: Any
    ) -> Check:
        return Check(
            machine=source.run.machine if isinstance(source, Profile) else this_machine(),
            settings=self.settings,
            runtime=self.runtime.name,
            command=list(command),
            manifest=self.file and str(self.file.path),
            findings=found.findings,
            notes=self.notes,
            **judging.verdict_fields(found.verdict, self.runtime, source, self.file) | fields,
        )

    def _confirmation(self, attempts: Attempts) -> tuple[str | None, Attempt | None]:
        if not ((name := self.runtime.confirms_on) and shutil.which(name)):
            return None, None
        self.progress(f"Confirming with {name}")
        manifest = self.file and self.file.path
        try:
            backend = open_backend(
                name, self.settings, launch=ON_A_COPY, manifest=manifest, defines=self.variables
            )
            return name, attempts.real(backend)
        except (BadInput, JobFailed) as error:
            self.notes.append(f"It was not run with {name}. {error.cause}")
            return None, None

    def _review(
        self, profile: Profile, tried: bool = False, passed_on: str | None = None
    ) -> Iterator[Judgement]:
        """The errors in the user's file, such as a size that only an enclave would enforce."""
        if not (file := self.file):
            return
        subject = Subject(file, [profile], self.settings)
        ignored = self.runtime.backends()[passed_on].keys_ignored if passed_on else ("",)
        for each in (*self.runtime.file_errors(file, subject.cwd), *self.runtime.review(subject)):
            is_settled = tried and each.id in self.runtime.settled_by_trial
            if each.breaks and each.key.startswith(ignored) and not is_settled:
                yield Judgement("needs-changes", [each])
