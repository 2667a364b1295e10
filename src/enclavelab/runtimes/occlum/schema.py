"""The keys and types of Occlum's two formats.

They are those of its tools/gen_internal_conf, which reads the file in `occlum build`; of the
SDK's signer, to which that passes them; and of the library OS's config.rs, at each start.
"""

import re
from dataclasses import dataclass
from typing import Any

from enclavelab.core.nesting import Key
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.occlum import RUNTIME
from enclavelab.runtimes.reading.configuration import RuntimeFile
from enclavelab.runtimes.reading.schema import has_type

_SIZE = re.compile(r"\s*\+?([0-9]{1,20})\s*([KMGT]?)B\s*", re.ASCII)
_U32, _U16, _CHOICE = range(1 << 32), range(1 << 16), range(3)


@dataclass(frozen=True)
class Format:
    release: str
    shapes: dict[str, Any]
    required: dict[str, Any]
    """With a value to suggest for each."""
    nullable: tuple[str, ...]
    """The names for which null is as good as leaving them out."""
    stores: tuple[str, ...]
    """The types of mount that can be a layer."""


def size_of(text: object) -> int | None:
    match = _SIZE.fullmatch(text) if isinstance(text, str) else None
    size = int(match[1]) << 10 * " KMGT".index(match[2] or " ") if match else None
    return size if size is not None and size < 1 << 63 else None


def _size(file: RuntimeFile, key: Key) -> None:
    if size_of(file.written(key)) is None:
        fix = 'Write a whole number and B, KB, MB, GB or TB, such as "300MB".'
        file.refuse(key, "is not a size that Occlum reads", fix)


def _absolute(file: RuntimeFile, key: Key) -> None:
    if has_type(file, key, str) and not file.written(key).startswith("/"):
        file.refuse(key, "is not an absolute path", "Start it with /.")


def _variable(file: RuntimeFile, key: Key) -> None:
    if has_type(file, key, str) and "\0" in file.written(key):
        file.refuse(key, "holds a zero byte", "Remove it.")


def _not_in_env(file: RuntimeFile, key: Key) -> None:
    """The one table that reaches the library OS as it is, which refuses what it does not know."""
    fix = "Remove it: env takes only 'default' and 'untrusted'."
    file.report(ReviewId.UNKNOWN_KEY, key, "There is no such key.", fix)


def _mounts(own_type: str, **own_options: object) -> list[object]:
    types = ("sefs", "hostfs", "ramfs", "unionfs", "devfs", "procfs", own_type)

    def of(layers: object) -> list[object]:
        options = {"MAC": str, "temporary": bool, "layers": layers, **own_options}
        return [{"target": _absolute, "type": types, "source": str, "options": options}]

    return of(of(list))


_ID, _NO_ID = {"high": str, "low": str}, {"high": "0x0", "low": "0x0"}
_METADATA = {"product_id": _U16, "version_number": _U16, "debuggable": bool, "enable_kss": bool}
_USUAL_METADATA = {"product_id": 0, "version_number": 0, "debuggable": False, "enable_kss": False}
_PROCESS = {"default_stack_size": "4MB", "default_heap_size": "32MB"}
_SHAPES = {
    "entry_points": [_absolute],
    "env": {"default": [_variable], "untrusted": [str], "*": _not_in_env},
}
_REQUIRED = {
    "entry_points": ["/bin"],
    "env": {"default": [], "untrusted": []},
    "mount": [{"target": "/", "type": "unionfs"}],
}
_MORE_LIMITS = ("user_space_max_size", "kernel_space_heap_max_size", "marshal_buffer_size")
_SIZES = {
    "user_space_size": "300MB",
    "kernel_space_heap_size": "32MB",
    "kernel_space_stack_size": "1MB",
}

JSON = Format(
    RUNTIME.release,
    {
        "resource_limits": {
            **dict.fromkeys((*_SIZES, *_MORE_LIMITS), _size),
            "init_num_of_threads": _U32,
            "max_num_of_threads": _U32[1:],
        },
        "process": dict.fromkeys((*_PROCESS, "default_mmap_size"), _size),
        "metadata": {**_METADATA, "disable_log": bool, "family_id": _ID, "ext_prod_id": _ID},
        "feature": {
            "amx": _CHOICE,
            "pkru": _CHOICE,
            "io_uring": range(17),
            "enable_edmm": bool,
            "enable_posix_shm": bool,
        },
        "mount": _mounts("ext2", cache_size=_size, disk_size=_size),
        **_SHAPES,
    },
    {
        "resource_limits": {**_SIZES, "max_num_of_threads": 32},
        "process": {**_PROCESS, "default_mmap_size": "100MB"},
        "metadata": {**_USUAL_METADATA, "family_id": _NO_ID, "ext_prod_id": _NO_ID},
        "feature": {},
        **_REQUIRED,
    },
    (*_MORE_LIMITS, "init_num_of_threads", "disable_log", "cache_size", "disk_size"),
    ("sefs",),
)

_STORE_SIZES = dict.fromkeys(("async_sfs_total_size", "page_cache_size", "sefs_cache_size"), _size)
YAML = Format(
    "1.0.0-preview",
    {
        "resource_limits": {
            "num_of_cpus": _U32,
            "kernel_space_stack_size": _size,
            "kernel_space_heap_size": {"init": _size, "max": _size},
            "user_space_size": {"init": _size, "max": _size},
        },
        "process": dict.fromkeys(_PROCESS, _size),
        "metadata": {**_METADATA, "ext_prod_id": _ID, "pkru": _CHOICE},
        "untrusted_unix_socks": [{"host": str, "libos": str}],
        "mount": _mounts("async_sfs", autokey_policy=_U32, **_STORE_SIZES),
        **_SHAPES,
    },
    {
        "resource_limits": {
            "num_of_cpus": 128,
            "kernel_space_stack_size": "16MB",
            "kernel_space_heap_size": {"init": "512MB", "max": "512MB"},
            "user_space_size": {"init": "256MB", "max": "64GB"},
        },
        "process": _PROCESS,
        "metadata": {**_USUAL_METADATA, "ext_prod_id": _NO_ID, "pkru": 0},
        **_REQUIRED,
    },
    (*_STORE_SIZES, "autokey_policy", "untrusted_unix_socks"),
    ("sefs", "async_sfs"),
)
