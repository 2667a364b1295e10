"""SGX-LKL's variables, for its Open Enclave and its legacy launcher alike."""

import json
import os

from enclavelab.core.errors import BadInput
from enclavelab.core.units import KIB, MIB, PAGE_BYTES, counted, format_size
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
from enclavelab.runtimes.configuring.image import uses_glibc
from enclavelab.runtimes.configuring.public import (
    private_key_notes,
    public_command,
    with_public_variables,
)
from enclavelab.runtimes.configuring.request import Draft, Request
from enclavelab.runtimes.configuring.scheduling import enclave_threads, knob, syscall_threads
from enclavelab.runtimes.configuring.variables import variables_text

MAIN_FILE = "enclave-config.json"
# SGX-LKL's defaults and limits.
_STACK_BYTES, _HEAP_BYTES, _USER_THREADS, _STHREADS, _LEGACY_TCS = 512 * KIB, 200 * MIB, 256, 4, 8
_MOST = {"SGXLKL_ETHREADS": 1024, "SGXLKL_STHREADS": 1024, "SGXLKL_MAX_USER_THREADS": 65536}
# 32 MiB for the Linux kernel, and as much for Open Enclave's heap.
_OWN_BYTES = 64 * MIB
# An allowance: the kernel's threads are user-level threads too.
_KERNEL_THREADS = 64
_HOST_FILE, _DISK = "host-config.json", "DISK.img"
_KEYS = {
    "SGXLKL_ETHREADS": "ethreads",
    "SGXLKL_MAX_USER_THREADS": "max_user_threads",
    "SGXLKL_ESPINS": "espins",
    "SGXLKL_ESLEEP": "esleep",
    "SGXLKL_STACK_SIZE": "stacksize",
}
"""The enclave configuration's names for the variables, which a release build does not read."""


def draft(request: Request) -> Draft:
    request, notes = with_public_variables(request)
    command, masked = public_command(request)
    run, variables = request.profiles[0].run, variables_for(request)
    texts = {each.key: each.value for each in variables}
    heap, name = int(texts["SGXLKL_HEAP"]), f"{request.name}.sgx-lkl.env"
    # The Open Enclave launcher has no variable for either.
    enclave = {
        "format_version": 1,
        "cwd": run.cwd,
        "image_sizes": {"num_heap_pages": heap // PAGE_BYTES},
    }
    command = [os.path.normpath(run.executable), *command[1:]]
    documents: dict[str, object] = {MAIN_FILE: enclave}
    if "debug" in request.insecure:
        steps = [
            [".", f"./{name}"],
            ["sgx-lkl-run-oe", "--hw-debug", f"--enclave-config={MAIN_FILE}", _DISK, *command],
        ]
        notes += [*masked, "INSECURE, on request: the host can read the enclave's memory."]
    elif masked:
        raise BadInput(
            f"An argument holds a secret, and a release build takes arguments only from the "
            f"public {MAIN_FILE}.",
            "Have the program read it from a file on an encrypted disk, and record again.",
        )
    else:
        enclave |= {key: int(texts[variable]) for variable, key in _KEYS.items()}
        enclave |= {"mode": "hw_release", "args": command, "host_import_env": [*request.pass_env]}
        enclave["env"] = [f"{variable}={text}" for variable, text in request.env.items()]
        documents[_HOST_FILE] = {"root": {"image_path": _DISK}}
        files = [f"--host-config={_HOST_FILE}", f"--enclave-config={MAIN_FILE}"]
        steps = [["sgx-lkl-run-oe", "--hw-release", *files, _DISK]]
        notes.append(
            "Build SGX-LKL with RELEASE=true, and with Debug=0 in its config/eeid-params.conf. "
            f"Only its debug and legacy builds read {name}."
        )
    text = variables_text("For SGX-LKL. Source it.", variables, request.env)
    return Draft(
        [
            ConfigurationFile(name=name, text=text),
            *(
                ConfigurationFile(name=file, text=json.dumps(document, indent=2) + "\n")
                for file, document in documents.items()
            ),
        ],
        variables,
        [*_notes(request, int(texts["SGXLKL_ETHREADS"])), *notes, *paging_notes(request, heap)],
        steps,
    )


def variables_for(request: Request) -> list[Value]:
    settings, run = request.settings, request.profiles[0].run
    stack, stack_reason = stack_size(request, _STACK_BYTES)
    need = demand(request, stack, arenas=False)
    heap, heap_reason = memory_size(
        request,
        max(need.mapped_bytes + _KERNEL_THREADS * stack + _OWN_BYTES, _HEAP_BYTES),
        f"{format_size(need.mapped_bytes)} mapped, with the kernel's memory and stacks, "
        f"or the default of {format_size(_HEAP_BYTES)} if that is more",
    )
    inside = enclave_threads("SGXLKL_ETHREADS", settings, need.threads)
    variables = [
        value("SGXLKL_HEAP", heap, heap_reason),
        value("SGXLKL_STACK_SIZE", stack, stack_reason),
        value(
            "SGXLKL_MAX_USER_THREADS",
            max(with_spare(need.threads) + _KERNEL_THREADS, _USER_THREADS),
            f"The program's {counted(need.threads, 'thread')}, the kernel's and some to spare, "
            "and at least the default.",
        ),
        inside,
        knob("SGXLKL_ESPINS", settings, "espins", 500),
        knob("SGXLKL_ESLEEP", settings, "esleep", 16_000),
        syscall_threads(
            "SGXLKL_STHREADS",
            settings,
            max(int(inside.value), _STHREADS),
            "One for each enclave thread, and at least the default.",
        ),
        knob("SGXLKL_SSPINS", settings, "sspins", 100),
        knob("SGXLKL_SSLEEP", settings, "ssleep", 4000),
        value("SGXLKL_MMAP_FILES", "Shared", "The legacy launcher maps no files by default."),
        value("SGXLKL_CWD", run.cwd, "The folder that the program was recorded in."),
    ]
    for each in variables:
        if each.key in _MOST and int(each.value) > _MOST[each.key]:
            raise BadInput(
                f"{each.key} would be {each.value}, and SGX-LKL takes at most {_MOST[each.key]}.",
                "Ask for fewer threads.",
            )
    if imported := [*request.env, *request.pass_env]:
        if listed := [name for name in imported if "," in name]:
            raise BadInput(f"SGX-LKL cannot pass on {listed[0]!r}.", "Use a name with no comma.")
        reason = "Those named with --env and --pass-env."
        variables.append(value("SGXLKL_HOST_IMPORT_ENV", ",".join(imported), reason))
    return variables


def _notes(request: Request, ethreads: int) -> list[str]:
    notes = []
    if started := children(request):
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
        *private_key_notes(request, "Put it only on an encrypted disk."),
    ]
