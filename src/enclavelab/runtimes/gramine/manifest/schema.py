"""The keys of Gramine 1.9, and the limits that it enforces only once an enclave starts."""

from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.nesting import Key
from enclavelab.core.units import PAGE_BYTES, parse_size
from enclavelab.profiles.sizing import manifest_size
from enclavelab.runtimes.gramine.keys import (
    MOST_EXITLESS_SLOTS,
    MOST_RESPONDERS,
    MOST_SLOTS,
    size_bytes,
)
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


def _uri(file: RuntimeFile, key: Key) -> None:
    uri = file.written(key)
    if isinstance(uri, Unknown) or not has_type(file, key, str):
        return
    if not uri.startswith(("file:", "dev:")):
        file.refuse(key, "is not a URI", "Begin it with file:, as in file:/usr/lib/.")


def _trusted(file: RuntimeFile, key: Key) -> None:
    if isinstance(file.written(key), dict):
        key = (*key, "uri")
    _uri(file, key)


def _variable(file: RuntimeFile, key: Key) -> None:
    value = file.written(key)
    if not isinstance(value, dict):
        has_type(file, key, str)
    elif list(value) not in (["value"], ["passthrough"]) or value.get("passthrough") is False:
        file.refuse(key, "is not a variable's value", "Give text, or { passthrough = true }.")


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
        "insecure__keys": {"*": str},
    },
    "libos": {"entrypoint": str, "check_invalid_pointers": bool},
    "loader": {
        "entrypoint": {"uri": _uri, "sha256": str},
        "argv": [str],
        "env": {"*": _variable},
        "log_level": ("none", "error", "warning", "debug", "trace", "all"),
        **dict.fromkeys(("argv_src_file", "env_src_file", "log_file"), str),
        **dict.fromkeys(("uid", "gid"), int),
        "insecure__use_cmdline_argv": bool,
        "insecure__use_host_env": bool,
        "insecure__disable_aslr": bool,
    },
    "sgx": {
        "enclave_size": _size,
        "max_threads": range(1, MOST_SLOTS + 1),
        "insecure__rpc_thread_num": range(MOST_RESPONDERS + 1),
        "allowed_files": [_uri],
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
        "seal_key": dict.fromkeys(("flags_mask", "xfrm_mask", "misc_mask"), str),
        **dict.fromkeys(("isvprodid", "isvsvn"), range(1 << 16)),
        **dict.fromkeys(("debug", "edmm_enable", "enable_stats", "preheat_enclave"), bool),
        **dict.fromkeys(("use_exinfo", "vtune_profile"), bool),
        "insecure__allow_memfaults_without_exinfo": bool,
    },
    "sys": {
        "stack": {"size": _size},
        "brk": {"max_size": _size},
        "fds": {"limit": range(1 << 31)},
        "allowed_ioctls": [{"request_code": int, "struct": str}],
        "ioctl_structs": {"*": object},
        "debug__mock_syscalls": [{"name": str, "return": int}],
        "disallow_subprocesses": bool,
        "enable_extra_runtime_domain_names_conf": bool,
        "enable_sigterm_injection": bool,
        "experimental__enable_flock": bool,
        "insecure__allow_eventfd": bool,
    },
}


def validate(file: RuntimeFile) -> None:
    conform(file, SCHEMA, strict=True)
    require(file, ("libos", "entrypoint"), "/usr/bin/app")
    for index, mount in enumerate(file.get("fs.mounts") or ()):
        key: Key = ("fs", "mounts", index)
        if isinstance(mount, dict):
            require(file, (*key, "path"), "/data")
            if file.get((*key, "type"), "chroot") not in ("tmpfs", None):
                require(file, (*key, "uri"), "file:/data")
                if file.get((*key, "uri")):
                    _uri(file, (*key, "uri"))
    _check_sizes(file)
    _check_together(file)


def _check_sizes(file: RuntimeFile) -> None:
    size = size_bytes(file.get("sgx.enclave_size") or "")
    if size is not None and size.bit_count() != 1:
        fix = f'Use "{manifest_size(1 << size.bit_length() if size else 256 << 20)}".'
        file.refuse("sgx.enclave_size", "is not a power of two, which SGX demands", fix)
    if (size_bytes(file.get("sys.brk.max_size") or "") or 0) % PAGE_BYTES:
        file.refuse("sys.brk.max_size", "is not a whole number of pages", "Use a multiple of 4K.")


def _check_together(file: RuntimeFile) -> None:
    def conflict(key: str, message: str, fix: str) -> None:
        file.report("conflict", key, message, fix)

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
    if file.get("sgx.enable_stats"):
        message = "Since 1.8 only a debug build of Gramine takes it. The packaged builds refuse."
        fix = "Remove it, or use such a build with sgx.debug = true."
        file.report("debug-build", "sgx.enable_stats", message, fix, breaks=False)
    for sources in (
        ("loader.argv", "loader.argv_src_file", "loader.insecure__use_cmdline_argv"),
        ("loader.env_src_file", "loader.insecure__use_host_env"),
    ):
        given = [key for key in sources if file.get(key)]
        if len(given) > 1:
            conflict(given[1], f"It cannot go with {given[0]}.", "Keep one of them.")
