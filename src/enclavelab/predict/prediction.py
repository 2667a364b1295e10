"""From a profile, or a job, to a prediction."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from enclavelab.core.errors import BadInput
from enclavelab.core.files import scratch_path
from enclavelab.jobs import Job, Launch
from enclavelab.jobs.launch import Output, Progress, no_progress
from enclavelab.jobs.settings import default_settings, job_keys
from enclavelab.platforms import Settings
from enclavelab.predict import breakdown, caveats, steadiness
from enclavelab.predict.findings import find_all
from enclavelab.predict.findings.context import Context
from enclavelab.predict.latency import check_rate, with_latency
from enclavelab.predict.paging import compare_policies, paging_warnings, read_policies
from enclavelab.predict.slowdown import slowdown
from enclavelab.predict.stacks import priced_stacks, summing
from enclavelab.predict.startup import startup_costs
from enclavelab.predict.verdict import promised, with_findings
from enclavelab.profiles import Profile, open_profile
from enclavelab.profiles.bill import Bill, EpcPages
from enclavelab.profiles.mounts import refuse_tmpfs_at_a_file
from enclavelab.profiles.replays import Replays, run_replays
from enclavelab.profiles.workers import working
from enclavelab.results import prediction as result
from enclavelab.runtimes.gramine.writing.data_folders import data_folders
from enclavelab.runtimes.judging import judge, verdict_fields
from enclavelab.runtimes.reading.configuration import RuntimeFile
from enclavelab.runtimes.registry import runtime_for, runtime_of_file


def predict(
    source: Profile | Path | str | Job,
    settings: Settings | None = None,
    *,
    ssbd: bool = False,
    keep_profile: Path | str | None = None,
    output: Output = "inherit",
    progress: Progress = no_progress,
    manifest: RuntimeFile | Path | str | None = None,
    paging: Sequence[str] = (),
    rate: float | None = None,
) -> result.Prediction:
    """Predict what a profile, the profile at a path, or a job costs under `settings`.

    A job is recorded first: with `ssbd` twice, into `keep_profile` if that is given, and with a
    batch target's standard output going where `output` says. `progress(message, fraction=None)`
    is told how it is going.

    A `manifest` decides whatever the user did not set. `paging` names policies to compare.
    A server's latency is for `rate` operations a second, or else for the load as recorded.
    """
    target = target_of(source, settings or default_settings(source), manifest)
    policies = read_policies(paging, target.settings)
    if not isinstance(source, Job):
        return prediction_for(opened(source, ssbd), target, progress, policies, rate)
    check_rate(rate, source)
    from enclavelab.profiles.recording.again import record_steadily

    with scratch_path() as scratch:
        path, launch = keep_profile or scratch, Launch(output=output)
        profile = record_steadily(source, path, ssbd=ssbd, launch=launch, progress=progress)
        return prediction_for(profile, target, progress, policies, rate)


class PricedTarget(NamedTuple):
    """The settings once the user's manifest has had its say, and what to tell them of that."""

    settings: Settings
    manifest: RuntimeFile | None
    notes: list[str]
    job: Job | None = None


def target_of(
    source: object, settings: Settings, manifest: RuntimeFile | Path | str | None
) -> PricedTarget:
    notes: list[str] = []
    if isinstance(manifest, Path | str):
        manifest = runtime_of_file(manifest).read(manifest)
    if manifest:
        manifest.require_valid()
        settings, notes = runtime_of_file(manifest.path).with_file(settings, manifest)
    if isinstance(source, Job) and (keys := ", ".join(job_keys(source))):
        notes.append(f"Only a real runtime reads {keys}, so that is not priced.")
    return PricedTarget(settings, manifest, notes, source if isinstance(source, Job) else None)


def opened(source: Profile | Path | str, ssbd: bool = False) -> Profile:
    profile = source if isinstance(source, Profile) else open_profile(source)
    if ssbd and profile.run.store_bypass is None:
        raise BadInput(
            f"--ssbd needs a second run, and {profile.path} was recorded without one.",
            "Record the job again with --ssbd.",
        )
    return profile


def as_priced(profile: Profile, target: PricedTarget) -> Profile:
    """Without a manifest, its data is what `configure` would encrypt, and no image is fetched."""
    # Replays are kept for as long as the profile is the same object.
    if target.manifest or profile.data_folders is not None:
        return profile
    profile = profile.without_fetching()
    return profile.model_copy(update={"data_folders": data_folders(profile)})


