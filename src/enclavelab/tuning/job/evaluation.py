"""Running a job with one configuration of its parameters.

On a real runtime the start is recorded once, and that recording gives every trial's manifest. A
trial is recorded for itself only if it has another build, if a changed parameter names a file, or
if it fails under that manifest.
"""

import hashlib
import json
import math
import os
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from enclavelab.core.cache import cache_folder, make_cache_folder
from enclavelab.core.errors import BadInput, EnclavelabError, JobFailed
from enclavelab.core.files import read_text, write_text
from enclavelab.jobs import Job, Launch
from enclavelab.jobs.fields import Value
from enclavelab.jobs.inputs import with_repeatable_input
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.server import require_load
from enclavelab.jobs.settings import job_keys, job_settings, refuse_overridden
from enclavelab.measure.backends.registry import backend_class, open_backend
from enclavelab.measure.entries import series, weakest_basis
from enclavelab.measure.sampling import take_sample
from enclavelab.measure.statistics import summarize
from enclavelab.measure.variants import check_configurable
from enclavelab.platforms import SettingOptions, Settings
from enclavelab.results.measurement import Sample
from enclavelab.runtimes.launching.base import RealRuntime
from enclavelab.runtimes.launching.rehearsal import can_stand_for
from enclavelab.tuning.cluster.interface import Site
from enclavelab.tuning.job.files import program_digests, recorded_reads
from enclavelab.tuning.job.plan import TuningPlan, figure
from enclavelab.tuning.job.searchable import risks_of, searchable
from enclavelab.tuning.search.space import Config
from enclavelab.tuning.search.trials import Evaluation
from enclavelab.tuning.storage.secrets import job_secrets

# Unless the job has a timeout, a run is hung at this many times the time of the start.
_PATIENCE = 10
_LEAST_TIMEOUT_SECONDS = 10
_START_TIMEOUT_SECONDS = 3600


@dataclass(frozen=True)
class Configured:
    """What one configuration means."""

    job: Job
    settings: Settings
    keys: Mapping[str, Value]

    @property
    def risks(self) -> list[str]:
        """What is insecure about it."""
        return risks_of(self.job, self.settings, self.keys)


