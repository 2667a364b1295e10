"""SCONE's variables, and its sgx-musl.conf."""

import os

from enclavelab.core.units import MIB, counted, format_size
from enclavelab.runtimes.configuring import public
from enclavelab.runtimes.configuring.request import Draft, Request, files_of
from enclavelab.runtimes.configuring.sizer import Sizer, with_spare
from enclavelab.runtimes.configuring.variables import HERE, variables_text
from enclavelab.runtimes.elf import linking
from enclavelab.runtimes.scone import MAIN_FILE, RUNTIME

# SCONE's defaults.
_STACK_BYTES, _HEAP_BYTES, _SLOTS, _TCS = 2 * MIB, 64 * MIB, 256, 8


def sizes(request: Request) -> Sizer:
    need = Sizer(RUNTIME, request, _STACK_BYTES, arenas=True)
    ethreads, inside = need.enclave_threads()
    outside = "One for each enclave thread; SCONE starts more on demand."
    sthreads, outside = need.choice("sthreads", ethreads, outside)
    need.numbers |= {"ethreads": ethreads, "sthreads": sthreads}
    need.put("SCONE_MODE", "HW", "Fail without SGX. The default, AUTO, would simulate it.")
    heap = need.memory(
        max(need.mapped + need.stack, _HEAP_BYTES),
        f"The {format_size(need.mapped)} that the largest process maps and a stack, "
        f"or SCONE's default of {format_size(_HEAP_BYTES)} if that is more",
    )
    need.set("enclave_bytes", *heap)
    need.set("stack_bytes", need.stack, need.stack_reason)
    why = f"Its e lines are the enclave threads. {inside} Its s lines are the syscall threads."
    need.put("SCONE_CONFIG", HERE + MAIN_FILE, f"{why} {outside}")
    why = "As many as can each have both kinds of thread."
    need.put("SCONE_QUEUES", min(ethreads, sthreads), why)
    why = f"More than the program's {counted(need.threads, 'thread')}, and at least the default."
    need.put("SCONE_SLOTS", max(1 << with_spare(need.threads).bit_length(), _SLOTS), why)
    why = "One for each enclave thread and some to spare, and at least the default."
    need.put("SCONE_TCS", max(with_spare(ethreads), _TCS), why)
    need.knobs(espins=10_000, sspins=100, ssleep=4000)
    if library := _loaded_later(request):
        why = "SCONE's file shield must protect it, and the policy must set this too."
        if debug := "debug" in request.insecure:
            why = "INSECURE, on request: the host can replace such a library."
        why = f"The program loads {library} after its start. {why}"
        need.put("SCONE_ALLOW_DLOPEN", 2 if debug else 1, why, insecure=debug)
    if started := request.children():
        need.put("SCONE_FORK", 1, f"{started}.")
    need.put("e lines", ethreads, inside)
    need.put("s lines", sthreads, outside)
    return need


def draft(request: Request) -> Draft:
    request, withheld = public.with_variables(request)
    command, masked = public.masked_command(request)
    need, run, name = sizes(request), request.profiles[0].run, f"{request.name}.scone.env"
    notes = [
        "Only a program that was built for SCONE reads these files. Any other runs outside an "
        "enclave. To check yours, set SCONE_VERSION=1: a SCONE program then prints its mode.",
        *need.paging_notes(),
        *withheld,
        *masked,
        *public.private_key_notes(request, "Encrypt it with SCONE's file shield."),
    ]
    if started := request.children():
        heap = format_size(need.numbers["enclave_bytes"])
        notes.append(f"{started}. Each is an enclave with a heap of {heap}.")
    if "esleep" in request.settings.overridden:
        notes.append("SCONE documents nothing like the setting esleep, so it is left out.")
    if "ssleep" in request.settings.overridden:
        notes.append("SCONE documents no unit for SCONE_SSLEEP. It is given in ns, as in SGX-LKL.")
    steps = [["cd", run.cwd], command]
    if "debug" not in request.insecure:
        # It signs a program in place, so it is given a copy. Its default key is for debugging.
        key, make_key = public.signing_key(request)
        signed, start = f"./{request.name}.signed", 'cd "$1" && shift && exec "$OLDPWD/$0" "$@"'
        steps = [
            make_key,
            ["cp", run.executable, signed],
            ["scone-signer", "sign", "--production", "--env", f"--key={key}", signed],
            ["sh", "-c", start, signed, run.cwd, *command[1:]],
        ]
        notes.append(f"First rebuild {run.executable} for SCONE. Keep {key} away from the host.")
    variables = [each for each in need.values if each.key.startswith("SCONE_")]
    texts = {
        name: variables_text("For SCONE. Source it in its own folder.", variables, request.env),
        MAIN_FILE: threads_text(need.numbers["ethreads"], need.numbers["sthreads"]),
    }
    return Draft(
        files_of(texts),
        need.values,
        notes,
        [[".", f"./{name}"], *steps],
        private_names=[public.signing_key(request)[0], f"{request.name}.signed"],
        enclave_bytes=need.numbers["enclave_bytes"],
    )


def _loaded_later(request: Request) -> str | None:
    """A library that was loaded though nothing is linked against it."""
    paths = {use.path for profile in request.profiles for use in profile.files if use.executed}
    programs = {p.files[each.executable].path for p in request.profiles for each in p.processes}
    links = {path: link for path in paths | programs if (link := linking(path, request.root))}
    linked = {
        os.path.basename(name)
        for link in links.values()
        for name in (*link.needed, link.loader or "")
    }
    later = (p for p in links.keys() - programs if ".so" in p and os.path.basename(p) not in linked)
    return min(later, default=None)


def threads_text(ethreads: int, sthreads: int) -> str:
    """sgx-musl.conf, with no thread pinned. SCONE documents no comments for it."""
    queues = min(ethreads, sthreads)
    lines = [f"Q {queues}"]
    for kind, count in (("e", ethreads), ("s", sthreads)):
        lines += [f"{kind} -1 {index % queues} 0" for index in range(count)]
    return "\n".join(lines) + "\n"
