"""Record the job, try it under the runtime's rules, and confirm with the runtime itself.

If the trial fails and the program has a known obstacle, that is named and nothing is searched for.
After any other failure the trial is repeated, in case it failed by chance. It then runs with some
refusals waived, until the fewest that are to blame are left. If those are syscalls that can safely
do nothing, that is tried too. The recording is also read for what goes wrong with no error.

The real runtime's run wins over the trial. If its tools refuse the manifest the verdict is
needs-changes. A tool that is missing or too old gives only a note, and so does a manifest that
needs an enclave, or keys and data that have not been made yet. A template from `configure` needs
neither, since it is run on the job's own data.
"""

import shutil
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.files import scratch_path
from enclavelab.core.machine import this_machine
from enclavelab.core.secrets import redact_text
from enclavelab.jobs import Job, Progress
from enclavelab.jobs.inputs import positions_kept, with_repeatable_input
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.settings import default_settings
from enclavelab.measure.backends.registry import open_backend
from enclavelab.measure.checking import trial
from enclavelab.measure.checking.attempts import ON_A_COPY, Attempt, Attempts, digesting
from enclavelab.platforms import Settings
from enclavelab.predict.places import Places
from enclavelab.predict.prediction import opened
from enclavelab.processes.copies.copy import IN_PLACE, in_place
from enclavelab.profiles import Profile
from enclavelab.profiles.recording import record
from enclavelab.results.check import Check, Tolerated
from enclavelab.results.finding import Finding, seen
from enclavelab.results.verdict import Verdict
from enclavelab.runtimes import judging
from enclavelab.runtimes.finding_ids import ReviewId, VerdictId
from enclavelab.runtimes.interface import Runtime
from enclavelab.runtimes.judging import Judgement, combined
from enclavelab.runtimes.reading.configuration import RuntimeFile
from enclavelab.runtimes.refusals import is_harmless
from enclavelab.runtimes.registry import runtime_for, runtime_named, runtime_of_file
from enclavelab.runtimes.subject import Subject

_UNLISTED = "file-unlisted"
# Libraries have a default for most of the system's files. The program's own are there for a reason.
_DONE_WITHOUT: dict[str, Verdict] = {
    ReviewId.UNCOVERED_FILES: "unsure",
    ReviewId.UNCOVERED_SYSTEM_FILES: "runs",
}
_REFUSED = "refuses the manifest"
_ON_REAL_FILES = (
    f"With {IN_PLACE}=1 the job ran on your real files: once natively, and once with refusals. "
    "So there was no search for a failure's cause, and no run with the real runtime."
)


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
    checking.secrets = job.secrets()
    launch, printed = digesting(ON_A_COPY)
    with scratch_path() as path:
        try:
            with positions_kept():
                profile = record(job, path, launch=launch, progress=progress)
        except JobFailed as error:
            if not (found := trial.outside_socket(chosen, job, time.monotonic() - started)):
                raise
            fields = {"basis": "emulated", "output": error.output}
            return checking.document(job, job.command(), found, **fields)
        seconds = time.monotonic() - started
        return checking.of_job(job, profile, seconds, printed(), confirm, search)


