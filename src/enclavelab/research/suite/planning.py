"""What a command will run, checked before anything starts."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import psutil

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.units import format_size
from enclavelab.jobs import Launch
from enclavelab.measure.backends.registry import backend_class, backend_names, open_backend
from enclavelab.measure.variants import check_backends
from enclavelab.platforms import SettingOptions, Settings
from enclavelab.platforms.files import Platform, load_platform
from enclavelab.research.suite.originals import as_program
from enclavelab.research.suite.steps import BenchStep, open_for, plan_steps, runs_form
from enclavelab.research.suite.workload import (
    ALL_SIZES,
    QUICK_EPC_BYTES,
    QUICK_SIZES,
    SIZES,
    CaseRequest,
    Form,
    Program,
    Unavailable,
    Workload,
    installed,
)
from enclavelab.results.measurement import Skipped
from enclavelab.runtimes.processors import usable

DEFAULT_PLATFORM = "coffee-lake"
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class BenchChoice:
    """A workload, and the sizes and forms to run it in."""

    workload: Workload
    sizes: Sequence[str]
    forms: Sequence[Form]
    cores: int = 0
    """With fewer hardware threads than these, only its quick form is run."""


@dataclass(frozen=True)
class Stage:
    """One workload's steps. Their runs are interleaved, and then its files are removed."""

    workload: Workload
    scratch: Path
    steps: list[BenchStep]

    @property
    def native_seconds(self) -> float:
        """For one run of each step, if every backend were as fast as native."""
        return sum(step.case.expected_seconds for step in self.steps)


@dataclass(frozen=True)
class BenchPlan:
    choices: Sequence[BenchChoice]
    options: SettingOptions
    launch: Launch
    ssbd: bool
    on: Sequence[str]
    runs: int
    warmup: int
    seed: int
    quick: bool
    scratch: Path
    paper: str | None = None
    deferred: bool = False
    """Whether a cluster's nodes make the stages, each with its own programs and files."""
    program: Program | None = None
    """If one is forced."""
    stages: list[Stage] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @cached_property
    def settings(self) -> Settings:
        return self.options.resolve()

    @property
    def rounds(self) -> int:
        return self.warmup + self.runs

    @property
    def native_seconds(self) -> float:
        return self.rounds * sum(
            stage.native_seconds for stage in self.stages if not stage.workload.own
        )


def suite_options(given: SettingOptions | None, quick: bool) -> SettingOptions:
    """With the suite's own defaults: a platform whose EPC is small, and smaller still if quick."""
    options = given or SettingOptions()
    if not isinstance(options.platform, Platform):  # read once, not for each case
        options = replace(options, platform=load_platform(options.platform or DEFAULT_PLATFORM))
    settings = options.resolve()
    if quick and settings.technology.has_epc and "epc_bytes" not in settings.overridden:
        return replace(options, epc=QUICK_EPC_BYTES)
    return options


def add_stages(plan: BenchPlan) -> None:
    """For its choices. Raises BadInput if this machine cannot carry them out."""
    opener = partial(open_backend, launch=plan.launch, ssbd=plan.ssbd)
    check_backends(plan.on)
    forms = list(dict.fromkeys(form for choice in plan.choices for form in choice.forms))
    for name in plan.on:
        backend_class(name)
        open_for(opener, name, plan.options, _first_form(name, forms))
    for number, choice in enumerate(plan.choices):
        for size in choice.sizes:
            if size not in ALL_SIZES:
                raise BadInput(f"There is no size '{size}'.", suggest(size, ALL_SIZES))
        stage = Stage(choice.workload, plan.scratch / str(number), [])
        try:
            ported = any(form in choice.forms for form in choice.workload.forms if form != "whole")
            stage = replace(stage, workload=as_program(choice.workload, plan.program, ported))
            for request in _requests(plan, replace(choice, workload=stage.workload), stage.scratch):
                for step in plan_steps(stage.workload, request, plan.options, plan.on, opener):
                    if isinstance(step, BenchStep):
                        stage.steps.append(step)
                    else:
                        plan.skipped.append(step)
        except Unavailable as lack:
            plan.skipped.append(Skipped(workload=choice.workload.name, reason=str(lack)))
        if stage.steps:
            _check_room(stage)
            plan.stages.append(stage)


