"""SGX-LKL's variables, for its Open Enclave and its legacy launcher alike."""

import json
import os

from enclavelab.core.errors import BadInput
from enclavelab.core.units import KIB, MIB, PAGE_BYTES, counted, format_size
from enclavelab.runtimes.configuring import public
from enclavelab.runtimes.configuring.image import uses_glibc
from enclavelab.runtimes.configuring.request import Draft, Request, files_of
from enclavelab.runtimes.configuring.sizer import Sizer, with_spare
from enclavelab.runtimes.configuring.variables import variables_text
from enclavelab.runtimes.sgx_lkl import MAIN_FILE, RUNTIME

# SGX-LKL's defaults and limits.
_STACK_BYTES, _HEAP_BYTES, _USER_THREADS, _STHREADS, _LEGACY_TCS = 512 * KIB, 200 * MIB, 256, 4, 8
_MOST = {"thread_slots": 65536, "ethreads": 1024, "sthreads": 1024}
# 32 MiB for the Linux kernel, and as much for Open Enclave's heap.
_OWN_BYTES = 64 * MIB
# An allowance: the kernel's threads are user-level threads too.
_KERNEL_THREADS = 64
_HOST_FILE, _DISK = "host-config.json", "DISK.img"


def draft(request: Request) -> Draft:
    request, notes = public.with_variables(request)
    command, masked = public.masked_command(request)
    run, need, name = request.profiles[0].run, sizes(request), f"{request.name}.sgx-lkl.env"
    numbers = need.numbers
    # The Open Enclave launcher has no variable for either.
    pages = {"num_heap_pages": numbers["enclave_bytes"] // PAGE_BYTES}
    enclave = {"format_version": 1, "cwd": run.cwd, "image_sizes": pages}
    command = [os.path.normpath(run.executable), *command[1:]]
    documents: dict[str, object] = {MAIN_FILE: enclave}
    if "debug" in request.insecure:
        steps = [
            [".", f"./{name}"],
            ["sgx-lkl-run-oe", "--hw-debug", f"--enclave-config={MAIN_FILE}", _DISK, *command],
        ]
        notes += [*masked, public.DEBUG]
    elif masked:
        raise BadInput(
            f"An argument holds a secret, and a release build takes arguments only from the "
            f"public {MAIN_FILE}.",
            "Have the program read it from a file on an encrypted disk, and record again.",
        )
    else:
        # A release build reads no variables.
        enclave |= {"ethreads": numbers["ethreads"], "max_user_threads": numbers["thread_slots"]}
        enclave |= {key: numbers[key] for key in ("espins", "esleep")}
        enclave["stacksize"] = need.stack
        enclave |= {"mode": "hw_release", "args": command, "host_import_env": [*request.pass_env]}
        enclave["env"] = [f"{variable}={text}" for variable, text in request.env.items()]
        documents[_HOST_FILE] = {"root": {"image_path": _DISK}}
        files = [f"--host-config={_HOST_FILE}", f"--enclave-config={MAIN_FILE}"]
        steps = [["sgx-lkl-run-oe", "--hw-release", *files, _DISK]]
        notes.append(
            "Build SGX-LKL with RELEASE=true, and with Debug=0 in its config/eeid-params.conf. "
            f"Only its debug and legacy builds read {name}."
        )
    texts = {name: variables_text("For SGX-LKL. Source it.", need.values, request.env)}
    texts |= {file: json.dumps(document, indent=2) + "\n" for file, document in documents.items()}
    notes = [*_notes(request, numbers["ethreads"]), *notes, *need.paging_notes()]
    return Draft(
        files_of(texts),
        need.values,
        notes,
        steps,
        private_names=[f"{_DISK}*"],
        enclave_bytes=numbers["enclave_bytes"],
    )


def sizes(request: Request) -> Sizer:
    need = Sizer(RUNTIME, request, _STACK_BYTES, arenas=False)
    heap = need.memory(
        max(need.mapped + _KERNEL_THREADS * need.stack + _OWN_BYTES, _HEAP_BYTES),
        f"{format_size(need.mapped)} mapped, with the kernel's memory and stacks, "
        f"or the default of {format_size(_HEAP_BYTES)} if that is more",
    )
    need.set("enclave_bytes", *heap)
    need.set("stack_bytes", need.stack, need.stack_reason)
    slots = max(with_spare(need.threads) + _KERNEL_THREADS, _USER_THREADS)
    why = f"The program's {counted(need.threads, 'thread')}, the kernel's and some to spare"
    need.set("thread_slots", slots, f"{why}, and at least the default.")
    need.set("ethreads", *need.enclave_threads())
    need.knobs(espins=500, esleep=16_000)
    why = "One for each enclave thread, and at least the default."
    need.set("sthreads", *need.choice("sthreads", max(need.numbers["ethreads"], _STHREADS), why))
    need.knobs(sspins=100, ssleep=4000)
    need.put("SGXLKL_MMAP_FILES", "Shared", "The legacy launcher maps no files by default.")
    why = "The folder that the program was recorded in."
    need.put("SGXLKL_CWD", request.profiles[0].run.cwd, why)
    for name, most in _MOST.items():
        if (number := need.numbers[name]) > most:
            cause = f"{RUNTIME.key(name)} would be {number}, and SGX-LKL takes at most {most}."
            raise BadInput(cause, "Ask for fewer threads.")
    if imported := [*request.env, *request.pass_env]:
        if listed := [name for name in imported if "," in name]:
            raise BadInput(f"SGX-LKL cannot pass on {listed[0]!r}.", "Use a name with no comma.")
        reason = "Those named with --env and --pass-env."
        need.put("SGXLKL_HOST_IMPORT_ENV", ",".join(imported), reason)
    return need


def _notes(request: Request, ethreads: int) -> list[str]:
    notes = []
    if started := request.children():
        notes.append(f"{started}, and SGX-LKL runs only one: it cannot fork. Use threads.")
    if uses_glibc(request.profiles):
        notes.append("The program uses glibc. SGX-LKL needs a build that is linked against musl.")
    if request.profiles[0].run.port is not None:
        notes.append("A server needs a TAP device, named in SGXLKL_TAP. It listens on 10.0.1.1.")
    if ethreads > _LEGACY_TCS:
        notes.append(f"Build the legacy branch with NUM_TCS={ethreads}; it has {_LEGACY_TCS}.")
    return [
        *notes,
        f"sgx-lkl-run-oe takes its heap from {MAIN_FILE}, and has no syscall threads. The "
        "legacy sgx-lkl-run takes SGXLKL_HEAP only with a signing key in SGXLKL_KEY.",
        f"The host can read and change {_DISK} unless you make it with 'sgx-lkl-disk create "
        "--encrypt --integrity'.",
        *public.private_key_notes(request, "Put it only on an encrypted disk."),
    ]