@dataclass
class _Checking:
    runtime: Runtime
    settings: Settings
    file: RuntimeFile | None
    variables: Mapping[str, str]
    progress: Progress
    notes: list[str] = field(default_factory=list)
    secrets: Collection[str] = ()

    def of_profile(self, profile: Profile, basis: str = "predicted") -> Check:
        placed = Places(profile, self.settings).placed
        judged = judging.judge([profile], self.settings, self.runtime, self.file, placed)
        found = combined([judged, *self._review(profile)])
        if not (self.runtime.trial_rules or self.runtime.runs_everything):
            self.notes.append(f"enclavelab has no rules for what {self.runtime.place} refuses.")
        return self.document(profile, profile.run.command, found, basis=basis)

    def of_job(
        self,
        job: Job,
        profile: Profile,
        seconds: float,
        printed: bytes,
        confirm: bool,
        search: bool,
    ) -> Check:
        runtime, file, known = self.runtime, self.file, self.runtime.known([profile])
        if not runtime.trial_rules or (
            file and runtime.file_errors(file, profile.run.cwd, profile.root)
        ):
            return self.of_profile(profile, "native" if runtime.runs_everything else "predicted")
        configured = runtime.as_configured(job, [profile], self.settings, file)
        self.notes += configured.notes
        for each in known:
            self.notes += (case.why for case in each.caution) if file else each.notes()
        attempts = Attempts(job, runtime.trial_rules, configured, seconds, self.progress, printed)
        self.notes += [_ON_REAL_FILES] if in_place() else []
        self.progress(f"Trying {job.name} as {runtime.title} would run it")
        tried = attempts.trial()
        certain = [*judging.obstacles(known)]
        name, real, refused = None, None, list[Judgement]()
        if confirm and not in_place() and not self._only_the_trial_shows(attempts, tried, profile):
            name, real, refused = self._confirmation(attempts, profile)
        disagreed = real is not None and bool(real.failure) != bool(tried.failure)
        blamed: Sequence[str] = ()
        if real and real.failure and disagreed:
            outcome = [trial.unexplained(f"under {name}", "needs-changes")]
        elif tried.failure and not disagreed:
            remedies = certain or list(judging.missing_fixes(known, file))
            failure, blamed = trial.explained(
                runtime, attempts, tried, remedies, search, bool(real), bool(file)
            )
            outcome = [failure]
        else:
            outcome = list(trial.risks(runtime, known, attempts, tried, real))
            outcome += (Judgement("runs", e.findings) for e in judging.missing_fixes(known, file))
        certain += [] if file else judging.oversized([profile], self.settings, runtime)
        if unsuited := runtime.unsuited([profile]):  # The runs have shown whether it works.
            certain.append(Judgement("runs", [unsuited]))
        certain += judging.silent_failures(
            [profile], runtime, known, configured.files, tried.refusals
        )
        reviewed = self._review(
            profile,
            tried=True,
            passed_on=name if real and not real.failure else None,
            succeeded=not (real or tried).failure,
        )
        found = combined([*certain, *refused, *outcome, *reviewed])
        found = judging.with_other_runtimes(found, [profile], self.settings, runtime)
        placed = partial(Places(profile, self.settings).placed, runtime, refusals=attempts.refusals)
        found = Judgement(found.verdict, list(map(placed, found.findings)))
        named = {finding.id for finding in found.findings if finding.breaks}
        last = real or tried
        differs = any(finding.id == "output-differs" for finding in found.findings)
        return self.document(
            profile,
            profile.run.command,
            found,
            basis="no-enclave" if real else "emulated",
            tolerated=[
                Tolerated(
                    id=each.id,
                    calls=each.count,
                    example=redact_text(each.example, self.secrets),
                    harmless=is_harmless(runtime, each),
                )
                for each in trial.survived(runtime, tried, blamed, named)
            ],
            succeeded=not last.failure,
            confirmed_by=name,
            disagreed=disagreed,
            cause=redact_text(last.failure, self.secrets),
            output=last.output if last.failure or last.complains or differs else "",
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
            findings=[self._masked(finding) for finding in found.findings],
            notes=self.notes,
            **judging.verdict_fields(found.verdict, self.runtime, source, self.file) | fields,
        )

    def _masked(self, finding: Finding) -> Finding:
        evidence = [
            seen(e.kind, redact_text(e.name, self.secrets), redact_text(e.detail, self.secrets))
            for e in finding.evidence
        ]
        return finding.model_copy(update={"evidence": evidence})

    def _only_the_trial_shows(self, attempts: Attempts, tried: Attempt, profile: Profile) -> bool:
        """Whether it failed because a file of its image is there, but may not be opened.

        The real run has only the listed files, and many a program does without one that is absent.
        """
        is_open = self.file and profile.root.is_image and tried.failure
        unlisted = is_open and any(each.id == _UNLISTED for each in tried.refusals)
        return bool(unlisted) and not attempts.trial([_UNLISTED]).failure

    def _confirmation(
        self, attempts: Attempts, profile: Profile
    ) -> tuple[str | None, Attempt | None, list[Judgement]]:
        """The backend and its run, or else what follows if its tools refuse the manifest."""
        if not ((name := self.runtime.confirms_on) and shutil.which(name)):
            return None, None, []
        if why := self.file and self.runtime.unconfirmable(self.file, profile):
            self.notes.append(f"It was not run with {name}. {why}")
            return None, None, []
        self.progress(f"Confirming with {name}")
        manifest = self.file and self.file.path
        try:
            backend = open_backend(
                name,
                self.settings,
                launch=ON_A_COPY,
                manifest=manifest,
                defines=self.variables,
                job_data=True,
            )
            return name, attempts.real(backend), []
        except BadInput as error:
            if _REFUSED in error.cause:
                finding = Finding(
                    id=VerdictId.MANIFEST_REFUSED,
                    severity="error",
                    message=error.cause,
                    fix=error.fix,
                )
                return None, None, [Judgement("needs-changes", [finding])]
            why = error.cause
        except JobFailed:
            why = "The job failed in the native run that comes before that."
        self.notes.append(f"It was not run with {name}. {why}")
        return None, None, []

    def _review(
        self,
        profile: Profile,
        tried: bool = False,
        passed_on: str | None = None,
        succeeded: bool = False,
    ) -> Iterator[Judgement]:
        """The errors in the user's file, such as a size that only an enclave would enforce."""
        if not (file := self.file):
            return
        subject = Subject(file, [profile], self.settings)
        ignored = self.runtime.backends()[passed_on].keys_ignored if passed_on else ("",)
        for each in (
            *self.runtime.file_errors(file, subject.cwd, subject.root),
            *self.runtime.review(subject),
        ):
            is_settled = tried and each.id in self.runtime.settled_by_trial
            if succeeded and each.id in _DONE_WITHOUT:
                yield trial.done_without(each, _DONE_WITHOUT[each.id])
            elif each.breaks and each.key.startswith(ignored) and not is_settled:
                yield Judgement("needs-changes", [each])
