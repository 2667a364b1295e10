"""The runs that a plan has finished, on disk, so that the same command can go on from them.

Every finished run is kept, even a failed one, so a resumed command does not retry it. Other
workloads, settings, counts, job files or executables make another plan with a journal of its own,
so runs of an original and of a rewrite are never mixed. A command that has finished is measured
afresh the next time.
"""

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
from enclavelab.research.suite.planning import BenchPlan, Stage
from enclavelab.research.suite.steps import BenchStep
from enclavelab.research.suite.workload import installed
from enclavelab.results.document import Part
from enclavelab.results.measurement import Entry, Failure, Sample, Skipped
from enclavelab.tuning.job.files import NamedFiles, Stamp, program_digests


class InputState(Part):
    written: tuple[str, ...] = ()
    """What changed during the runs, and so is no input."""
    digest: str = ""
    """Of the sizes and times of the other files."""


class InputWatch:
    """Whether the files that a user's own jobs read are still as the journal's runs found them."""

    def __init__(self, plan: BenchPlan) -> None:
        workloads = [stage.workload for stage in plan.stages]
        workloads += [each.workload for each in plan.choices] if plan.deferred else []
        names = {workload.name for workload in workloads if workload.own}
        self._reads = [NamedFiles(read_job(name)) for name in sorted(names)]
        self._stamps = self._scan()
        self._written: set[str] = set()

    def go_on_from(self, state: InputState) -> bool:
        """Whether they are as they were in that state."""
        same = self._digest(set(state.written)) == state.digest
        self._written = set(state.written if same else ())
        return same

    def after_a_run(self) -> InputState:
        before, self._stamps = self._stamps, self._scan()
        self._written |= {name for name, _ in before.items() ^ self._stamps.items()}
        return InputState(written=tuple(sorted(self._written)), digest=self._digest(self._written))

    def _scan(self) -> dict[str, Stamp]:
        return {
            f"{reads.home}/{name}": stamp
            for reads in self._reads
            for name, stamp in reads.scan().items()
        }

    def _digest(self, written: set[str]) -> str:
        kept = sorted(item for item in self._stamps.items() if item[0] not in written)
        return hashlib.sha256(json.dumps(kept).encode()).hexdigest() if kept else ""


class NodeResult(Part):
    """All that one node made of one workload. Half of it would be of no use on another node."""

    number: int
    entries: list[Entry]
    skipped: list[Skipped]
    machine: Machine


_RUN: TypeAdapter[Sample | Failure | NodeResult] = TypeAdapter(Sample | Failure | NodeResult)


class BenchJournal:
    """A line of JSON for each run. A line that a crash cut short is dropped.

    All are dropped if a file that the jobs read has changed since.
    """

    def __init__(self, path: Path, file: BinaryIO, inputs: InputWatch) -> None:
        self._path, self._file, self._inputs = path, file, inputs
        self.earlier: dict[int, Sample | Failure] = {}
        """What earlier commands finished, by its place in the order of the runs."""
        self.workloads: dict[int, NodeResult] = {}
        """The same for a cluster, by a workload's place in the plan."""
        file.seek(0)
        whole, state = 0, InputState()
        for line in file.read().split(b"\n")[:-1]:
            try:
                run = _RUN.validate_python(fields := json.loads(line))
                state = InputState.model_validate(fields.get("inputs", {}))
            except ValueError:
                break
            if isinstance(run, NodeResult):
                self.workloads[run.number] = run
            else:
                self.earlier[run.order] = run
            whole += len(line) + 1
        if not inputs.go_on_from(state):
            self.earlier, self.workloads, whole = {}, {}, 0
        file.truncate(whole)

    def add(self, run: Sample | Failure | NodeResult) -> None:
        fields = run.model_dump() | {"inputs": self._inputs.after_a_run().model_dump()}
        try:
            self._file.write(json.dumps(fields).encode() + b"\n")
            os.fsync(self._file.fileno())
        except OSError as error:
            raise cannot_write(self._path, error) from error

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)


@contextmanager
def open_journal(plan: BenchPlan, fresh: bool = False) -> Iterator[BenchJournal]:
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
            yield BenchJournal(path, file, InputWatch(plan))
            return


def _fingerprint(plan: BenchPlan) -> str:
    """Of everything that decides a sample, but not of the scratch folder or a server's port."""
    parts = [
        __version__,
        [content_digest(path) for path in sorted(_programs(plan))],
        this_machine().model_dump(exclude={"mhz"}),
        [plan.runs, plan.warmup, plan.seed, plan.quick],
        [_describe(stage, step) for stage in plan.stages for step in stage.steps],
    ]
    if plan.deferred:
        parts.append(_describe_deferred(plan))
    text = json.dumps(parts, default=str).replace(json.dumps(str(plan.scratch))[1:-1], "")
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _describe_deferred(plan: BenchPlan) -> list[object]:
    parts: list[object] = [plan.settings.model_dump(), plan.on, plan.paper, plan.ssbd]
    parts.append(plan.program)
    parts += [plan.launch.target_cpus, plan.launch.load_cpus]
    for choice in plan.choices:
        workload = choice.workload
        parts += [workload.name, choice.sizes, choice.forms]
        if workload.own:
            parts += [os.path.abspath(workload.name), content_digest(workload.name)]
            parts.append(_inputs(read_job(workload.name)))
    return parts


def _inputs(job: Job) -> list[object]:
    """Runs from before one of these changed must not be mixed with runs from after."""
    return [program_digests(job), [job.template_text(name) for name in job.templates]]


def _programs(plan: BenchPlan) -> set[str]:
    names = {name for stage in plan.stages for name in stage.workload.programs}
    found = filter(None, map(installed, names))
    return {str(workloads_path()), str(interposer_path()), *found}


def _describe(stage: Stage, step: BenchStep) -> list[object]:
    job, backend = step.variant.job, step.variant.backend
    parts: list[object] = [step.variant.name, step.variant.labels, backend.settings.model_dump()]
    parts += [backend.launch.target_cpus, backend.launch.load_cpus, backend.launch.ssbd]
    if stage.workload.own:
        program = image.digest if (image := job.image()) else content_digest(job.executable())
        parts += [job.cwd(), program, _inputs(job)]
    if stage.workload.own or job.target.port is None:
        parts.append(job.model_dump())
    return parts
