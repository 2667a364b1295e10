"""Occlum.json, and the list of files for the image."""

import json
import os
from typing import Any

from enclavelab.configure.demand import (
    children,
    demand,
    memory_size,
    paging_notes,
    round_up,
    stack_size,
    value,
    with_margin,
    with_spare,
)
from enclavelab.configure.image import image_of, uses_glibc
from enclavelab.configure.occlum_bom import bom_text
from enclavelab.configure.request import Draft, Request
from enclavelab.core.units import KIB, MIB, counted, format_size
from enclavelab.results.configuration import ConfigurationFile, Value

MAIN_FILE = "Occlum.json"

# Those of the file that `occlum init` writes.
_STACK_BYTES, _HEAP_BYTES, _KERNEL_HEAP_BYTES, _THREADS = 4 * MIB, 32 * MIB, 32 * MIB, 32
_DESCRIPTORS = 1024
# An allowance, not a measurement: the library OS buffers each open file and socket.
_KERNEL_BYTES_PER_DESCRIPTOR = 256 * KIB


def draft(request: Request) -> Draft:
    run = request.profiles[0].run
    program = os.path.normpath(run.executable)
    document = _skeleton(request, program)
    values, user_space = _limits(request)
    for each in values:
        table, key = each.key.split(".")
        is_size = each.value.endswith("B")
        document[table][key] = each.value if is_size else json.loads(each.value)
    # Occlum's parser takes no comments.
    reasons = "\n".join(f"{each.key} = {each.value}\n    {each.reason}\n" for each in values)
    bom, left_out = bom_text(image_of(request.profiles), run.cwd)
    notes = [*_notes(request), *paging_notes(request, user_space)]
    if left_out:
        notes.append(
            f"copy_bom cannot take {counted(len(left_out), 'path')} with '$' or a control "
            f"character, such as {left_out[0]!r}. Copy them into the image yourself."
        )
    listing, instance = f"{request.name}.bom.yaml", f"./{request.name}-instance"
    return Draft(
        [
            ConfigurationFile(name=MAIN_FILE, text=json.dumps(document, indent=2) + "\n"),
            ConfigurationFile(name="Occlum.reasons.txt", text=reasons),
            ConfigurationFile(name=listing, text=bom),
        ],
        values,
        notes,
        [
            ["occlum", "new", instance],
            ["cp", "Occlum.json", instance],
            ["copy_bom", "--file", listing, "--root", f"{instance}/image"],
            ["cd", instance],
            ["occlum", "build"],
            ["occlum", "run", program, *run.command[1:]],
        ],
    )


def _limits(request: Request) -> tuple[list[Value], int]:
    stack, stack_reason = stack_size(request, _STACK_BYTES)
    need = demand(request, stack)
    heap = max(with_margin(need.brk_bytes), _HEAP_BYTES)
    user_space, space_reason = memory_size(
        request,
        need.all_mapped_bytes + need.processes * (heap + stack),
        f"All processes share it: {format_size(need.all_mapped_bytes)} mapped by "
        f"{counted(need.processes, 'process', 'processes')}, a heap and a stack for each",
    )
    descriptors = _highest_descriptor(request) + 1
    edmm, debug = bool(request.settings.values["edmm"]), "debug" in request.insecure
    return [
        value("resource_limits.user_space_size", _size(user_space), space_reason),
        value(
            "resource_limits.max_num_of_threads",
            max(with_spare(need.all_threads), _THREADS),
            f"{counted(need.all_threads, 'thread')} in all processes together and some to spare, "
            f"but no fewer than Occlum's usual {_THREADS}.",
        ),
        value(
            "resource_limits.kernel_space_heap_size",
            _size(round_up(_KERNEL_HEAP_BYTES + descriptors * _KERNEL_BYTES_PER_DESCRIPTOR)),
            f"Occlum's usual size, and an allowance for {counted(descriptors, 'descriptor')}. "
            "No profile shows what the library OS itself uses.",
        ),
        value("resource_limits.kernel_space_stack_size", "1MB", "Occlum's usual size."),
        value("process.default_stack_size", _size(stack), stack_reason),
        value(
            "process.default_heap_size",
            _size(heap),
            f"brk reached {format_size(need.brk_bytes)}; a quarter more, and at least Occlum's "
            "usual size. Each process takes it out of user space.",
        ),
        value(
            "process.default_mmap_size",
            _size(with_margin(need.mapped_bytes)),
            "Required, but it limits nothing: it only adds to the RLIMIT_AS that is reported.",
        ),
        value("feature.enable_edmm", json.dumps(edmm), "The setting edmm."),
        Value(
            key="metadata.debuggable",
            value=json.dumps(debug),
            reason="INSECURE, on request: the host can read the enclave's memory."
            if debug
            else "The host cannot read the enclave's memory.",
            insecure=debug,
        ),
    ], user_space


def _skeleton(request: Request, program: str) -> dict[str, Any]:
    no_id = {"high": "0x0", "low": "0x0"}
    layers = [
        {"target": "/", "type": "sefs", "source": "./build/mount/__ROOT", "options": {"MAC": ""}},
        {"target": "/", "type": "sefs", "source": "./run/mount/__ROOT"},
    ]
    variables = {"OCCLUM": "yes", **request.env}
    return {
        "resource_limits": {},
        "process": {},
        "entry_points": [program],
        "env": {
            "default": [f"{name}={text}" for name, text in variables.items()],
            "untrusted": list(request.pass_env),
        },
        "metadata": {
            "product_id": 0,
            "version_number": 0,
            "enable_kss": False,
            "family_id": no_id,
            "ext_prod_id": no_id,
        },
        "feature": {"amx": 0, "pkru": 0, "io_uring": 0, "enable_posix_shm": False},
        "mount": [{"target": "/", "type": "unionfs", "options": {"layers": layers}}],
    }


def _notes(request: Request) -> list[str]:
    notes = []
    if started := children(request):
        forks = any(
            child.parent is not None
            and child.executable == profile.processes[child.parent].executable
            for profile in request.profiles
            for child in profile.processes
        )
        notes.append(
            f"{started}, and Occlum does not support fork. "
            + (
                "A child goes on running its parent's program, so use threads instead."
                if forks
                else "Check that they are started with vfork or posix_spawn."
            )
        )
    if (highest := _highest_descriptor(request)) >= _DESCRIPTORS:
        notes.append(
            f"The program used descriptor {highest:,}. Occlum starts it with a limit of "
            f"{_DESCRIPTORS:,}, which it must raise with setrlimit."
        )
    if uses_glibc(request.profiles):
        notes.append(
            "Occlum replaces glibc with its own build. The program must be position-independent, "
            "and need no newer glibc than that one."
        )
    notes.append(
        "The program starts in /, and what it writes stays in the instance's encrypted file "
        "system. The host chooses its arguments."
    )
    return notes


def _highest_descriptor(request: Request) -> int:
    return max(each.highest_descriptor for p in request.profiles for each in p.processes)


def _size(size: int) -> str:
    return f"{size // KIB}KB" if size % MIB else f"{size // MIB}MB"
