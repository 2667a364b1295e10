"""An Enclave.config.xml against its target, and against what the program needed."""

from collections.abc import Iterator

from enclavelab.core.units import format_size
from enclavelab.profiles.sizing import hardware_threads, thread_need
from enclavelab.results.finding import Finding
from enclavelab.runtimes.configuring.sizer import with_margin, with_spare
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.sdk import RUNTIME
from enclavelab.runtimes.sdk.reading import EnclaveConfig
from enclavelab.runtimes.subject import Subject

_IF_WHOLE = "That is too little if all of the program moves in."


def review(subject: Subject) -> Iterator[Finding]:
    file = subject.file
    assert isinstance(file, EnclaveConfig)
    subject.unchecked.append(
        f"The enclave's code, and the real SGX SDK {RUNTIME.release}: this follows the source of "
        "its signer, and was not tried on it."
    )
    if file.refused:
        return
    if not file.number("DisableDebug"):
        risk = "The host may start it as a debug enclave, and read all of it."
        yield subject.remark(ReviewId.INSECURE, "insecure", "DisableDebug", risk, "Set it to 1.")
    wanted, has_edmm = file.number("MiscSelect") & 1, subject.settings.values["sgx2"]
    if wanted & file.number("MiscMask") and not has_edmm:
        message = "With the lowest bit of MiscMask it demands SGX2, which the target lacks."
        yield subject.remark(
            ReviewId.CONFLICT, "error", "MiscSelect", message, "Set MiscMask to 0xFFFFFFFE."
        )
    # Without EDMM, an enclave keeps the heap and the slots that it starts with.
    grows = wanted and has_edmm
    heap = "HeapInitSize" if "HeapInitSize" in file.table and not grows else "HeapMaxSize"
    slots = "TCSMaxNum" if "TCSMaxNum" in file.table and grows else "TCSNum"
    if not grows:
        size = file.number(heap) + file.number(slots) * file.number("StackMaxSize")
        size += file.number("ReservedMemInitSize", "ReservedMemMaxSize")
        yield from subject.host_memory(heap, size, 1, "Lower it, or use EDMM.")
    if subject.profiles:
        yield from _against_profiles(subject, file, heap, slots)


def _against_profiles(
    subject: Subject, file: EnclaveConfig, heap: str, slots: str
) -> Iterator[Finding]:
    """Only warnings, since a port often keeps much of the program outside."""
    for id, key, figure in (
        (ReviewId.ENCLAVE_SIZE, heap, "working_set_bytes"),
        (ReviewId.STACK, "StackMaxSize", "peak_stack_bytes"),
    ):
        if (used := subject.most(figure)) > (size := file.number(key)):
            message = f"It is {format_size(size)}, and the program used {format_size(used)}."
            fix = f"Set it to {with_margin(used):#x}."
            fix += " HeapMaxSize must be as large." * (key == "HeapInitSize")
            yield subject.remark(id, "warning", key, f"{message} {_IF_WHOLE}", fix)
    cpus = hardware_threads(subject.settings)
    needs = (thread_need(profile, cpus, per_cpu=subject.per_cpu) for profile in subject.profiles)
    if (threads := max(need.threads for need in needs)) > file.number(slots):
        message = f"It is {file.number(slots):,}, and the program may run {threads:,} threads."
        fix = f"Set it to {with_spare(threads)}."
        fix += " TCSMaxNum must be as large." * (slots == "TCSNum" and "TCSMaxNum" in file.table)
        yield subject.remark(ReviewId.THREAD_SLOTS, "warning", slots, f"{message} {_IF_WHOLE}", fix)
    yield from subject.paging(heap)
