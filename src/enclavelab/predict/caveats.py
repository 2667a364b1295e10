"""What a prediction cannot say, and what its reader should be told."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from enclavelab.core.errors import BadInput
from enclavelab.core.units import PAGE_BYTES, first_few, format_seconds, format_size
from enclavelab.platforms import Settings
from enclavelab.predict.breakdown import syscall_names
from enclavelab.predict.clients import of_clients
from enclavelab.predict.contention import contending_vcpus, contention_warning
from enclavelab.predict.host import of_host
from enclavelab.predict.slowdown import recorder_share
from enclavelab.predict.steadiness import of_recording
from enclavelab.profiles import Profile
from enclavelab.profiles.disturbance import was_disturbed
from enclavelab.profiles.replay import Replay, cache_misses_per_ns
from enclavelab.profiles.replays import Replays
from enclavelab.profiles.sizing import is_arena, priced_bytes
from enclavelab.results import Finding
from enclavelab.runtimes.reading.configuration import RuntimeFile
from enclavelab.runtimes.registry import runtime_for

# A server is saturated when a thread, or the whole machine, is this busy.
_SATURATED = 0.8
_LARGE_RECORDER_SHARE = 0.5
# A recording is doubted if its native replay differs by this factor and by this long.
_REPLAY_MISMATCH = 1.3
_NOTICEABLE_SECONDS = 0.1
_MOST_SMT = 2
_FEW_REQUESTS = 1000
_SHORT_SECONDS = 0.5


def refuse_if_blind(profile: Profile, settings: Settings) -> None:
    """Raise `BadInput` if the profile misses so much that any figure would mislead."""
    if any(gap.kind == "io-uring" for gap in profile.gaps):
        cause = "The program does I/O through io_uring, which the recorder cannot see."
        fix = (
            "Turn io_uring off in the program's settings (for Node.js, UV_USE_IO_URING=0), "
            "and record again."
        )
        if not settings.technology.has_enclave:
            cause += " It works in a confidential VM, but its cost there cannot be predicted."
            fix += " That is only for the recording: the guest can keep io_uring on."
        raise BadInput(cause, fix)


def load_limited(profile: Profile, replay: Replay) -> bool:
    """Whether the load, not the server, set the pace of the recording."""
    if replay.window is None:
        return False
    machine, run = profile.run.machine, profile.run
    capacity_seconds = run.seconds * machine.cores * machine.threads_per_core
    uses_machine = run.cpu_seconds >= _SATURATED * capacity_seconds
    return replay.window.busiest_share < _SATURATED and not uses_machine


def warnings(
    profile: Profile,
    settings: Settings,
    replays: Replays,
    recorded_seconds: float,
    findings: Sequence[Finding],
) -> Iterator[str]:
    """Reasons for doubt, except those that one of `findings` gives already."""
    breaking = {finding.id for finding in findings if finding.breaks}
    if doubt := settings.platform_doubt():
        yield doubt
    yield from runtime_for(settings).doubts(profile)
    if profile.lacks_image and profile.run.image and settings.technology.has_enclave:
        yield (
            f"The image {profile.run.image.title} is not in the cache, so the program's "
            "configuration files were not read, and a fix or a size may be missed. "
            "'enclavelab check --profile' fetches it again."
        )
    for note in profile.gap_notes():
        yield f"Incomplete: {note} Expect more than this range."
    if vcpus := contending_vcpus(profile, settings, replays.estimate):
        yield contention_warning(vcpus)
    yield from of_host(settings, replays)
    yield from of_sampling(profile, settings)
    yield from _writes(profile, settings)
    if not (settings.technology.has_enclave or profile.sees_devices):
        yield (
            "This profile is too old to show what reached a device. Every peer is taken to be the "
            "load, every read to be cached, and a sync to carry no data. Record again."
        )
    yield from _mounts(profile, settings)
    yield from _brevity(replays, settings.technology.has_enclave)
    yield from of_recording(profile, replays)
    yield from of_clients(profile, replays.estimate.window)
    if (smt := settings.values["smt"]) > _MOST_SMT:
        yield (
            f"No processor with {settings.technology.title} has more than {_MOST_SMT} hardware "
            f"threads a core, and --smt is {smt:g}. For more cores, use --cores."
        )
    yield from profile.run.warnings
    window, bill = replays.estimate.window, replays.estimate.bill
    if window and not window.requests:
        yield (
            "The server accepted connections but read no request, so the slowdown compares only "
            "its CPU time."
        )
    names = syscall_names(profile)
    missing = [
        names.get(number, str(number))
        for number, line in bill.by_syscall.items()
        if line.unsupported and settings.runtime_model.support(number) != "fallback"
    ]
    # Under a library OS, `unsupported-syscall` weighs each of them.
    if missing and not settings.runtime_model.library_os and "fork" not in breaking:
        lacked = first_few(missing)
        yield f"{settings.runtime} lacks {lacked}, so the program may not run unchanged."
    mapped = priced_bytes(profile, settings)
    too_small = settings.technology.has_enclave and bill.enclave_bytes < mapped
    if too_small and not breaking & {"large-reservation", "malloc-arenas"}:
        yield (
            f"The program maps {format_size(mapped)}, which does not fit in an enclave of "
            f"{format_size(bill.enclave_bytes)}. Raise enclave_bytes."
        )
    used, guest = profile.sizing.used_bytes, settings.values["guest_bytes"]
    if not settings.technology.has_enclave and used > guest:
        yield (
            f"The program uses {format_size(used)}, which does not fit in a guest of "
            f"{format_size(guest)}. Swapping is not priced. Raise guest_bytes."
        )
    share = recorder_share(profile)
    if share > _LARGE_RECORDER_SHARE and profile.totals.recorder_ns > _NOTICEABLE_SECONDS * 1e9:
        yield f"Recording added {share:.0%} to the CPU time. It is taken out, and the range wider."
    if replays.as_recorded and not was_disturbed(profile):
        shorter, longer = sorted([replays.as_recorded.seconds, recorded_seconds])
        if longer > max(shorter * _REPLAY_MISMATCH, shorter + _NOTICEABLE_SECONDS):
            yield (
                f"The recording took {format_seconds(recorded_seconds)} and its native replay "
                f"{format_seconds(replays.as_recorded.seconds)}. If the machine was busy, "
                "record again when it is quiet."
            )


def left_out(profile: Profile, settings: Settings, replay: Replay) -> Iterator[str]:
    if settings.technology.has_enclave:
        if "store_bypass_share" in settings.ends and not profile.run.store_bypass:
            yield "store bypass, beyond an allowance (--ssbd measures it)"
        yield "the verifier"
    else:
        yield "what a plain VM costs over bare metal"
        yield "the attestation's verifier"
    if cache_misses_per_ns(profile) is None:
        yield "cache misses, beyond an estimate"
    if replay.window:
        yield "the network"
        if replay.window.serving_threads + replay.window.helper_threads > 1:
            yield "the server's own locks"
    elif profile.threads > 1:
        yield "waits that make no syscall"
    shared = settings.values["epc_replicas"] > 1 or settings.values["other_epc_bytes"]
    if shared and settings.technology.has_epc:
        yield "what the other enclaves take besides the EPC, such as cores"
    else:
        yield "other jobs on the machine"
    if profile.stacks_at is None:
        yield "functions (the profile has no stacks)"


def of_manifest(profile: Profile, manifest: RuntimeFile) -> Iterator[str]:
    """Where the recording is not of the program as the manifest would run it."""
    mappings = (mapping for process in profile.processes for mapping in process.mappings)
    if manifest.arena_max and sum(m.count for m in mappings if is_arena(m)) >= manifest.arena_max:
        yield (
            "The manifest limits malloc's arenas and the recording did not, so their cost is still "
            f"counted. Record with MALLOC_ARENA_MAX={manifest.arena_max}."
        )
    if names := manifest.missing_variables:
        defines = " ".join(f"-D {name}=VALUE" for name in names)
        yield f"What {manifest.path} leaves to variables is priced as usual. Give {defines}."


def _mounts(profile: Profile, settings: Settings) -> Iterator[str]:
    if not settings.mounts:
        return
    paths = {PurePosixPath(file.path): file for file in profile.files[1:]}
    for mount, kind in settings.mounts.items():
        inside = {path: file for path, file in paths.items() if path.is_relative_to(mount)}
        if not inside:
            yield f"The program used nothing under {mount}, so that --mount has no effect."
        deeper = [
            other
            for other in settings.mounts
            if other != mount and PurePosixPath(other).is_relative_to(mount)
        ]
        written = [
            file.path
            for path, file in inside.items()
            if file.written and not any(map(path.is_relative_to, deeper))
            if "__pycache__" not in path.parts  # Python does without the bytecode it cannot save.
        ]
        if kind == "trusted" and written:
            yield (
                f"Trusted files are read-only, so writing {first_few(written)} would fail. "
                "Mount what is written as encrypted."
            )


def of_sampling(profile: Profile, settings: Settings) -> Iterator[str]:
    sizing, epc_bytes = profile.sizing, settings.epc_room_bytes(profile.sizing)
    if not settings.technology.has_epc or sizing.total_working_set_bytes <= epc_bytes:
        return
    share = epc_bytes * sizing.working_set_bytes / sizing.total_working_set_bytes
    floor = profile.sampling.floor_pages * PAGE_BYTES
    if share < floor:
        yield (
            f"Incomplete: a process gets {format_size(share)} of the EPC, and the recording does "
            f"not show reuse within {format_size(floor)}. Expect more paging than this."
        )


def _writes(profile: Profile, settings: Settings) -> Iterator[str]:
    values = settings.values
    matters = (
        values["engine_transfer_ns"] and profile.sizing.working_set_bytes > values["llc_bytes"]
    )
    if matters and not profile.sampling.sees_writes and "write_share" not in settings.overridden:
        yield (
            "This profile is from an earlier release, and does not say which accesses write. "
            f"The estimate takes {values['write_share']:.0%} of them to, and the range none or "
            "all. Record again for a narrower range."
        )


def _brevity(replays: Replays, pays_once: bool) -> Iterator[str]:
    window = replays.estimate.window
    if window and 0 < window.requests < _FEW_REQUESTS:
        yield f"The load made only {window.requests:,} requests. A longer one is steadier."
    native, enclave = replays.native.seconds, replays.estimate.seconds
    if pays_once and not window and native < _SHORT_SECONDS and enclave > 2 * native:
        recorded = (replays.as_recorded or replays.native).seconds
        yield (
            f"The program ran for only {format_seconds(recorded)}, so costs that it pays once, "
            "such as checking its files, weigh heavily. A longer run may be slowed far less."
        )
