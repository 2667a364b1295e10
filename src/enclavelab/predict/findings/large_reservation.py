"""An enclave must hold all the address space that a program reserves, not only what it uses.

It is reported when a mapping of 256 MiB or more is at least twice the working set, or when the
program does not fit in `enclave_bytes`.

Fix: reserve less, use EDMM if the mapping is `MAP_NORESERVE`, or raise `sgx.enclave_size`.
"""

from enclavelab.core.units import MIB, PAGE_BYTES, format_size, times
from enclavelab.predict.findings import footprint, malloc_arenas
from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.profiles.sizing import (
    enclave_for,
    is_arena,
    is_lazy,
    is_stack,
    largest_reservation,
    manifest_size,
    memory_need,
    priced_bytes,
)
from enclavelab.profiles.summary import Mapping, ProcessUse
from enclavelab.results.finding import Evidence, Finding, seen
from enclavelab.results.stacks import Place

# A default enclave.
_LARGE_BYTES = 256 * MIB
_MOST_EVIDENCE = 3
_LEAST_EVIDENCE_SHARE = 0.1
_KNOBS = {
    "libjvm.so": "-Xmx, -XX:CompressedClassSpaceSize and -XX:ReservedCodeCacheSize",
    "libcoreclr.so": "DOTNET_GCHeapHardLimit",
}


def find(context: Context) -> Finding | None:
    largest = largest_reservation(context.profile)
    if largest is None:
        return None
    return _too_small(context, *largest) or _mostly_unused(context, *largest)


def _too_small(context: Context, process: ProcessUse, mapping: Mapping) -> Finding | None:
    """The size that the user chose cannot hold the program, even without its arenas."""
    size, automatic = context.values["enclave_bytes"], footprint.unsized(context.settings)
    need = memory_need(context.profile, automatic, single_arena=True)
    if not size or (need.least.needed_bytes if context.manifest else need.mapped_bytes) <= size:
        return None
    enough = footprint.enough_bytes(context)
    return Finding(
        id="large-reservation",
        message=f"The program maps {format_size(process.peak_mapped_bytes)}, and an enclave of "
        f"{format_size(size)} cannot hold that, however little of it is used.",
        fix=f"Set {footprint.size_setting(context, enough)}.",
        evidence=_evidence(context, process, mapping),
        places=_places(context, mapping),
        options=Change({"enclave_bytes": manifest_size(enough)}).options(),
        severity="error",
    )


def _mostly_unused(context: Context, process: ProcessUse, mapping: Mapping) -> Finding | None:
    reserved, used = mapping.bytes * mapping.count, process.working_set_bytes
    lazy, edmm = is_lazy(mapping) and not mapping.path, context.values["edmm"]
    if reserved < max(_LARGE_BYTES, 2 * used) or (edmm and lazy):
        return None
    before = footprint.priced_enclave(context)
    message = (
        f"The program maps {format_size(process.peak_mapped_bytes)} and uses {format_size(used)}. "
        f"It reserves {times(mapping.count, mapping.bytes)}, "
    )
    if edmm:
        message += "and without MAP_NORESERVE even EDMM adds all its pages at once."
    else:
        message += f"and the enclave, of {format_size(before.bytes)}, must hold it all."

    less, change, gain = _reserve_less(context, mapping), Change(), None
    if lazy and (by_edmm := footprint.edmm_fix(context)):
        words, change, gain = by_edmm
        fix = f"Set {words}, which adds these pages only as they are used. Or {less}"
    elif _is_go(context) and mapping.protection == 0:
        if context.manifest:  # all that can be done is to make room, and it has
            return None
        fix = f"Go's runtime has no setting to reserve less, so set {_size(context)}."
    else:
        unused = reserved - used
        left = priced_bytes(context.profile, context.settings) - unused
        after = enclave_for(left, footprint.unsized(context.settings))
        seconds = footprint.reserve_seconds(context, unused, lazy=lazy)
        if edmm and mapping.protection == 0:
            seconds += unused / PAGE_BYTES * context.values["edmm_change_ns"] / 1e9
        gain = footprint.shrinking(context, after, unused, seconds, at_most=True)
        fix = less[0].upper() + less[1:]
        if not edmm:
            fix += f" If it cannot, set {_size(context)}."
            who = "The enclave" if context.model.shares_enclave else "Each process"
            fix += f" {who} takes that much EPC, RAM or swap."
    return Finding(
        id="large-reservation",
        message=message,
        fix=fix,
        evidence=_evidence(context, process, mapping),
        places=_places(context, mapping),
        options=change.options(),
        gain=gain,
    )


def _size(context: Context) -> str:
    """One prediction names one size."""
    if malloc_arenas.find(context):
        return "the variable and the size that malloc-arenas gives"
    return footprint.size_setting(context)


def _is_go(context: Context) -> bool:
    """Go bypasses the C library, and reads the size of a huge page as it starts."""
    profile = context.profile
    asks = any(file.path.endswith("/hpage_pmd_size") for file in profile.files)
    return asks and 2 * profile.whole.raw_syscalls > profile.whole.syscalls


def _reserve_less(context: Context, mapping: Mapping) -> str:
    if mapping.path:
        return "have the program map or read only the part of the file that it needs."
    loaded = {file.path.rpartition("/")[2] for file in context.profile.files if file.executed}
    knobs = next((knobs for name, knobs in _KNOBS.items() if name in loaded), None)
    return f"have the program reserve less, by {knobs or 'its heap, cache or pool size'}."


def _places(context: Context, mapping: Mapping) -> list[Place]:
    path = context.path(mapping.path)
    return context.places.of(
        lambda use: use.path == path and use.bytes >= mapping.bytes and not use.errno,
        syscalls=["mmap"],
        by="calls",
        whole=True,
    )


def _evidence(context: Context, process: ProcessUse, largest: Mapping) -> list[Evidence]:
    least = _LEAST_EVIDENCE_SHARE * largest.bytes * largest.count
    others = [
        mapping
        for mapping in process.mappings
        if mapping != largest
        and mapping.bytes * mapping.count >= least
        and not (is_arena(mapping) or is_stack(mapping))
    ]
    owner = context.program(process)
    return [
        seen(
            "mapping",
            context.path(mapping.path) or owner,
            f"{times(mapping.count, mapping.bytes)}, "
            + (f"mapped by {owner}" if mapping.path else "anonymous")
            + ", PROT_NONE" * (mapping.protection == 0)
            + ", MAP_NORESERVE" * is_lazy(mapping),
        )
        for mapping in [largest, *others][:_MOST_EVIDENCE]
    ]