@working()
def prediction_for(
    profile: Profile,
    target: PricedTarget,
    progress: Progress = no_progress,
    policies: Sequence[str] = (),
    rate: float | None = None,
) -> result.Prediction:
    check_rate(rate, profile)
    caveats.refuse_if_blind(profile, target.settings)
    settings, manifest, notes, job = target
    refuse_tmpfs_at_a_file(profile.without_fetching(), settings.mounts)
    profile = as_priced(profile, target)
    if manifest:
        settings, of_files = runtime_for(settings).with_file_kinds(settings, manifest, profile)
        notes = [*notes, *of_files, *caveats.of_manifest(profile, manifest)]
    if measured := profile.run.store_bypass:
        settings = settings.with_store_bypass(measured.user_time_ratio, measured.noise)
    with working() as workers:
        workers.start(partial(priced_stacks, profile, settings))
    replays = run_replays(profile, settings, partial(progress, "Replaying"))
    enclave, bill, totals = replays.estimate, replays.estimate.bill, profile.totals

    steadiness.refuse_if_worthless(profile, replays)
    recorded_seconds = _recorded_seconds(profile, replays)
    native_seconds, enclave_seconds = _seconds(recorded_seconds, settings, replays)
    operations = profile.run.load.operations if profile.run.load else None
    native = replays.native
    scale = native_seconds / native.seconds if replays.as_recorded and native.seconds else 1
    trying = partial(progress, "Trying fixes")
    arrivals = rate or profile.run.pace
    context = Context(profile, settings, native, enclave, scale, trying, manifest, arrivals)
    judged = judge([profile], settings, context.runtime, manifest, context.places.placed)
    verdict, findings = with_findings(judged, find_all(context))
    slower = slowdown(profile, settings, replays)
    server = with_latency(_server(replays, operations), profile, settings, slower, rate, trying)
    priced = priced_stacks(profile, settings).with_scheduling(enclave)
    return result.Prediction(
        machine=profile.run.machine,
        settings=settings,
        **verdict_fields(verdict, context.runtime, job or profile, manifest),
        command=profile.run.command,
        platform=settings.platform,
        runtime=settings.runtime,
        calling=settings.calling,
        operations=operations,
        native=result.Native(seconds=native_seconds, cpu_seconds=bill.native_ns / 1e9),
        enclave=result.Enclave(
            seconds=enclave_seconds,
            cpu_seconds=context.cpu_seconds(),
            startup_seconds=bill.startup_ns / 1e9,
        ),
        startup=startup_costs(settings, profile.sizing.used_bytes),
        slowdown=slower,
        rerun=steadiness.rerun(profile, replays),
        replayed=result.Replayed(
            native_seconds=native.seconds,
            enclave_seconds=enclave.seconds,
            lock_wait_seconds=enclave.overhead.lock_wait_ns / 1e9,
        ),
        server=promised(server, verdict),
        counts=result.Counts(
            syscalls=totals.syscalls,
            raw_syscalls=totals.raw_syscalls,
            clock_reads=totals.clock_reads,
            ocalls=bill.ocalls,
            exits=bill.exits + round(enclave.overhead.exits),
            epc_faults=round(bill.epc_faults),
            **(_epc_counts(bill) if settings.technology.has_epc else {}),
            **({} if context.in_enclave else _guest_counts(context)),
        ),
        added_cpu_seconds=context.added,
        sizing=result.Sizing(
            **profile.sizing.model_dump(),
            enclave_bytes=bill.enclave_bytes if context.in_enclave else None,
        ),
        findings=findings,
        warnings=[
            *notes,
            *caveats.warnings(profile, settings, replays, recorded_seconds, findings),
            *paging_warnings(profile, settings, policies, bill),
            *(summing.import_warnings(priced, context.added) if profile.window else []),
        ],
        left_out=list(caveats.left_out(profile, settings, enclave)),
        store_bypass_measured=measured is not None,
        syscalls=breakdown.syscalls(profile, bill),
        files=breakdown.files(profile, bill, settings),
        miss_ratio_curve=breakdown.miss_ratio_curve(bill),
        timeline=breakdown.timeline(bill),
        paging=compare_policies(profile, settings, policies, native, partial(progress, "Paging")),
        functions=summing.functions(priced, context.added),
        stacks=summing.stacks(priced, context.added),
    )


def _recorded_seconds(profile: Profile, replays: Replays) -> float:
    """How long the recording would have taken without the recorder."""
    totals = profile.totals
    if caveats.load_limited(profile, replays.estimate):
        return totals.elapsed_ns / 1e9
    # Threads that run side by side bear the recorder's cost side by side.
    cpu_ns = totals.user_ns + totals.kernel_ns + totals.recorder_ns
    return totals.elapsed_ns * (1 - totals.recorder_ns / max(cpu_ns, totals.elapsed_ns, 1)) / 1e9


def _seconds(recorded_seconds: float, settings: Settings, replays: Replays) -> tuple[float, float]:
    """Native and enclave seconds, on the recording machine's scale."""
    replayed, enclave = replays.native.seconds, replays.estimate.seconds
    if replays.as_recorded_at_speed:
        # Unlike the recording itself, its replay holds no time lost to other jobs.
        native = replays.as_recorded_at_speed.seconds
    else:
        native = recorded_seconds / settings.values["cpu_speed"]
        if native > replayed:  # a server's time waiting for its load is in both
            return native, enclave + native - replayed
    return native, enclave * native / replayed if replayed else native


def _server(replays: Replays, operations: int | None) -> result.Server | None:
    native, enclave, window = replays.native, replays.estimate, replays.estimate.window
    if not (window and window.design):
        return None
    ocalls = enclave.bill.ocalls + enclave.retimed.peak_ocalls
    return result.Server(
        design=window.design,
        requests=window.requests,
        connections=enclave.connections or window.connections,
        serving_threads=window.serving_threads,
        busiest_share=window.busiest_share,
        native_throughput=(operations or window.requests) / native.seconds,
        enclave_throughput=(operations or window.requests) / enclave.seconds,
        native_requests_per_poll=native.requests_per_poll,
        enclave_requests_per_poll=enclave.requests_per_poll,
        background_cpu_seconds=breakdown.background_cpu_seconds(enclave, native),
        peak_ocalls_per_operation=ocalls / (operations or window.requests),
    )


def _guest_counts(context: Context) -> dict[str, Any]:
    overhead = context.enclave.overhead
    return {
        "halts": round(overhead.halts),
        "cross_wakes": round(overhead.cross_wakes),
        "notifications": round(context.notifications),
    }


def _epc_counts(bill: Bill) -> dict[str, Any]:
    def whole(pages: EpcPages) -> result.EpcPages:
        return result.EpcPages(**{name: round(count) for name, count in pages})

    return {
        "epc_pages": whole(bill.pages),
        "startup_epc_pages": whole(bill.startup_pages),
        "modelled_tlb_flushes": round(bill.tlb.flushes),
        "modelled_tlb_misses": round(bill.tlb.misses),
    }
