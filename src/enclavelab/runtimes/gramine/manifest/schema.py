"""The keys of Gramine 1.9, and the values that it takes when it renders, signs and starts."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from enclavelab.core.errors import BadInput, nearest
from enclavelab.core.nesting import Key, split
from enclavelab.core.units import PAGE_BYTES, parse_size
from enclavelab.profiles.sizing import manifest_size
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.gramine.keys import (
    BRK,
    MOST_EXITLESS_SLOTS,
    MOST_RESPONDERS,
    MOST_SLOTS,
    STACK,
    size_bytes,
)
from enclavelab.runtimes.gramine.manifest.syscalls import MOCKABLE
from enclavelab.runtimes.reading.configuration import RuntimeFile, Unknown
from enclavelab.runtimes.reading.schema import conform, has_type, require


def _size(file: RuntimeFile, key: Key) -> None:
    if not has_type(file, key, str) or size_bytes(file.written(key)) is not None:
        return
    try:
        example = manifest_size(parse_size(file.written(key)[:30]))
    except BadInput:
        example = "512M"
    fix = f'Write a whole number and K, M or G, such as "{example}".'
    file.refuse(key, "is not a size that Gramine reads", fix)


def _hex(digits: int, prefix: str = "") -> Callable[[RuntimeFile, Key], None]:
    def check(file: RuntimeFile, key: Key) -> None:
        form = f"(?i){prefix}[0-9a-f]{{{digits}}}"
        if has_type(file, key, str) and not re.fullmatch(form, file.written(key)):
            # The value is not shown, since it may be a key.
            fix = f"Write {digits} hexadecimal digits{f' after {prefix}' * bool(prefix)}."
            file.report(ReviewId.BAD_VALUE, key, "It has the wrong length or a wrong digit.", fix)
            file.refused.add(key)

    return check


def _mockable(file: RuntimeFile, key: Key) -> None:
    if has_type(file, key, str) and file.written(key) not in MOCKABLE:
        match = nearest(file.written(key), MOCKABLE)
        fix = f"Did you mean '{match}'?" if match else "Remove it."
        file.refuse(key, "is not a syscall that Gramine knows", fix)


def _trusted(file: RuntimeFile, key: Key) -> None:
    if not isinstance(table := file.written(key), dict):
        has_type(file, key, str)
        return
    require(file, (*key, "uri"), "file:app")
    for name in table:
        if name not in ("uri", "sha256"):
            file.report(ReviewId.UNKNOWN_KEY, (*key, name), "There is no such key.", "Remove it.")
        elif file.get((*key, name)) is not None:
            has_type(file, (*key, name), str) if name == "uri" else _hex(64)(file, (*key, name))


def _variable(file: RuntimeFile, key: Key) -> None:
    value = file.written(key)
    if not isinstance(value, dict):
        has_type(file, key, str)
        return
    inner = next(iter(value.values()), None)
    fits = {"value": isinstance(inner, str), "passthrough": inner is True or type(inner) is Unknown}
    if len(value) != 1 or not fits.get(next(iter(value))):
        file.refuse(key, "is not a variable's value", "Give text, or { passthrough = true }.")


_SCHEMES = {"chroot": ("file:", "dev:"), "encrypted": ("file:",), "untrusted_shm": ("dev:",)}
READ_AT_START: tuple[Key, ...] = (
    ("loader", "entrypoint", "uri"),
    ("loader", "argv_src_file"),
    ("loader", "env_src_file"),
)
_FEATURE = ("unspecified", "disabled", "required")
_ROOT = {
    "type": ("chroot", "encrypted", "tmpfs", "untrusted_shm"),
    "uri": str,
    "key_name": str,
    "enable_recovery": bool,
}
SCHEMA: dict[str, Any] = {
    "fs": {
        "mounts": [_ROOT | {"path": str}],
        "root": _ROOT,
        "start_dir": str,
        "insecure__keys": {"*": _hex(32)},
    },
    "libos": {"entrypoint": str, "check_invalid_pointers": bool},
    "loader": {
        "entrypoint": {"uri": str, "sha256": _hex(64)},
        "argv": [str],
        "env": {"*": _variable},
        "log_level": ("none", "error", "warning", "debug", "trace", "all"),
        **dict.fromkeys(("argv_src_file", "env_src_file", "log_file"), str),
        **dict.fromkeys(("uid", "gid"), range(1 << 32)),
        "insecure__use_cmdline_argv": bool,
        "insecure__use_host_env": bool,
        "insecure__disable_aslr": bool,
    },
    "sgx": {
        "enclave_size": _size,
        "max_threads": range(1, MOST_SLOTS + 1),
        "insecure__rpc_thread_num": range(MOST_RESPONDERS + 1),
        "allowed_files": [str],
        "trusted_files": [_trusted],
        "file_check_policy": ("strict", "allow_all_but_log"),
        "remote_attestation": ("none", "dcap"),
        "cpu_features": dict.fromkeys(("avx", "avx512", "amx"), _FEATURE)
        | dict.fromkeys(("mpx", "pkru"), _FEATURE[1:]),
        "profile": {
            "enable": ("none", "main", "all"),
            "mode": ("aex", "ocall_inner", "ocall_outer"),
            "with_stack": bool,
            "frequency": int,
        },
        "seal_key": dict.fromkeys(("flags_mask", "xfrm_mask"), _hex(16, "0x"))
        | {"misc_mask": _hex(8, "0x")},
        **dict.fromkeys(("isvprodid", "isvsvn"), range(1 << 16)),
        **dict.fromkeys(("debug", "edmm_enable", "enable_stats", "preheat_enclave"), bool),
        **dict.fromkeys(("use_exinfo", "vtune_profile"), bool),
        "insecure__allow_memfaults_without_exinfo": bool,
    },
    "sys": {
        "stack": {"size": _size},
        "brk": {"max_size": _size},
        "fds": {"limit": range(1 << 63)},
        "allowed_ioctls": [{"request_code": int, "struct": str}],
        "ioctl_structs": {"*": object},
        "debug__mock_syscalls": [{"name": _mockable, "return": int}],
        "disallow_subprocesses": bool,
        "enable_extra_runtime_domain_names_conf": bool,
        "enable_sigterm_injection": bool,
        "experimental__enable_flock": bool,
        "insecure__allow_eventfd": bool,
    },
}


def validate(file: RuntimeFile) -> None:
    conform(file, SCHEMA, strict=True)
    if file.written("fs.root") is not None:
        _check_mount(file, ("fs", "root"))
    for key in items(file, "fs.mounts"):
        require(file, (*key, "path"), "/data")
        path = file.get((*key, "path"))
        if path == "/":
            file.refuse((*key, "path"), "cannot be mounted here", "Use fs.root for it.")
        elif path is not None and not path.startswith("/"):
            file.refuse((*key, "path"), "is not an absolute path", "Begin it with /.")
        _check_mount(file, key)
    for key in items(file, "sgx.allowed_files"):
        _check_uri(file, key, "file:", "dev:")
    for key in (*map(partial(uri_key, file), items(file, "sgx.trusted_files")), *READ_AT_START):
        _check_uri(file, key, "file:")
    for key in items(file, "sys.debug__mock_syscalls"):
        require(file, (*key, "name"), "sched_yield")
    for key in items(file, "sys.allowed_ioctls"):
        require(file, (*key, "request_code"), 21531)
    if file.get("loader.argv") == []:
        file.refuse("loader.argv", "lacks even the program's name", "Add that, or remove the key.")
    if (file.get("libos.entrypoint") or "").startswith("file:"):
        file.refuse("libos.entrypoint", "is a URI", "Give the program's path in the enclave.")
    _check_sizes(file)
    _check_together(file)


def items(file: RuntimeFile, name: str) -> list[Key]:
    """The keys of a list's items."""
    return [(*split(name), index) for index in range(len(file.get(name) or ()))]


