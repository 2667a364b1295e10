"""Repeated runs, interleaved so that a machine's changing state favours no variant."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.interrupts import uninterrupted
from enclavelab.core.machine import this_machine
from enclavelab.jobs import Job, Launch, Outcome, Progress
from enclavelab.jobs.fields import Value
from enclavelab.jobs.inputs import with_repeatable_input
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.server import check_server, require_load
from enclavelab.measure.backends.registry import open_backend
from enclavelab.measure.entries import VariantRuns, make_entries
from enclavelab.measure.sampling import take_sample
from enclavelab.measure.variants import Sweep, Variant, check_configurable, plan_variants
from enclavelab.platforms import SettingOptions
from enclavelab.results.measurement import Failure, Measurement, Sample

DEFAULT_BACKENDS = ("native", "emulator")
DEFAULT_RUNS = 5
DEFAULT_WARMUP = 1

# A variant that has failed this often, and never worked, is not run again.
_HOPELESS_FAILURES = 3


def measure(
    job: Job,
    settings: SettingOptions | None = None,
    *,
    on: Sequence[str] = DEFAULT_BACKENDS,
    runs: int = DEFAULT_RUNS,
    warmup: int = DEFAULT_WARMUP,
    sweep: Sweep | None = None,
    seed: int = 0,
    launch: Launch | None = None,
    manifest: Path | str | None = None,
    configuration: Mapping[str, Value] | None = None,
    progress: Progress = no_progress,
    **options: Any,
) -> Measurement:
    """Run `job` on each backend, at each point of `sweep`, and compare with the first backend.

    Raises BadInput for what cannot be run. A run that fails, and Ctrl-C, raise nothing: see the
    result's `raise_if_failed` and `interrupted`. `launch` pins the target and the load.
    A real runtime uses `manifest` as its configuration file, and sets the keys in `configuration`.
    The other `options` are those of `open_backend`.
    """
    launch = launch or Launch(output="capture")
    if manifest or configuration:
        check_configurable(on)
    opener = partial(open_backend, launch=launch, manifest=manifest, **options)
    job = with_repeatable_input(job)
    variants = plan_variants(
        job, settings or SettingOptions(), on, sweep or {}, opener, configuration
    )
    return measure_variants(variants, runs=runs, warmup=warmup, seed=seed, progress=progress)


def measure_variants(
    variants: Sequence[Variant],
    *,
    runs: int = DEFAULT_RUNS,
    warmup: int = DEFAULT_WARMUP,
    seed: int = 0,
    progress: Progress = no_progress,
    on_run: Callable[[Variant, Sample | Failure], None] = lambda *_: None,
    first_order: int = 0,
    finished: Mapping[int, Sample | Failure] | None = None,
    keep_going: bool = False,
) -> Measurement:
    """Like `measure`, for any jobs under any backends. `on_run` is told of each run as it ends.

    Runs are numbered from `first_order`, and those in `finished` are taken as they are. With
    `keep_going`, a variant that cannot be built or started fails alone and raises nothing.
    """
    check_counts(runs, warmup, seed)
    if not variants:
        raise BadInput("There is nothing to measure.", "Give at least one variant.")
    built: set[int] = set()
    if not keep_going:
        for variant in variants:
            _check(variant.job)
        for index, variant in enumerate(variants):
            _build(variant, progress)
            built.add(index)
        _share_environment(variants)
    taken = [VariantRuns(variant) for variant in variants]
    total, interrupted = (warmup + runs) * len(variants), False
    given_up: set[int] = set()
    try:
        for turn, index in enumerate(schedule(len(variants), warmup + runs, seed)):
            variant, warming = variants[index], turn < warmup * len(variants)
            order = first_order + turn
            result = earlier = (finished or {}).get(order)
            if result is None:
                if index in given_up:
                    continue
                title = f"{'Warm-up' if warming else 'Run'} {turn + 1} of {total}, {variant.name}"
                try:
                    if index not in built:
                        _build(variant, progress)
                        built.add(index)
                    result = _run_once(variant, order, titled(progress, f"{title}:"), warming)
                except (JobFailed, BadInput) as error:
                    if isinstance(error, BadInput):
                        # One impossible point of a sweep must not cost the others their samples.
                        if not (variant.point or keep_going):
                            raise
                        given_up.add(index)
                    cause, fix, output = error.cause, error.fix, error.output
                    result = Failure(
                        order=order, warmup=warming, cause=cause, fix=fix, output=output
                    )
            if isinstance(result, Sample):
                (taken[index].warmup if warming else taken[index].samples).append(result)
            else:
                taken[index].failures.append(result)
                worked = taken[index].warmup or taken[index].samples
                if not worked and len(taken[index].failures) == _HOPELESS_FAILURES:
                    given_up.add(index)
            if earlier is None:
                on_run(variant, result)
    except KeyboardInterrupt:
        interrupted = True
    # Ctrl-C during the second that the statistics take would throw away every run.
    with uninterrupted(drop=True):
        entries = make_entries(taken, seed)
    enclaves = [variant for variant in variants if variant.backend.uses_settings]
    return Measurement(
        machine=this_machine(),
        settings=(enclaves or variants)[0].backend.settings,
        command=variants[0].job.command(),
        image=variants[0].job.image_use(),
        seed=seed,
        interrupted=interrupted,
        results=entries,
    )


def schedule(variants: int, rounds: int, seed: int) -> Iterator[int]:
    """Whose turn it is: every variant once in each round, in an order drawn for that round."""
    generator = random.Random(seed)
    for _ in range(rounds):
        yield from generator.sample(range(variants), variants)


def _run_once(variant: Variant, order: int, progress: Progress, warming: bool) -> Sample:
    if variant.prepare:
        variant.prepare()
    outcomes: list[Outcome] = []
    sample = take_sample(variant.job, variant.backend, order, progress, outcomes.append, warming)
    return variant.read(sample, outcomes[0]) if variant.read else sample


def check_counts(runs: int, warmup: int, seed: int) -> None:
    for name, value, least in (("runs", runs, 1), ("warmup", warmup, 0), ("seed", seed, 0)):
        if value < least:
            raise BadInput(f"--{name} cannot be {value}.", f"Give {least} or more.")


def _check(job: Job) -> None:
    job.executable()
    if job.target.port is not None:
        require_load(job)
        check_server(job)


def _build(variant: Variant, progress: Progress) -> None:
    # A real runtime is configured from a recording, which needs the same inputs.
    if variant.prepare and variant.backend.uses_configuration:
        variant.prepare()
    variant.backend.build(variant.job, progress)


def _share_environment(variants: Sequence[Variant]) -> None:
    """The user's own manifest is not to be changed, so the other backends take its environment."""
    fixed = [(each.job, each.backend.fixed_environment(each.job)) for each in variants]
    for variant in variants:
        backend, job = variant.backend, variant.job
        shared = next((env for other, env in fixed if env is not None and other == job), None)
        if shared is not None and not backend.uses_configuration:
            unset = [name for name in job.environment() if name not in shared]
            env = {**shared, **backend.launch.env}
            backend.launch = replace(backend.launch, env=env, unset=unset)


def titled(progress: Progress, title: str) -> Progress:
    """With `title` before each of its steps."""
    return lambda step, fraction=None: progress(step and f"{title} {step}")
