"""A manifest's sizes and limits, against what the program needed."""

from collections.abc import Iterator
from dataclasses import replace

from enclavelab.core.units import counted, format_seconds, format_size
from enclavelab.platforms import Settings
from enclavelab.platforms.catalog import specs
from enclavelab.profiles.replays import with_values
from enclavelab.profiles.sizing import (
    HELPER_THREADS,
    SLOT_BYTES,
    SLOTS_ALLOWED_FOR,
    ThreadNeed,
    enclave_for,
    enough_responders,
    hardware_threads,
    is_lazy,
    manifest_size,
    mapped_bytes,
    thread_need,
)
from enclavelab.results.finding import Finding, Severity
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.gramine import RUNTIME, keys
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.gramine.writing.sizes import most_slots
from enclavelab.runtimes.reading.configuration import RuntimeFile
from enclavelab.runtimes.subject import Subject, largest_mapping

_SIZE = keys.ENCLAVE_SIZE.name
# A size that is only one step too large is a margin.
_OVERSIZED = 4
_LEAST_SPARE_SLOTS = 2


def check(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
    # The file is what is reviewed, so its faults must not keep the sizes from being checked.
    known = {
        name: min(max(value, specs()[name].min), specs()[name].max)
        for name in ("enclave_bytes", "stack_bytes")
        if (value := manifest.number(keys.BY_SETTING[name]))
    }
    subject = replace(subject, settings=with_values(subject.settings, **known))
    # What follows only from the target's having more cores than the recording had is no error.
    as_recorded = with_values(subject.settings, cores=1, smt=1)
    certain = any(f.breaks for f in _enclave_size(replace(subject, settings=as_recorded), manifest))
    for found in _enclave_size(subject, manifest):
        if found.breaks and not certain:
            message = f"{found.message} That is if it runs more threads on the target's cores."
            yield found.model_copy(update={"severity": "warning", "message": message})
        else:
            yield found
    yield from _thread_slots(subject, manifest)
    yield from subject.stack(keys.STACK.name, manifest.number(keys.STACK), "{}M")
    yield from _limits(subject, manifest)


def check_alone(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
    """What needs no profile, though one may add to it."""
    size, values = manifest.enclave_bytes, subject.settings.values
    if manifest.edmm and not values["sgx2"]:
        message = f"EDMM needs SGX2, which {subject.settings.platform} does not have."
        yield subject.remark(ReviewId.NO_EDMM, "error", keys.EDMM.name, message, "Set it to false.")
    if manifest.edmm and manifest.flag("sgx.use_exinfo") is False:
        yield _no_exinfo(subject)
    if size is None or manifest.edmm is not False:
        return
    alive = max((profile.sizing.peak_processes for profile in subject.profiles), default=1)
    alive = 1 if manifest.forbids_children else alive
    fix = f"Use a smaller enclave, fewer processes, or {RUNTIME.assignment('edmm', True)}."
    yield from subject.host_memory(_SIZE, size, alive, fix)
    if manifest.flag(keys.PREHEAT.name) and size > values["epc_bytes"]:
        message = (
            f"The enclave, of {format_size(size)}, is larger than the EPC, of "
            f"{format_size(values['epc_bytes'])}, so preheated pages are evicted again."
        )
        yield subject.remark(ReviewId.PREHEAT, "warning", keys.PREHEAT.name, message, "Remove it.")


def _no_exinfo(subject: Subject) -> Finding:
    message = (
        "With EDMM, Gramine adds a page that was mapped with MAP_NORESERVE, as a thread's malloc "
        "arena is, when it is touched. Without sgx.use_exinfo it ends the program instead."
    )
    lazy = any(
        is_lazy(mapping)
        for profile in subject.profiles
        for process in profile.processes
        for mapping in process.mappings
    )
    severity: Severity = "warning"
    if lazy:
        severity, message = "error", f"{message} This program has such a mapping."
    fix = "Set sgx.use_exinfo = true."
    return subject.remark(ReviewId.NO_EXINFO, severity, keys.EDMM.name, message, fix)


def _enclave_size(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
    if (size := manifest.enclave_bytes) is None:
        return
    settings, per_cpu = with_values(subject.settings, enclave_bytes=0), subject.per_cpu
    mapped, profile = max(
        (
            (mapped_bytes(one, settings, manifest.arena_max, per_cpu), one)
            for one in subject.profiles
        ),
        key=lambda pair: pair[0],
    )
    single = max(mapped_bytes(one, settings, 1, per_cpu) for one in subject.profiles)
    slots = max(
        thread_need(profile, hardware_threads(settings), per_cpu=per_cpu).slots, SLOTS_ALLOWED_FOR
    )
    # The manifest's own reservations, as far as they go beyond what the program used.
    spare = max((manifest.number(keys.BRK) or 0) - subject.most("peak_brk_bytes"), 0)
    spare += max((manifest.max_threads or 0) - slots, 0) * SLOT_BYTES
    need, lean = (enclave_for(each + spare, settings) for each in (mapped, single))
    enough = f'Set {_SIZE} = "{manifest_size(need.bytes)}".'
    has = f"{format_size(size)}{' by default' * (manifest.line(_SIZE) is None)}"

    if lean.needed_bytes <= size < need.needed_bytes:
        arenas = mapped - single
        yield subject.remark(
            ReviewId.MALLOC_ARENAS,
            "error",
            _SIZE,
            f"glibc's malloc reserves 64 MiB for each thread. These arenas need "
            f"{format_size(arenas)} more than a single one, and the enclave has {has} in all. "
            "Once it is full, every malloc tries for an arena again, and other mappings fail.",
            f'{enough} Or set loader.env.MALLOC_ARENA_MAX = "1".',
        )
    elif size < need.needed_bytes:
        reserved = f", and the manifest reserves {format_size(spare)} more" * (10 * spare > size)
        yield subject.remark(
            ReviewId.ENCLAVE_SIZE,
            "error",
            _SIZE,
            f"The program maps {format_size(mapped)}{reserved}. With Gramine's own memory that is "
            f"{format_size(need.needed_bytes)}, and the enclave has {has}. What is mapped counts, "
            f"though only {format_size(profile.sizing.working_set_bytes)} of it is used.",
            enough,
            largest_mapping(profile),
        )
    elif size >= _OVERSIZED * need.bytes and manifest.edmm is False and manifest.line(_SIZE):
        saved = enclave_for(mapped, subject.settings).build_seconds - need.build_seconds
        message = (
            f"The program needs {format_size(need.needed_bytes)} of the {has}. The rest adds a "
            f"predicted {format_seconds(saved)} to the start of each process."
        )
        yield subject.remark(ReviewId.OVERSIZED, "note", _SIZE, message, f"{enough} Or use EDMM.")

    used, epc = max(one.sizing.used_bytes for one in subject.profiles), settings.values["epc_bytes"]
    if used <= epc < size and manifest.edmm is False:
        message = (
            f"The enclave is larger than the EPC, of {format_size(epc)}, which slows its start. "
            f"It need not fit: only the {format_size(used)} in use must, and that does."
        )
        yield subject.remark(
            ReviewId.EPC_SIZE, "note", _SIZE, message, "A larger EPC is not needed."
        )


def _thread_slots(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
    cpus = hardware_threads(subject.settings)
    needs = (thread_need(profile, cpus, per_cpu=subject.per_cpu) for profile in subject.profiles)
    need = max(needs, key=lambda need: need.threads)
    responders = manifest.rpc_threads
    short = manifest.edmm is False and slot_shortage(need, subject.settings, manifest)
    # Gramine's default is made for one thread, which needs no margin until it forks.
    alone = need.threads == 1 and all(len(one.processes) == 1 for one in subject.profiles)
    if short and (short.breaks or not alone):
        yield subject.remark(short.id, short.severity, keys.SLOTS.name, short.message, short.fix)
    if responders and 1 < responders <= need.recorded:
        yield subject.remark(
            ReviewId.RPC_THREADS,
            "warning",
            keys.RESPONDERS.name,
            f"A call that blocks holds an RPC thread, and Gramine's helper always holds one. With "
            f"{need.recorded:,} threads, all {responders:,} can be held, and other calls wait.",
            f"Use {enough_responders(need.threads):,}, or 0 for ordinary exits.",
        )


def slot_shortage(need: ThreadNeed, settings: Settings, file: RuntimeFile | None) -> Finding | None:
    slots = (file.max_threads or keys.MOST_SLOTS) if file else keys.SLOTS.default
    spare = slots - need.threads - HELPER_THREADS
    if spare >= (_LEAST_SPARE_SLOTS if file else 0):
        return None
    has = f"the manifest has {counted(slots, 'slot')}" if file else f"has {slots} slots by default"
    message = need.in_words(hardware_threads(settings))
    message += f" Gramine adds {HELPER_THREADS} of its own, and {has}."
    if spare >= 0:
        message += " Its helpers can overlap, so it may fail now and then."
    most = most_slots(settings)
    fix = f"Set {keys.SLOTS.name} = {min(need.slots, most)}, which leaves a margin."
    if need.threads + HELPER_THREADS > most:
        fix = f"Run fewer threads: {keys.SLOTS.name} can be at most {most}."
    elif need.threads > need.recorded:
        fix += " Or fix the pool's size, as OMP_NUM_THREADS or GOMAXPROCS does."
    severity: Severity = "error" if need.recorded + HELPER_THREADS > slots else "warning"
    return Finding(id="thread-slots", severity=severity, message=message, fix=fix)


def _limits(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
    brk, heap = manifest.number(keys.BRK), subject.most("peak_brk_bytes")
    if brk is not None and heap > brk:
        yield subject.remark(
            ReviewId.BRK,
            "note",
            keys.BRK.name,
            f"The brk heap grew to {format_size(heap)}, and has {format_size(brk)}. malloc then "
            "falls back to mmap, but a program that calls sbrk itself fails.",
            f'Set it to "{manifest_size(heap)}" or more.',
        )
    limit, highest = manifest.number(keys.DESCRIPTORS), subject.most("highest_descriptor")
    if limit is not None and highest >= limit:
        # The C library reads one limit as each program starts.
        may_raise = any(
            use.name == "setrlimit" or (use.name == "prlimit64" and use.calls > len(one.processes))
            for one in subject.profiles
            for use in one.whole.by_syscall
        )
        yield subject.remark(
            ReviewId.DESCRIPTORS,
            "warning" if may_raise else "error",
            keys.DESCRIPTORS.name,
            f"The program used descriptor {highest:,}, and the limit is {limit:,}."
            + " It may raise the limit itself." * may_raise,
            f"Set it to {2 * highest} or more.",
        )
    forks = max(len(profile.processes) - 1 for profile in subject.profiles)
    if forks and manifest.forbids_children:
        message = f"The program starts other processes ({forks:,}), and each attempt will fail."
        fix = "Remove it, unless the program does without them."
        yield subject.remark(
            ReviewId.SUBPROCESSES, "warning", "sys.disallow_subprocesses", message, fix
        )
