"""The limits in Occlum's file, against each other and against what the program needed.

The files of the image and the program's syscalls are not looked at, and nothing here can know
whether the user builds with --enable-edmm.
"""

import codecs
from collections.abc import Iterator

from enclavelab.core.units import MIB, format_size
from enclavelab.profiles import Profile
from enclavelab.profiles.sizing import hardware_threads, peak_threads, thread_need
from enclavelab.profiles.summary import ProcessUse
from enclavelab.results.finding import Finding
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.occlum.reading import OcclumJson, OcclumYaml
from enclavelab.runtimes.occlum.schema import JSON
from enclavelab.runtimes.subject import Subject, largest_mapping

_HEAP, _STACK = "process.default_heap_size", "process.default_stack_size"
_THREADS = "resource_limits.max_num_of_threads"
_MARGIN = 1.25


def review(subject: Subject) -> Iterator[Finding]:
    assert isinstance(subject.file, OcclumJson)
    release = f"Occlum {subject.file.release}"
    subject.unchecked.append(
        f"The image's files, and the real {release}: this follows its source, "
        "and was not tried on it."
    )
    if isinstance(subject.file, OcclumYaml):
        message = f"Only {release} reads an Occlum.yaml. Release {JSON.release} does not."
        yield subject.remark(
            ReviewId.RELEASE, "note", "", message, "For that, write an Occlum.json."
        )
    elif (path := subject.file.path).is_file() and path.read_bytes().startswith(codecs.BOM_UTF8):
        message = "It starts with a byte order mark."
        yield subject.remark(ReviewId.BAD_VALUE, "error", "", message, "Save it without one.")
    yield from _alone(subject, subject.file)
    if subject.profiles:
        yield from _against_profiles(subject, subject.file)


def _alone(subject: Subject, file: OcclumJson) -> Iterator[Finding]:
    space, key = file.user_space, file.user_space_key
    each = (file.size(_HEAP) or 0) + (file.size(_STACK) or 0)
    if space is not None and each >= space:
        yield subject.remark(
            ReviewId.CONFLICT,
            "error",
            _HEAP,
            f"Each process takes its brk heap and stack, {format_size(each)}, out of user space, "
            f"which has {format_size(space)}. Not even the first would start.",
            f"Lower it: malloc goes on with mmap when the heap is full. Or raise {key}.",
        )
    first, most = file.get("resource_limits.init_num_of_threads"), file.get(_THREADS)
    if first and most and first > most:
        message, fix = f"It is below init_num_of_threads, {first:,}.", "Raise it."
        yield subject.remark(ReviewId.CONFLICT, "warning", _THREADS, message, fix)
    if file.edmm and not subject.settings.values["sgx2"]:
        message = "The enclave is then signed to demand SGX2, which the target lacks."
        yield subject.remark(
            ReviewId.CONFLICT, "error", "feature.enable_edmm", message, "Set it to false."
        )
    if space and not file.edmm:
        size = space + (file.size(file.kernel_heap_key) or 0)
        yield from subject.host_memory(key, size, 1, "Lower it, or use EDMM.")
    if file.get("metadata.debuggable"):
        risk, fix = "The host can read all of a debug enclave.", "Set it to false for production."
        yield subject.remark(ReviewId.INSECURE, "insecure", "metadata.debuggable", risk, fix)


def _against_profiles(subject: Subject, file: OcclumJson) -> Iterator[Finding]:
    yield from _user_space(subject, file)
    yield from subject.stack(_STACK, file.size(_STACK), "{}MB")
    heap, grown = file.size(_HEAP), subject.most("peak_brk_bytes")
    if heap is not None and grown > heap:
        message = (
            f"The brk heap grew to {format_size(grown)}, and has {format_size(heap)}. Occlum then "
            "logs 'New brk address is too high', and malloc falls back to mmap."
        )
        yield subject.remark(ReviewId.BRK, "note", _HEAP, message, f'Set it to "{_roomy(grown)}".')
    cpus, threads = hardware_threads(subject.settings), 0
    for profile in subject.profiles:
        need = thread_need(profile, cpus, per_cpu=subject.per_cpu)
        together = max(profile.sizing.peak_threads, need.recorded, profile.sizing.peak_processes)
        threads = max(threads, together + need.threads - need.recorded)
    if (most := file.thread_slots) and threads > most:
        message = f"The program may run {threads:,} threads on the target, and {most:,} can enter."
        fix = f"Set it to {round(threads * _MARGIN) + 1}."
        yield subject.remark(ReviewId.THREAD_SLOTS, "error", _THREADS, message, fix)
    yield from subject.paging(file.user_space_key)


def _user_space(subject: Subject, file: OcclumJson) -> Iterator[Finding]:
    """All processes share it. Their peaks may not coincide, so only the largest is certain."""
    space, heap, stack = file.user_space, file.size(_HEAP), file.size(_STACK)
    if space is None or heap is None or stack is None or heap + stack >= space:
        return

    def needed(process: ProcessUse) -> int:
        return process.peak_mapped_bytes + max(heap - process.peak_brk_bytes, 0) + stack

    def together(profile: Profile) -> int:
        sizes = sorted(map(needed, profile.processes), reverse=True)
        return sum(sizes[: max(profile.sizing.peak_processes, 1)])

    profile = max(subject.profiles, key=together)
    largest = max(needed(process) for one in subject.profiles for process in one.processes)
    if (total := together(profile)) <= space:
        return
    who = "The program maps" if total == largest else "Its processes together may map"
    threaded = any(peak_threads(process) > 1 for process in profile.processes)
    yield subject.remark(
        ReviewId.ENCLAVE_SIZE,
        "error" if largest > space else "warning",
        file.user_space_key,
        f"{who} {format_size(total)}, counting the brk heap and stack, and user space has "
        f"{format_size(space)}. What is mapped counts, though only "
        f"{format_size(profile.sizing.used_bytes)} of it is used.",
        f'Set it to "{_roomy(total)}".'
        + " Or record with MALLOC_ARENA_MAX=1, and set that." * threaded,
        largest_mapping(profile),
    )


def _roomy(size: int) -> str:
    return f"{int(size * _MARGIN) // MIB + 1}MB"
