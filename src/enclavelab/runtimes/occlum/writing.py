"""Occlum.json, the list of files for the image, and the steps to build and run it."""

import json
import os
import re
import shlex
from dataclasses import replace
from functools import partial
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.files import under
from enclavelab.core.units import KIB, MIB, counted, format_size
from enclavelab.jobs.fields import spelled
from enclavelab.runtimes.configuring import public
from enclavelab.runtimes.configuring.image import Image, image_of, uses_glibc
from enclavelab.runtimes.configuring.private_keys import is_secret_file
from enclavelab.runtimes.configuring.request import Draft, Request, files_of
from enclavelab.runtimes.configuring.sizer import Sizer, round_up, with_margin, with_spare
from enclavelab.runtimes.occlum import (
    EDMM_FIRST_BYTES,
    MAIN_FILE,
    MOST_SPACE,
    RUNTIME,
    USUAL_THREADS,
    asked_mounts,
)
from enclavelab.runtimes.occlum.bom import bom_text, further_commands
from enclavelab.runtimes.occlum.build import KEY_SERVER, KEY_SERVER_BOM, build_script

# Those of the file that `occlum init` writes.
_STACK_BYTES, _HEAP_BYTES, _KERNEL_HEAP_BYTES = 4 * MIB, 32 * MIB, 32 * MIB
_DESCRIPTORS = 1024
# An allowance, not a measurement: the library OS buffers each open file and socket.
_KERNEL_BYTES_PER_DESCRIPTOR = 256 * KIB
# Those that Occlum's own demonstration gives the client that fetches the image key.
_CLIENT_BYTES, _CLIENT_KERNEL_BYTES = 600 * MIB, 128 * MIB
_SYSTEM = ("/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr")


def draft(request: Request) -> Draft:
    run, name, changed = request.profiles[0].run, request.name, [*request.env, *request.pass_env]
    request, withheld = public.with_variables(request)
    command, masked = public.masked_command(request)
    image = checked_image(request)
    private = _private_files(request, image)
    need = sizes(request, attests=bool(private))
    # Occlum's parser takes no comments.
    reasons = "\n".join(f"{each.key} = {each.value}\n    {each.reason}\n" for each in need.values)
    listing, script, instance = f"{name}.bom.yaml", f"{name}.build.sh", f"./{name}-instance"
    keys, keys_listing = f"./{name}-key-server", f"{name}.key-server.bom.yaml"
    filling = [
        ["cp", MAIN_FILE, instance],
        ["copy_bom", "--file", listing, "--root", f"{instance}/image"],
        *further_commands(image, run.cwd, f"{instance}/image"),
    ]
    key_server = (keys, keys_listing) if private else None
    texts = {
        MAIN_FILE: json.dumps(configuration(request, need), indent=2) + "\n",
        "Occlum.reasons.txt": reasons,
        listing: bom_text(image, run.cwd, changed),
        script: build_script(instance, filling, key_server, "debug" in request.insecure),
    }
    sign_key, make_sign_key = public.signing_key(request)
    steps = [make_sign_key, ["sh", script, "--sign-key", sign_key]]
    notes = [
        *limit_notes(request),
        *need.paging_notes(),
        *withheld,
        *masked,
        f"'occlum build' erases all that the program has written, so {script} never builds an "
        "instance that exists. Before an update, copy the data out with 'occlum mount'.",
    ]
    if on_host := asked_mounts.folders(request, "hostfs"):
        notes.append(f"The host can read and change all that is in {', '.join(on_host)}.")
    if request.settings.values["edmm"] and request.settings.values["enclave_bytes"]:
        notes.append(
            "Even with EDMM, Occlum adds all of user_space_size at the start, which takes longer "
            "than predicted. Leave enclave_bytes out to add pages as they are used."
        )
    notes += RUNTIME.doubts(request.profiles[0])
    if private:
        image_key = f"{name}.image-key"
        texts[keys_listing] = KEY_SERVER_BOM
        steps[1] += ["--image-key", image_key]
        steps.insert(
            1, public.unless_there(image_key, shlex.join(["occlum", "gen-image-key", image_key]))
        )
        serve = f"cd {shlex.quote(keys)} && occlum run /bin/server {KEY_SERVER} & sleep 10"
        steps.append(["sh", "-c", serve])
        notes.append(
            f"The image is encrypted, because it holds {private[0]}. Keep {sign_key}, {image_key}, "
            f"{keys} and the instance's image/ on a machine that you trust: they give away its "
            f"content. For another host, give {script} --key-server HOST:PORT, and send it only "
            "what 'occlum package' makes. The key server must be running at each start."
        )
    else:
        notes.append(
            f"Keep {sign_key} away from the host, and do not lose it: the key of written files "
            "derives from it and from the processor."
        )
    program = os.path.normpath(run.executable)
    return Draft(
        files_of(texts),
        need.values,
        notes,
        [*steps, ["cd", instance], ["occlum", "run", program, *command[1:]]],
        private_names=[sign_key, f"{name}.image-key", *map(os.path.basename, (instance, keys))],
        enclave_bytes=need.numbers["enclave_bytes"],
        edmm=bool(request.settings.values["edmm"]),
        encrypted=sorted({*private, *_own_files(request, image)}) if private else [],
        host_readable=[*([] if private else _own_files(request, image)), *on_host],
    )


