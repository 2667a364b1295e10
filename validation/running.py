"""Predicting and emulating one reproduction."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from enclavelab.core.errors import EnclavelabError
from enclavelab.jobs import Job, Launch
from enclavelab.measure import measure
from enclavelab.predict import predict
from enclavelab.profiles import open_profile
from enclavelab.profiles.recording import record
from validation.cases import Case, fitted_cases
from validation.comparison import Row, Times, published_slowdown, slowdown
from validation.reproduction import BUILD, Reproduction

_SSBD_RUNS = 4


class Runner:
    """With `fresh`, recordings from earlier runs are made again."""

    def __init__(self, *, fresh: bool, emulate: bool) -> None:
        self._fresh, self._emulate = fresh, emulate
        self._recorded: set[Path] = set()
        self._fitted = fitted_cases()

    def run(self, case: Case, reproduction: Reproduction) -> Row:
        operations = reproduction.operations
        predicted = _net(self._predicted, reproduction)
        if reproduction.at_published_speed and operations and case.native_seconds:
            speed = predicted[0].native / operations / case.native_seconds
            options = replace(reproduction.options, cpu_speed=speed)
            predicted = _net(self._predicted, replace(reproduction, options=options))
        estimate, low, high = (slowdown(case, times, operations) for times in predicted)
        # Taking a set-up off can swap ends that are close.
        low, high = min(low, estimate, high), max(low, estimate, high)
        emulated = None
        if self._emulate and reproduction.emulate:
            emulated = slowdown(case, _net(_emulated, reproduction)[0], operations)
        return Row(
            case=case.id,
            published=published_slowdown(case, predicted[0], operations),
            predicted=estimate,
            low=low,
            high=high,
            emulated=emulated,
            fitted=case.id in self._fitted,
            in_view=reproduction.in_view,
            client_limited=reproduction.client_limited,
        )

    def _predicted(self, job: Job, reproduction: Reproduction) -> list[Times]:
        """The estimate, and the low and high ends, on the target's cores."""
        path = self._recording(job, reproduction)
        prediction = predict(path, reproduction.options.resolve(), ssbd=reproduction.ssbd)
        replayed, ratios = prediction.replayed.native_seconds, prediction.slowdown
        # A published native run goes no faster than its load, whatever the server's own peak.
        run = open_profile(path).run
        native = max(replayed, (run.load_cpu_seconds or 0) / (run.load_threads or 1))
        return [
            Times(native, replayed * (ratio - 1))
            for ratio in (ratios.estimate, ratios.low, ratios.high)
        ]

    def _recording(self, job: Job, reproduction: Reproduction) -> Path:
        runs = _SSBD_RUNS if reproduction.ssbd else 1
        digest = hashlib.sha256(f"{job.model_dump_json()} {runs}".encode())
        digest.update(job.executable().read_bytes())
        path = BUILD / f"{job.name}-{digest.hexdigest()[:12]}.profile"
        if not path.exists() or (self._fresh and path not in self._recorded):
            record(job, path, ssbd=reproduction.ssbd, launch=Launch(output="capture"), runs=runs)
            self._recorded.add(path)
        (link := BUILD / f"{reproduction.case}.profile").unlink(missing_ok=True)
        link.symlink_to(path.name)
        return path


def _emulated(job: Job, reproduction: Reproduction) -> list[Times]:
    measurement = measure(job, reproduction.options, runs=1, warmup=0, ssbd=reproduction.ssbd)
    if measurement.interrupted:
        raise KeyboardInterrupt
    measurement.raise_if_failed()
    native, emulated = (entry.samples[0].seconds for entry in measurement.results)
    return [Times(native, emulated - native)]


def _net(
    times: Callable[[Job, Reproduction], list[Times]], reproduction: Reproduction
) -> list[Times]:
    """The job's times, less those of its set-up."""
    if reproduction.setup is None:
        return times(reproduction.job(), reproduction)
    setup = times(reproduction.setup(), reproduction)
    whole = times(reproduction.job(), reproduction)
    if whole[0].native <= setup[0].native:
        raise EnclavelabError(
            "Its set-up alone took longer than all of it.", "Use --fresh, on a quiet machine."
        )
    return [all_of_it - part for all_of_it, part in zip(whole, setup, strict=True)]
