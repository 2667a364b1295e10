"""SCONE's variables, and its sgx-musl.conf."""

import os

from enclavelab.core.units import MIB, counted, format_size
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
from enclavelab.runtimes.configuring.public import (
    private_key_notes,
    public_command,
    signing_key,
    with_public_variables,
)
from enclavelab.runtimes.configuring.request import Draft, Request
from enclavelab.runtimes.configuring.scheduling import enclave_threads, knob, syscall_threads
from enclavelab.runtimes.configuring.variables import HERE, variables_text
from enclavelab.runtimes.elf import linking

MAIN_FILE = "sgx-musl.conf"
# SCONE's defaults.
_STACK_BYTES, _HEAP_BYTES, _SLOTS, _TCS = 2 * MIB, 64 * MIB, 256, 8


def draft(request: Request) -> Draft:
    request, withheld = with_public_variables(request)
    command, masked = public_command(request)
    settings, debug = request.settings, "debug" in request.insecure
    stack, stack_reason = stack_size(request, _STACK_BYTES)
    need = demand(request, stack)
    heap, heap_reason = memory_size(
        request,
        max(need.mapped_bytes + stack, _HEAP_BYTES),
        f"The {format_size(need.mapped_bytes)} that the largest process maps and a stack, "
        f"or SCONE's default of {format_size(_HEAP_BYTES)} if that is more",
    )
    inside = enclave_threads("e lines", settings, need.threads)
    ethreads = int(inside.value)
    outside = syscall_threads(
        "s lines", settings, ethreads, "One for each enclave thread; SCONE starts more on demand."
    )
    sthreads = int(outside.value)
    queues = min(ethreads, sthreads)
    variables = [
        value("SCONE_MODE", "HW", "Fail without SGX. The default, AUTO, would simulate it."),
        value("SCONE_HEAP", f"{heap // MIB}M", heap_reason),
        value("SCONE_STACK", stack, stack_reason),
        value(
            "SCONE_CONFIG",
            HERE + MAIN_FILE,
            f"Its e lines are the enclave threads. {inside.reason} "
            f"Its s lines are the syscall threads. {outside.reason}",
        ),
        value("SCONE_QUEUES", queues, "As many as can each have both kinds of thread."),
        value(
            "SCONE_SLOTS",
            max(1 << with_spare(need.threads).bit_length(), _SLOTS),
            f"More than the program's {counted(need.threads, 'thread')}, and at least the default.",
        ),
        value(
            "SCONE_TCS",
            max(with_spare(ethreads), _TCS),
            "One for each enclave thread and some to spare, and at least the default.",
        ),
        knob("SCONE_ESPINS", settings, "espins", 10_000),
        knob("SCONE_SSPINS", settings, "sspins", 100),
        knob("SCONE_SSLEEP", settings, "ssleep", 4000),
    ]
    notes = [
        "These apply only to a program that was built for SCONE. Any other ignores them and runs "
        "outside an enclave; with SCONE_VERSION=1, a SCONE program prints its mode.",
        *paging_notes(request, heap),
        *withheld,
        *masked,
        *private_key_notes(request, "Encrypt it with SCONE's file shield."),
    ]
    if library := _loaded_later(request):
        variables.append(
            Value(
                key="SCONE_ALLOW_DLOPEN",
                value="2" if debug else "1",
                reason=f"The program loads {library} after its start. "
                + (
                    "INSECURE, on request: the host can replace such a library."
                    if debug
                    else "SCONE's file shield must protect it, and the policy must set this too."
                ),
                insecure=debug,
            )
        )
    if started := children(request):
        variables.append(value("SCONE_FORK", 1, f"{started}."))
        notes.append(f"{started}. Each is an enclave with a heap of {format_size(heap)}.")
    if "esleep" in settings.overridden:
        notes.append("SCONE documents nothing like the setting esleep, so it is left out.")
    if "ssleep" in settings.overridden:
        notes.append("SCONE documents no unit for SCONE_SSLEEP. It is given in ns, as in SGX-LKL.")
    name = f"{request.name}.scone.env"
    text = variables_text("For SCONE. Source it in its own folder.", variables, request.env)
    run = request.profiles[0].run
    steps = [[".", f"./{name}"], ["cd", run.cwd], command]
    if not debug:
        # It signs a program in place, so it is given a copy. Its default key is for debugging.
        key, make_key = signing_key(request)
        signed = f"./{request.name}.signed"
        steps[1:] = [
            make_key,
            ["cp", run.executable, signed],
            ["scone-signer", "sign", "--production", "--env", f"--key={key}", signed],
            [
                "sh",
                "-c",
                'cd "$1" && shift && exec "$OLDPWD/$0" "$@"',
                signed,
                run.cwd,
                *command[1:],
            ],
        ]
        notes.append(
            f"{run.executable} must be the build for SCONE by then. Keep {key} away from the host."
        )
    return Draft(
        [
            ConfigurationFile(name=name, text=text),
            ConfigurationFile(name=MAIN_FILE, text=threads_text(ethreads, sthreads)),
        ],
        [*variables, inside, outside],
        notes,
        steps,
    )


def _loaded_later(request: Request) -> str | None:
    """A library that was loaded though nothing is linked against it."""
    paths = {use.path for profile in request.profiles for use in profile.files if use.executed}
    programs = {p.files[each.executable].path for p in request.profiles for each in p.processes}
    links = {path: link for path in paths | programs if (link := linking(path))}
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