def uri_key(file: RuntimeFile, item: Key) -> Key:
    """A trusted file is a URI, or a table that has one."""
    return (*item, "uri") if isinstance(file.written(item), dict) else item


def _check_uri(file: RuntimeFile, key: Key, *schemes: str) -> None:
    uri = file.written(key)
    if not isinstance(uri, str) or uri.startswith(schemes) or key in file.refused:
        return
    # Gramine's own variables are paths. Any other may hold the scheme.
    if not isinstance(uri, Unknown) or uri.startswith(("/", "{{ gramine.")):
        file.refuse(key, "is not a URI that Gramine takes here", f"Begin it with {schemes[0]}.")


def _check_mount(file: RuntimeFile, key: Key) -> None:
    if (kind := file.get((*key, "type"), "chroot")) is None:
        return
    if kind in _SCHEMES:
        require(file, (*key, "uri"), f"{_SCHEMES[kind][0]}/data")
        _check_uri(file, (*key, "uri"), *_SCHEMES[kind])
    for name in ("key_name", "enable_recovery"):
        if kind != "encrypted" and file.get((*key, name)) is not None:
            fix = 'Add type = "encrypted", or remove it.'
            file.report(ReviewId.CONFLICT, (*key, name), "Only an encrypted mount takes it.", fix)