def nothing_to_run(skipped: Sequence[Skipped]) -> BadInput:
    why = "".join(f" {each.workload}: {each.reason.rstrip('.')}." for each in skipped[:3])
    return BadInput(f"There is nothing to run.{why}", "See 'enclavelab bench --list'.")


def _first_form(backend: str, forms: Sequence[Form]) -> Form:
    for form in forms:
        if runs_form(backend, form):
            return form
    if "whole" in forms:
        raise BadInput(f"{backend} runs only ported workloads.", "Add --ported.")
    others = ", ".join(name for name in backend_names() if runs_form(name, "ported"))
    fix = f"Leave out --ported, or choose from {others}."
    raise BadInput(f"{backend} runs only whole programs.", fix)


def _requests(plan: BenchPlan, choice: BenchChoice, folder: Path) -> Iterator[CaseRequest]:
    workload = choice.workload
    if missing := [program for program in workload.programs if not installed(program)]:
        raise Unavailable(f"{', '.join(missing)} is not installed")
    forms = [form for form in choice.forms if form in workload.forms]
    if not forms:
        raise Unavailable(f"it has no {' or '.join(choice.forms)} form")
    if lacking := [form for form in forms if plan.program == "original" and form != "whole"]:
        reason = f"only our rewrite has a {' or '.join(lacking)} form"
        if lacking == forms:
            raise Unavailable(reason)
        plan.skipped.append(Skipped(workload=workload.name, reason=reason))
        forms = ["whole"]
    if not any(runs_form(name, form) for name in plan.on for form in forms):
        raise Unavailable(f"it has no form that {' or '.join(plan.on)} runs")
    wanted = choice.sizes or (QUICK_SIZES if plan.quick else SIZES)
    sizes = [size for size in dict.fromkeys(wanted) if size in workload.sizes]
    if not choice.sizes:
        sizes = sizes or list(workload.sizes[:1])
    values = plan.settings.values
    # A VM has no EPC, so its sizes are those that an enclave would be given by default.
    epc = values["epc_bytes"] or SettingOptions(DEFAULT_PLATFORM).resolve().values["epc_bytes"]
    cores = int(values["cores"]) if "cores" in plan.settings.overridden else len(usable(None))
    quick = plan.quick or len(usable(None)) < choice.cores
    for size in sizes if workload.sizes else [""]:
        for form in forms:
            scratch = folder / "-".join(filter(None, [size, form]))
            scratch.mkdir(parents=True)
            yield CaseRequest(size, int(epc), scratch, form, quick, cores, plan.seed)
    if quick and not plan.quick:
        raise Unavailable(
            f"its sweep needs {choice.cores} hardware threads, so most of it is only replayed"
        )
    if workload.sizes and (absent := [size for size in choice.sizes if size not in sizes]):
        raise Unavailable(f"it has no size {' or '.join(absent)}")


def _check_room(stage: Stage) -> None:
    memory, disk = _free_memory(), shutil.disk_usage(stage.scratch).free
    # The cases of one request share a folder, and a stage's folders are removed together.
    folders: dict[object, int] = {}
    for step in stage.steps:
        if (needed := step.case.footprint_bytes or 0) > memory:
            raise BadInput(
                f"{step.variant.name} needs {format_size(needed)} of memory, "
                f"and this machine has {format_size(memory)} free.",
                "Choose a smaller --size or --epc, or --quick.",
            )
        key = step.variant.labels["size"], step.variant.labels["form"]
        folders[key] = max(folders.get(key, 0), step.case.disk_bytes)
    if (needed := sum(folders.values())) > disk:
        raise BadInput(
            f"{stage.workload.name} needs {format_size(needed)} of disk, "
            f"and {stage.scratch.parents[1]} has {format_size(disk)} free.",
            "Set TMPDIR to a folder on a larger disk, or choose a smaller --size or --quick.",
        )


def _free_memory() -> int:
    limits = [Path(path).read_text().strip() for path in _MEMORY_LIMITS if os.access(path, os.R_OK)]
    free = int(psutil.virtual_memory().available)
    return min([free, *(int(limit) for limit in limits if limit.isdigit())])
