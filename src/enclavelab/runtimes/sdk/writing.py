"""Enclave.config.xml, for the signing tool of Intel's SGX SDK."""

from enclavelab.core.units import KIB, counted, format_size
from enclavelab.results.configuration import ConfigurationFile, Value
from enclavelab.runtimes.configuring.demand import (
    children,
    demand,
    memory_size,
    paging_notes,
    stack_size,
    value,
    with_spare,
)
from enclavelab.runtimes.configuring.public import signing_key
from enclavelab.runtimes.configuring.request import Draft, Request

MAIN_FILE = "Enclave.config.xml"
_STACK_BYTES = 256 * KIB


def draft(request: Request) -> Draft:
    settings = request.settings
    stack, stack_reason = stack_size(request, _STACK_BYTES)
    need = demand(request, stack, arenas=False)
    heap, heap_reason = memory_size(
        request, need.mapped_bytes, f"The {format_size(need.mapped_bytes)} that the program maps"
    )
    notes = ["The sizes are for the whole program. If only a part moves in, it needs less."]
    slots = with_spare(need.threads)
    slots_reason = f"{counted(need.threads, 'thread')} and some to spare."
    if settings.calling == "switchless":
        workers = int(settings.values["responders"]) or need.threads
        slots += workers
        slots_reason += f" {workers} more for trusted switchless workers, which each keep one."
        notes.append(
            f"In sgx_uswitchless_config_t, set num_uworkers = {workers}, retries_before_fallback "
            f"= {settings.values['retries_before_fallback']:.0f} and retries_before_sleep = "
            f"{settings.values['retries_before_sleep']:.0f}, and num_tworkers to at most {workers}."
        )
    edmm, debug = settings.values["edmm"], "debug" in request.insecure
    start = min(heap, 1024 * KIB) if edmm else heap
    start_reason = (
        "With EDMM the heap grows from this." if edmm else "The whole heap is there at the start."
    )
    values = [
        value("ProdID", 0, "Yours to choose."),
        value("ISVSVN", 0, "Raise it with each security fix."),
        value("StackMaxSize", hex(stack), stack_reason),
        value("StackMinSize", hex(stack), "The whole stack is there at the start."),
        value("HeapMaxSize", hex(heap), heap_reason),
        value("HeapInitSize", hex(heap), "The heap of a machine without EDMM, which cannot grow."),
        value("HeapMinSize", hex(start), start_reason),
        value("TCSNum", slots, slots_reason),
        value("TCSMaxNum", slots, "No more are added at run time."),
        value("TCSPolicy", 1, "A thread holds a TCS only during an ECALL."),
        Value(
            key="DisableDebug",
            value=str(int(not debug)),
            reason="INSECURE, on request: the host can read the enclave's memory."
            if debug
            else "The host cannot read the enclave's memory. Create it with the debug flag off.",
            insecure=debug,
        ),
        value("MiscSelect", int(edmm), "1 reports page faults to the enclave, as EDMM needs."),
        value(
            "MiscMask",
            "0xFFFFFFFE" if edmm else "0xFFFFFFFF",
            "It also loads on a machine without EDMM." if edmm else "The signer's default.",
        ),
    ]
    if started := children(request):
        notes.append(f"{started}, and an SDK enclave cannot fork. Leave that to the host's part.")
    if request.env or request.pass_env:
        notes.append("An SDK enclave has no environment. Pass those variables in an ECALL.")
    lines = ["<EnclaveConfiguration>"]
    for each in values:
        lines += [f"  <!-- {each.reason} -->", f"  <{each.key}>{each.value}</{each.key}>"]
    key, make_key = signing_key(request)
    notes.append(f"Keep {key} away from the host: whoever has it can unseal the enclave's data.")
    sign = ["sgx_sign", "sign", "-key", key, "-enclave", f"{request.name}.so"]
    return Draft(
        [ConfigurationFile(name=MAIN_FILE, text="\n".join([*lines, "</EnclaveConfiguration>\n"]))],
        values,
        [*notes, *paging_notes(request, heap + slots * stack)],
        [make_key, [*sign, "-out", f"{request.name}.signed.so", "-config", MAIN_FILE]],
    )