def _check_sizes(file: RuntimeFile) -> None:
    size = size_bytes(file.get("sgx.enclave_size") or "")
    if size is not None and size.bit_count() != 1:
        fix = f'Use "{manifest_size(1 << size.bit_length() if size else 256 << 20)}".'
        file.refuse("sgx.enclave_size", "is not a power of two, which SGX demands", fix)
    elif size and not re.fullmatch("[1-9][0-9]*[KMG]?", file.get("sgx.enclave_size")):
        fix = f'Use "{manifest_size(size)}".'
        file.refuse("sgx.enclave_size", "is not a size that gramine-sgx-sign reads", fix)
    stack, brk = (size_bytes(file.get(key.name) or "") for key in (STACK, BRK))
    if stack is not None and stack <= PAGE_BYTES:
        file.refuse(STACK.name, "is too little for a program to start", 'Use "256K" or more.')
    if brk is not None and (brk % PAGE_BYTES or not brk):
        file.refuse(BRK.name, "is not one or more whole pages", "Use a multiple of 4K.")


def _check_together(file: RuntimeFile) -> None:
    def conflict(key: str, message: str, fix: str) -> None:
        file.report(ReviewId.CONFLICT, key, message, fix)

    responders = file.get("sgx.insecure__rpc_thread_num")
    if responders == 1:
        conflict(
            "sgx.insecure__rpc_thread_num",
            "One RPC thread would hang Gramine, whose own helper thread always blocks in one.",
            "Use 2 or more, or 0 for ordinary exits.",
        )
    if responders and (file.get("sgx.max_threads") or 0) > MOST_EXITLESS_SLOTS:
        conflict(
            "sgx.max_threads",
            f"With RPC threads, Gramine allows at most {MOST_EXITLESS_SLOTS} thread slots.",
            "Lower it, or remove sgx.insecure__rpc_thread_num.",
        )
    if file.get("sgx.preheat_enclave") and file.get("sgx.edmm_enable"):
        conflict(
            "sgx.preheat_enclave",
            "Gramine refuses to preheat an enclave that has EDMM.",
            "Remove it, or set sgx.edmm_enable = false.",
        )
    if file.get("sgx.max_threads") == 1 and file.get("sgx.edmm_enable", False) is False:
        conflict("sgx.max_threads", "Gramine starts a thread of its own.", "Use 4 or more.")
    for key in ("sgx.enable_stats", "sgx.profile.enable"):
        if file.get(key) not in (None, False, "none"):
            message = "Only a debug build of Gramine takes it. The packaged builds refuse."
            fix = "Remove it, or use such a build with sgx.debug = true."
            file.report(
                ReviewId.DEBUG_BUILD,
                key,
                message,
                fix,
                breaks=file.get("sgx.debug", False) is False,
            )
    for sources in (
        ("loader.argv", "loader.argv_src_file", "loader.insecure__use_cmdline_argv"),
        ("loader.env_src_file", "loader.insecure__use_host_env"),
    ):
        given = [key for key in sources if file.get(key)]
        if len(given) > 1:
            conflict(given[1], f"It cannot go with {given[0]}.", "Keep one of them.")
