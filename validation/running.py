"""Predicting and emulating one reproduction."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from enclavelab.core.errors import EnclavelabError
from enclavelab.jobs import Job, Launch, run_job
from enclavelab.measure import measure
from enclavelab.platforms.resolve import read_overrides
from enclavelab.predict import predict
from enclavelab.profiles import open_profile
from enclavelab.profiles.recording import record
from enclavelab.profiles.replay import PricedServer
from enclavelab.profiles.replays import at_end, run_replays
from validation.cases import Case, fitted_cases, is_of_a_vm
from validation.comparison import Row, Times, published_slowdown, slowdown
from validation.reproduction import BUILD, Reproduction

_SSBD_RUNS = 4


class Recordings(NamedTuple):
    whole: Path
    setup: Path | None = None
    enclave_build: Path | None = None


class Recorder:
    """With `fresh`, recordings from earlier runs are made again."""

    def __init__(self, *, fresh: bool) -> None:
        self._fresh = fresh
        self._recorded: set[Path] = set()

    def recordings(self, reproduction: Reproduction) -> Recordings:
        # A VM's host is slow to supply memory that has not been used lately. Without a run before
        # it, the set-up would pay for that and the whole job would not.
        setup = reproduction.setup and self._recording(reproduction.setup(), reproduction, True)
        slow = reproduction.enclave_job
        other = slow and self._recording(slow(), reproduction, pairs=1)
        return Recordings(self._recording(reproduction.job(), reproduction), setup, other)

    def _recording(
        self, job: Job, reproduction: Reproduction, warm: bool = False, pairs: int = _SSBD_RUNS
    ) -> Path:
        runs = pairs if reproduction.ssbd else 1
        digest = hashlib.sha256(f"{job.model_dump_json()} {runs}".encode())
        digest.update(bytes(reproduction.takes - 1))
        # So that recording the cases of VMs afresh leaves those of SGX alone.
        digest.update(b"vm" if is_of_a_vm(reproduction.case) else b"")
        digest.update(job.executable().read_bytes())
        path = BUILD / f"{job.name}-{digest.hexdigest()[:12]}.profile"
        if not path.exists() or (self._fresh and path not in self._recorded):
            takes, launch = [], Launch(output="capture")
            if warm:
                run_job(job, launch)
            for take in range(reproduction.takes):
                each = path.with_suffix(f".{take}.profile")
                profile = record(job, each, ssbd=reproduction.ssbd, launch=launch, runs=runs)
                takes.append((sum(use.kernel_ns for use in profile.totals.by_syscall), each))
            min(takes)[1].replace(path)
            for _, each in takes:
                each.unlink(missing_ok=True)
            self._recorded.add(path)
        (link := BUILD / f"{reproduction.case}.profile").unlink(missing_ok=True)
        link.symlink_to(path.name)
        return path


def predicted_row(
    case: Case,
    reproduction: Reproduction,
    recordings: Recordings,
    constants: Mapping[str, float] | None = None,
) -> Row:
    """`constants` take the place of the platform's."""
    if constants:
        overrides = read_overrides(reproduction.options.overrides) | dict(constants)
        reproduction = replace(
            reproduction, options=replace(reproduction.options, overrides=overrides)
        )

    def predicted(reproduction: Reproduction) -> list[Times]:
        if reproduction.percentile:
            return _latencies(recordings.whole, reproduction)
        whole = _predicted(recordings.whole, reproduction)
        setup = _predicted(recordings.setup, reproduction) if recordings.setup else None
        if recordings.enclave_build:
            built = _predicted(recordings.enclave_build, reproduction)
            whole = [theirs.against(ours.native) for theirs, ours in zip(built, whole, strict=True)]
        return _net(whole, setup)

    operations, times = reproduction.operations, predicted(reproduction)
    if reproduction.at_published_speed and operations and case.native_seconds:
        speed = times[0].native / operations / case.native_seconds
        options = replace(reproduction.options, cpu_speed=speed)
        times = predicted(replace(reproduction, options=options))
    estimate, low, high = (slowdown(case, each, operations) for each in times)
    return Row(
        case=case.id,
        published=published_slowdown(case, times[0], operations),
        predicted=estimate,
        # Taking a set-up off can swap ends that are close.
        low=min(low, estimate, high),
        high=max(low, estimate, high),
        fitted=case.id in fitted_cases(),
        in_view=reproduction.in_view,
        client_limited=reproduction.client_limited,
    )


def mean_row(case: Case, reproduction: Reproduction, recorder: Recorder) -> Row:
    rows = [predicted_row(case, part, recorder.recordings(part)) for part in reproduction.mean_of]
    ends = zip(*((row.predicted, row.low, row.high) for row in rows), strict=True)
    predicted, low, high = map(geometric_mean, ends)
    return replace(rows[0], predicted=predicted, low=low, high=high, in_view=reproduction.in_view)


def emulated_slowdown(case: Case, reproduction: Reproduction) -> float:
    jobs = (job() for job in (reproduction.job, reproduction.setup) if job)
    (times,) = _net(*(_emulated(job, reproduction) for job in jobs))
    return slowdown(case, times, reproduction.operations)


def _predicted(path: Path, reproduction: Reproduction) -> list[Times]:
    """The estimate, and the low and high ends, on the target's cores."""
    prediction = predict(path, reproduction.options.resolve(), ssbd=reproduction.ssbd)
    replayed, ratios = prediction.replayed.native_seconds, prediction.slowdown
    # A published native run goes no faster than its load, whatever the server's own peak.
    run = open_profile(path).run
    native = max(replayed, (run.load_cpu_seconds or 0) / (run.load_threads or 1))
    return [
        Times(native, replayed * (ratio - 1))
        for ratio in (ratios.estimate, ratios.low, ratios.high)
    ]


def _latencies(path: Path, reproduction: Reproduction) -> list[Times]:
    """The ends are those of the constants, and are not widened."""
    profile, settings = open_profile(path), reproduction.options.resolve()
    if reproduction.rate:
        sides = (settings, at_end(settings, "low"), at_end(settings, "high"))
        servers = [PricedServer(profile, settings, native=True)]
        servers += [PricedServer(profile, side, native=False) for side in sides]
        latencies = [server.at_rate(reproduction.rate) for server in servers]
    else:
        ran = run_replays(profile, settings, lambda _: None)
        latencies = [replay.latency for replay in (ran.native, ran.estimate, ran.low, ran.high)]
    native, *enclaves = (float(getattr(each, reproduction.percentile)) for each in latencies)
    return [Times(native, enclave - native) for enclave in enclaves]


def _emulated(job: Job, reproduction: Reproduction) -> list[Times]:
    measurement = measure(job, reproduction.options, runs=1, warmup=0, ssbd=reproduction.ssbd)
    if measurement.interrupted:
        raise KeyboardInterrupt
    measurement.raise_if_failed()
    native, emulated = (entry.samples[0].seconds for entry in measurement.results)
    return [Times(native, emulated - native)]


def _net(whole: list[Times], setup: list[Times] | None = None) -> list[Times]:
    """The job's times, less those of its set-up."""
    if setup is None:
        return whole
    if whole[0].native <= setup[0].native:
        raise EnclavelabError(
            "Its set-up alone took longer than all of it.", "Use --fresh, on a quiet machine."
        )
    return [all_of_it - part for all_of_it, part in zip(whole, setup, strict=True)]