def checked_image(request: Request) -> Image:
    """With the files of each secret folder, whether or not the recording used them."""
    image = image_of(request.profiles)
    secrets = {path for path in request.secrets if os.path.isfile(path)}
    for top in request.secrets:
        secrets.update(os.path.join(at, name) for at, _, names in os.walk(top) for name in names)
    made = [use.path for profile in request.profiles for use in profile.files if use.created]
    for path in (*image.files, *image.folders, *secrets, *made):
        if re.search("[\ud800-\udfff]", path) or (
            public.LOST in path and not os.path.lexists(path)
        ):
            shown = os.fsencode(path).decode(errors="backslashreplace")
            raise BadInput(
                f"The name of {shown} is not UTF-8, and Occlum would change it.",
                "Use UTF-8 names, and record again.",
            )
    image = replace(image, files=sorted({*image.files, *filter(os.path.isfile, secrets)}))
    return asked_mounts.with_mount_points(request, image)


def _private_files(request: Request, image: Image) -> list[str]:
    """Secrets, and data that the program changes. The host can read an image without a key."""
    uses = (use for profile in request.profiles for use in profile.files)
    data = {os.path.normpath(use.path) for use in uses if use.writable or use.written}
    return [
        path
        for path in image.files
        if path in data or any(under(path, top) for top in request.secrets) or is_secret_file(path)
    ]


def _own_files(request: Request, image: Image) -> list[str]:
    uses = (use for profile in request.profiles for use in profile.files)
    code = {os.path.normpath(use.path) for use in uses if use.executed}
    cwd = request.profiles[0].run.cwd
    return [
        path
        for path in image.files
        if path not in code
        and ((cwd != "/" and under(path, cwd)) or not any(under(path, top) for top in _SYSTEM))
    ]


def sizes(request: Request, attests: bool = False) -> Sizer:
    need = Sizer(RUNTIME, request, _STACK_BYTES, arenas=True)
    brk, size = request.most("peak_brk_bytes"), partial(RUNTIME.spelt, "enclave_bytes")
    heap = max(with_margin(brk), _HEAP_BYTES)
    space, why = need.memory(
        need.all_mapped + need.processes * (heap + need.stack),
        f"All processes share it: {format_size(need.all_mapped)} mapped by "
        f"{counted(need.processes, 'process', 'processes')}, a heap and a stack for each",
    )
    if attests and space < _CLIENT_BYTES and not request.settings.values["enclave_bytes"]:
        space, why = _CLIENT_BYTES, "Enough to fetch the image key, and to run."
    values = request.settings.values
    if values["edmm"] and not values["enclave_bytes"]:
        first = "Only this much is added at the start, and EDMM adds the rest as it is used."
        need.set("enclave_bytes", EDMM_FIRST_BYTES, first)
        need.put(MOST_SPACE, size(space), why)
        need.numbers["enclave_bytes"], need.keys[MOST_SPACE] = space, size(space)
    else:
        need.set("enclave_bytes", space, why)
    why = f"{counted(need.all_threads, 'thread')} in all processes together and some to spare, "
    why += f"but no fewer than Occlum's usual {USUAL_THREADS}."
    need.set("thread_slots", max(with_spare(need.all_threads), USUAL_THREADS), why)
    kernel, why = _KERNEL_HEAP_BYTES, "Occlum's usual size"
    if attests:
        kernel, why = _CLIENT_KERNEL_BYTES, "Enough to fetch the image key"
    descriptors = request.most("highest_descriptor") + 1
    if held := asked_mounts.held_bytes(request):
        why += f", three times the {format_size(held)} in ramfs, whose files move as they double"
    kernel = round_up(kernel + 3 * held + descriptors * _KERNEL_BYTES_PER_DESCRIPTOR)
    why += f", and an allowance for {counted(descriptors, 'descriptor')}. "
    why += "No profile shows what the library OS itself uses."
    need.put("resource_limits.kernel_space_heap_size", size(kernel), why)
    need.put("resource_limits.kernel_space_stack_size", "1MB", "Occlum's usual size.")
    need.set("stack_bytes", need.stack, need.stack_reason)
    why = f"brk reached {format_size(brk)}; a quarter more, and at least Occlum's usual size."
    why += " Each process takes it out of user space."
    need.put("process.default_heap_size", size(heap), why)
    why = "Required, but it limits nothing: it only adds to the RLIMIT_AS that is reported."
    need.put("process.default_mmap_size", size(with_margin(need.mapped)), why)
    need.set("edmm", int(request.settings.values["edmm"]), "The setting edmm.")
    debug = "debug" in request.insecure
    need.put("metadata.debuggable", debug, public.DEBUG if debug else public.NO_DEBUG, debug)
    return need


def configuration(request: Request, need: Sizer) -> dict[str, Any]:
    """The content of Occlum.json."""
    no_id = {"high": "0x0", "low": "0x0"}
    layers = [
        {"target": "/", "type": "sefs", "source": "./build/mount/__ROOT", "options": {"MAC": ""}},
        {"target": "/", "type": "sefs", "source": "./run/mount/__ROOT"},
    ]
    variables = {"OCCLUM": "yes", **request.env}
    document: dict[str, Any] = {
        "resource_limits": {},
        "process": {},
        "entry_points": [os.path.normpath(request.profiles[0].run.executable)],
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
        "mount": [
            {"target": "/", "type": "unionfs", "options": {"layers": layers}},
            *asked_mounts.entries(request),
        ],
    }
    for each in need.values:
        table, key = each.key.split(".")
        document[table][key] = spelled(each.value)
    return document


def limit_notes(request: Request) -> list[str]:
    notes = []
    if started := request.children():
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
    if (highest := request.most("highest_descriptor")) >= _DESCRIPTORS:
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