class JobEvaluation:
    """An `Evaluate`. Making one raises BadInput for a parameter that could have no effect.

    `job` has the plan's ready spaces, less what `on` ignores and what is insecure: give it to
    `job_space`. `notes` names what was left out, to be shown before the search. An option of
    `settings` that the user did not give must be None, since one that is given overrides the job.
    """

    def __init__(
        self,
        job: Job,
        plan: TuningPlan,
        on: str = "emulator",
        settings: SettingOptions | None = None,
        *,
        launch: Launch | None = None,
        ssbd: bool = False,
        manifest: Path | str | None = None,
        configuration: Mapping[str, Value] | None = None,
        defines: Mapping[str, str] | None = None,
        on_cluster: bool = False,
    ) -> None:
        self.plan, self.on, self.settings = plan, on, settings or SettingOptions()
        self.launch, self.ssbd = launch or Launch(output="capture"), ssbd
        self.manifest = None if manifest is None else Path(manifest).absolute()
        self.configuration, self.defines = dict(configuration or {}), dict(defines or {})
        if manifest or configuration:
            check_configurable([on])
        if job.target.port is not None:
            require_load(job)
        job = job.with_spaces(plan.space)
        self.job, self.notes, self.left_out = searchable(
            job, on, self.settings, plan.allow_insecure
        )
        self.secrets = job_secrets(job, self.configuration, self.defines)
        self._read: tuple[str, ...] = ()
        varied = [name for name, parameter in self.job.parameters.items() if parameter.varies]
        refuse_overridden(self.job, varied, self.settings, self.configuration)
        self._stdin = with_repeatable_input(job).target.stdin
        if on_cluster and self._stdin and not job.target.stdin:
            if os.path.isfile(self._stdin) and os.path.getsize(self._stdin):
                raise BadInput(
                    "A node cannot read this command's standard input.",
                    "Name a file that the nodes have as 'stdin' under [target].",
                )
            self._stdin = os.devnull
        self._contents = program_digests(self.runnable(self.job, None))
        self._identity = hashlib.sha256(json.dumps(self.fingerprint()).encode()).hexdigest()[:32]

    def configured(self, config: Mapping[str, Value]) -> Configured:
        """Raises BadInput if its settings conflict."""
        job = self.job.with_parameters(config)
        return Configured(job, job_settings(job, self.settings), job_keys(job, self.configuration))

    def fingerprint(self) -> dict[str, Any]:
        """Everything that would make earlier trials incomparable, as JSON."""
        job, objective = self.job, self.plan.objective
        waits = {"timeout", "ready_timeout", "stop_timeout"}
        parts = {
            # An image goes by its digest, wherever it lies.
            name: program and program.model_dump(exclude={*waits, "image"}, exclude_defaults=True)
            for name, program in (("target", job.target), ("load", job.load), ("build", job.build))
        }
        settings = self.configured({}).settings.model_dump(exclude={"ends", "overridden"})
        if not backend_class(self.on).uses_settings:  # so a release with other costs resumes it
            settings["values"] = {name: settings["values"][name] for name in ("cores", "smt")}
        parts_and_more = parts | {
            "parameters": {
                n: p.model_dump(exclude_defaults=True) for n, p in job.parameters.items()
            },
            "templates": {name: job.template_text(name) for name in job.templates},
            "the content of": self._contents,
            "constraints": self.plan.constraints,
            "objective": f"{'maximize' if objective.maximize else 'minimize'} {objective.metric}",
            "limits": objective.limits,
            "runs": self.plan.runs,
            "backend": self.on,
            "settings": settings,
            "keys": self.configuration,
            "manifest": self.manifest and read_text(self.manifest, "manifest"),
            "defines": self.defines,
            "ssbd": self.ssbd,
            "pin": [
                sorted(cpus or ()) for cpus in (self.launch.target_cpus, self.launch.load_cpus)
            ],
        }
        return dict(json.loads(json.dumps(parts_and_more, default=str)))

    def __call__(self, config: Config, site: Site | None = None) -> Evaluation:
        objective, bounds, self._read = self.plan.objective, self.plan.bounds, ()
        try:
            samples = self.samples(config, site or Site(), self.plan.runs)
            metrics = {
                name: summarize(values).trimmed_mean for name, values in series(samples).items()
            }
            named = [objective.metric, *(limit.metric for limit in bounds)]
            metrics |= {name: figure(name, metrics) for name in named}
            if not math.isfinite(value := metrics[objective.metric]):
                raise JobFailed(f"The run gave {value} as {objective.metric}.", "Check the load.")
        except EnclavelabError as error:
            return Evaluation(error=str(error), log=error.output)
        except Exception as error:
            cause = f"The trial raised {type(error).__name__}: {error}"
            return Evaluation(error=cause, log=traceback.format_exc())
        return Evaluation(
            value=value,
            metrics=metrics,
            broken_limits=tuple(each.text for each in bounds if not each.holds(metrics)),
            basis=weakest_basis(sample.basis for sample in samples if sample.basis),
            read=self._read,
        )

    def samples(self, config: Config, site: Site, runs: int) -> list[Sample]:
        """Raises JobFailed or BadInput if any run fails."""
        configured = self.configured(config)
        is_start = all(self.job.parameters[name].value == config[name] for name in config)
        timeout = None if is_start else self._timeout(site)
        shares = backend_class(self.on).uses_configuration and not (is_start or self.manifest)
        if shares and can_stand_for(self.job, configured.job):
            # It may need files or threads that the start did not, and then gets its own recording.
            with suppress(JobFailed):
                return self._run(configured, site, runs, timeout, self.job)[0]
        samples, seconds = self._run(configured, site, runs, timeout, None)
        if is_start:
            with suppress(OSError, BadInput):
                make_cache_folder(self._start_time_file().parent)
                write_text(self._start_time_file(), str(seconds))
        return samples

    def _run(
        self, configured: Configured, site: Site, runs: int, timeout: float | None, like: Job | None
    ) -> tuple[list[Sample], float]:
        """The samples, and the time that each took in all."""
        job, launch = site.adapt(self.runnable(configured.job, timeout), self.launch)
        job.executable()
        backend = open_backend(
            self.on,
            configured.settings,
            launch=launch,
            ssbd=self.ssbd,
            manifest=self.manifest,
            configuration=configured.keys,
            defines=self.defines,
            rehearsal=like and site.adapt(self.runnable(like, None), self.launch)[0],
        )
        job.build_folder()
        backend.build(job, no_progress)
        if isinstance(backend, RealRuntime) and not (self.manifest or like):
            self._read = recorded_reads(backend.profile(job, no_progress))  # it is cached by now
        began = time.monotonic()
        samples = [take_sample(job, backend, order) for order in range(runs)]
        return samples, (time.monotonic() - began) / runs

    def runnable(self, job: Job, timeout: float | None) -> Job:
        target, load = job.target.model_copy(update={"stdin": self._stdin}), job.load
        if load and timeout:
            load = load.model_copy(update={"timeout": min(timeout, load.timeout)})
        elif not (load or target.timeout):
            target = target.model_copy(update={"timeout": timeout or _START_TIMEOUT_SECONDS})
        return job.model_copy(update={"target": target, "load": load})

    def _timeout(self, site: Site) -> float | None:
        """None if the job has its own. A machine that has not run the start runs it now."""
        load = self.job.load
        if "timeout" in load.model_fields_set if load else self.job.target.timeout:
            return None
        if not self._start_time_file().exists():
            with suppress(EnclavelabError):
                self.samples({}, site, 1)
        try:
            seconds = float(self._start_time_file().read_text())
        except (OSError, ValueError):
            return None
        return math.ceil(max(_PATIENCE * seconds, _LEAST_TIMEOUT_SECONDS))

    def _start_time_file(self) -> Path:
        return cache_folder() / "start-times" / self._identity
