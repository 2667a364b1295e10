"""glibc reserves an arena of 64 MiB for each thread that allocates, and an enclave must hold them.

Under Gramine without EDMM, it is reported when more than four mostly empty arenas make the enclave
larger, when mapping the arenas takes time that matters, or when they overflow `enclave_bytes`.

Fix: set `loader.env.MALLOC_ARENA_MAX = "1"`. The gain leaves out that threads then contend for one
arena. Where threads start together it is half of what the emulator shows, since glibc first maps
128 MiB for each arena, and in an enclave those mappings exist at the same time.
"""

from enclavelab.core.units import counted, format_seconds, format_size
from enclavelab.predict.findings import footprint
from enclavelab.predict.findings.context import Context
from enclavelab.profiles.sizing import (
    ARENA_BYTES,
    enclave_for,
    hardware_threads,
    mapped_bytes,
    memory_need,
)
from enclavelab.results.finding import Finding, seen

# As many as fill a default enclave of 256 MiB.
_HARMLESS_ARENAS = 4


def find(context: Context) -> Finding | None:
    if not (context.runtime.glibc_malloc and context.profile.processes):
        return None
    profile, settings = context.profile, context.settings
    need = memory_need(profile, settings)
    arenas = need.arenas
    too_small = need.least.needed_bytes > need.enclave.bytes
    idle_bytes = arenas.target_bytes - arenas.used_bytes
    if not arenas.on_target or idle_bytes < arenas.used_bytes:
        return None
    if context.manifest and (most := context.manifest.arena_max):
        limited = enclave_for(mapped_bytes(profile, settings, most), settings)
        if most == 1 or limited.needed_bytes <= need.enclave.bytes:
            return None
    # With EDMM an arena's pages are added only as they are used.
    if not too_small and settings.values["edmm"]:
        return None
    after = footprint.planned_enclave(context, single_arena=True)
    # Each is mapped at twice its size, and the half that is given back is zeroed as well.
    removed = arenas.mapped_bytes - arenas.used_bytes
    seconds = footprint.reserve_seconds(context, removed, lazy=True)
    if not settings.values["edmm"]:
        seconds += arenas.recorded * ARENA_BYTES * settings.values["zero_byte_ns"] / 1e9
    gain = footprint.shrinking(context, after, removed, seconds)
    enlarges = arenas.on_target > _HARMLESS_ARENAS and after.bytes < need.enclave.bytes
    slows = context.matters(gain)
    # A manifest that has room for them has made its choice.
    if not (too_small or (enlarges and not context.manifest) or slows):
        return None

    message = f"glibc's malloc reserves 64 MiB for each thread: {arenas.recorded:,} here"
    if arenas.on_target > arenas.recorded:
        message += (
            f", and perhaps {arenas.on_target:,} on the target's "
            f"{hardware_threads(settings):,} hardware threads"
        )
    message += f". These arenas need {format_size(arenas.target_bytes)} of the enclave"
    if too_small:
        message += (
            f", which has {format_size(need.enclave.bytes)} in all. Once it is full, every malloc "
            "tries for an arena again, and other mappings fail."
        )
    else:
        message += f", and hold at most {format_size(arenas.used_bytes)}."
    if slows:
        message += (
            f" Mapping and zeroing them takes {format_seconds(gain.cpu_seconds)}, "
            "or up to twice that if the threads start together."
        )
    fits_as_recorded = profile.sizing.peak_mapped_bytes <= need.enclave.bytes
    is_extrapolated = arenas.on_target > arenas.recorded and fits_as_recorded
    return Finding(
        id="malloc-arenas",
        message=message,
        fix=f"Set {context.runtime.variable('MALLOC_ARENA_MAX', '1')}, and then "
        f"{footprint.size_setting(context, after.bytes)}. Threads that allocate heavily will "
        "share one lock, so record again with MALLOC_ARENA_MAX=1 to check.",
        evidence=[
            seen(
                "mapping",
                context.program(need.threads.process),
                f"{counted(arenas.recorded, 'arena')} for "
                f"{need.threads.recorded:,} threads, {format_size(arenas.mapped_bytes)} "
                f"of the {format_size(need.threads.process.peak_mapped_bytes)} mapped",
            )
        ],
        gain=gain,
        severity="error" if too_small and not is_extrapolated else "warning",
    )
