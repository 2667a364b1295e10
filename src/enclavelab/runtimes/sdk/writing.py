"""Enclave.config.xml, for the signing tool of Intel's SGX SDK."""

from enclavelab.core.units import KIB, MIB, counted, format_size
from enclavelab.runtimes.configuring import public
from enclavelab.runtimes.configuring.request import Draft, Request, files_of
from enclavelab.runtimes.configuring.sizer import Sizer, with_spare
from enclavelab.runtimes.sdk import MAIN_FILE, RUNTIME

_STACK_BYTES = 256 * KIB


def sizes(request: Request) -> Sizer:
    need = Sizer(RUNTIME, request, _STACK_BYTES, arenas=False)
    edmm, debug = bool(request.settings.values["edmm"]), "debug" in request.insecure
    need.put("ProdID", 0, "Yours to choose.")
    need.put("ISVSVN", 0, "Raise it with each security fix.")
    need.set("stack_bytes", need.stack, need.stack_reason)
    need.put("StackMinSize", hex(need.stack), "The whole stack is there at the start.")
    heap, why = need.memory(need.mapped, f"The {format_size(need.mapped)} that the program maps")
    need.set("enclave_bytes", heap, why)
    need.put("HeapInitSize", hex(heap), "The heap of a machine without EDMM, which cannot grow.")
    why = "With EDMM the heap grows from this." if edmm else "The whole heap is there at the start."
    need.put("HeapMinSize", hex(min(heap, MIB) if edmm else heap), why)
    why = f"{counted(need.threads, 'thread')} and some to spare."
    if workers := _workers(request, need):
        why += f" {workers} more for trusted switchless workers, which each keep one."
    need.set("thread_slots", with_spare(need.threads) + workers, why)
    need.put("TCSMaxNum", need.numbers["thread_slots"], "No more are added at run time.")
    need.put("TCSPolicy", 1, "A thread holds a TCS only during an ECALL.")
    why = f"{public.NO_DEBUG} Create it with the debug flag off."
    need.put("DisableDebug", int(not debug), public.DEBUG if debug else why, insecure=debug)
    need.put("MiscSelect", int(edmm), "1 reports page faults to the enclave, as EDMM needs.")
    why = "It also loads on a machine without EDMM." if edmm else "The signer's default."
    need.put("MiscMask", "0xFFFFFFFE" if edmm else "0xFFFFFFFF", why)
    return need


def draft(request: Request) -> Draft:
    need, values = sizes(request), request.settings.values
    notes = ["The sizes are for the whole program. If only a part moves in, it needs less."]
    if workers := _workers(request, need):
        notes.append(
            f"In sgx_uswitchless_config_t, set num_uworkers = {workers}, retries_before_fallback "
            f"= {values['retries_before_fallback']:.0f} and retries_before_sleep = "
            f"{values['retries_before_sleep']:.0f}, and num_tworkers to at most {workers}."
        )
    if started := request.children():
        notes.append(f"{started}, and an SDK enclave cannot fork. Leave that to the host's part.")
    if request.env or request.pass_env:
        notes.append("An SDK enclave has no environment. Pass those variables in an ECALL.")
    key, make_key = public.signing_key(request)
    notes.append(f"Keep {key} away from the host: whoever has it can unseal the enclave's data.")
    notes += need.paging_notes(need.numbers["thread_slots"] * need.stack)
    lines = (f"  <!-- {v.reason} -->\n  <{v.key}>{v.value}</{v.key}>\n" for v in need.values)
    text = f"<EnclaveConfiguration>\n{''.join(lines)}</EnclaveConfiguration>\n"
    sign = ["sgx_sign", "sign", "-key", key, "-enclave", f"{request.name}.so"]
    sign += ["-out", f"{request.name}.signed.so", "-config", MAIN_FILE]
    return Draft(
        files_of({MAIN_FILE: text}),
        need.values,
        notes,
        [make_key, sign],
        private_names=[key],
        enclave_bytes=need.numbers["enclave_bytes"],
        edmm=bool(values["edmm"]),
        starts_enclave=False,
    )


def _workers(request: Request, need: Sizer) -> int:
    is_switchless = request.settings.calling == "switchless"
    return (int(request.settings.values["responders"]) or need.threads) if is_switchless else 0
