"""The runs that a plan has finished, on disk, so that the same command can go on from them."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO

from pydantic import TypeAdapter

from enclavelab import __version__
from enclavelab.core.cache import cache_folder, content_digest, make_cache_folder
from enclavelab.core.errors import BadInput
from enclavelab.core.files import cannot_write
from enclavelab.core.machine import Machine, this_machine
from enclavelab.core.programs import interposer_path, workloads_path
from enclavelab.jobs import Job, read_job
from enclavelab.research.suite.inputs import Inputs, State
from enclavelab.research.suite.planning import Deferred, Plan, Stage
from enclavelab.research.suite.registry import installed
from enclavelab.research.suite.variants import Step
from enclavelab.results.document import Part
from enclavelab.results.measurement import Entry, Failure, Sample, Skipped
from enclavelab.tuning.job.files import program_digests


class Finished(Part):
    """All that one node made of one workload. Half of it would be of no use on another node."""

    number: int
    entries: list[Entry]
    skipped: list[Skipped]
    machine: Machine


_RUN: TypeAdapter[Sample | Failure | Finished] = TypeAdapter(Sample | Failure | Finished)


class Journal:
    """A line of JSON for each run. A line that a crash cut short is dropped.

    All are dropped if a file that the jobs read has changed since.
    """

    def __init__(self, path: Path, file: BinaryIO, inputs: Inputs) -> None:
        self._path, self._file, self._inputs = path, file, inputs
        self.earlier: dict[int, Sample | Failure] = {}
        """What earlier commands finished, by its place in the order of the runs."""
        self.workloads: dict[int, Finished] = {}
        """The same for a cluster, by a workload's place in the plan."""
        file.seek(0)
        whole, state = 0, State()
        for line in file.read().split(b"\n")[:-1]:
            try:
                run = _RUN.validate_python(fields := json.loads(line))
                state = State.model_validate(fields.get("inputs", {}))
            except ValueError:
                break
            if isinstance(run, Finished):
                self.workloads[run.number] = run
            else:
                self.earlier[run.order] = run
            whole += len(line) + 1
        if not inputs.go_on_from(state):
            self.earlier, self.workloads, whole = {}, {}, 0
        file.truncate(whole)

    def add(self, run: Sample | Failure | Finished) -> None:
        fields = run.model_dump() | {"inputs": self._inputs.after_a_run().model_dump()}
        try:
            self._file.write(json.dumps(fields).encode() + b"\n")
            os.fsync(self._file.fileno())
        except OSError as error:
            raise cannot_write(self._path, error) from error

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)


@contextmanager
def open_journal(plan: Plan, fresh: bool = False) -> Iterator[Journal]:
    """The plan's own journal. Two commands that run the same plan at once have one each."""
    folder, key = cache_folder() / "bench", _fingerprint(plan)
    for number in count():
        path = folder / f"{key}-{number}.jsonl"
        try:
            make_cache_folder(folder)
            path.touch(0o600)
            file = path.open("a+b", buffering=0)
        except OSError as error:
            raise BadInput(
                f"Cannot keep a journal in {folder}: {error.strerror}.",
                "Set XDG_CACHE_HOME to a folder that you can write to.",
            ) from error
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if not os.fstat(file.fileno()).st_nlink:
                continue  # its owner finished, and removed it, just now
            if fresh:
                file.truncate(0)
            yield Journal(path, file, Inputs(plan))
            return


def _fingerprint(plan: Plan) -> str:
    """Of everything that decides a sample, but not of the scratch folder or a server's port."""
    parts = [
        __version__,
        [content_digest(path) for path in sorted(_programs(plan))],
        this_machine().model_dump(exclude={"mhz"}),
        [plan.runs, plan.warmup, plan.seed, plan.quick],
        [_describe(stage, step) for stage in plan.stages for step in stage.steps],
    ]
    if plan.deferred:
        parts.append(_describe_deferred(plan, plan.deferred))
    text = json.dumps(parts, default=str).replace(json.dumps(str(plan.scratch))[1:-1], "")
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _describe_deferred(plan: Plan, deferred: Deferred) -> list[object]:
    parts: list[object] = [plan.settings.model_dump(), plan.on, plan.paper, deferred.ssbd]
    parts += [deferred.launch.target_cpus, deferred.launch.load_cpus]
    for choice in deferred.choices:
        workload = choice.workload
        parts += [workload.name, choice.sizes, choice.forms]
        if workload.own:
            parts += [os.path.abspath(workload.name), content_digest(workload.name)]
            parts.append(_inputs(read_job(workload.name)))
    return parts


def _inputs(job: Job) -> list[object]:
    """Runs from before one of these changed must not be mixed with runs from after."""
    return [program_digests(job), [job.template_text(name) for name in job.templates]]


def _programs(plan: Plan) -> set[str]:
    names = {name for stage in plan.stages for name in stage.workload.programs}
    found = filter(None, map(installed, names))
    return {str(workloads_path()), str(interposer_path()), *found}


def _describe(stage: Stage, step: Step) -> list[object]:
    job, backend = step.variant.job, step.variant.backend
    parts: list[object] = [step.variant.name, step.variant.labels, backend.settings.model_dump()]
    parts += [backend.launch.target_cpus, backend.launch.load_cpus, backend.launch.ssbd]
    if stage.workload.own:
        parts += [job.cwd(), content_digest(job.executable()), _inputs(job)]
    if stage.workload.own or job.target.port is None:
        parts.append(job.model_dump())
    return parts
