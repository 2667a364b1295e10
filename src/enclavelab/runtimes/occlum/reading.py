"""Occlum.json, as `occlum build` of release 0.31 reads it."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.files import read_text
from enclavelab.core.nesting import Key, split
from enclavelab.core.units import parse_size
from enclavelab.runtimes.reading.configuration import RuntimeFile, place
from enclavelab.runtimes.reading.key_lines import json_lines
from enclavelab.runtimes.reading.schema import conform, has_type, require

_SIZE = re.compile(r"\s*\+?([0-9]{1,20})\s*([KMGT]?B)\s*", re.ASCII)
_NAME = re.compile(r'"(\w+)"\s*:')
_REQUIRED = {
    "resource_limits.user_space_size": "300MB",
    "resource_limits.kernel_space_heap_size": "32MB",
    "resource_limits.kernel_space_stack_size": "1MB",
    "resource_limits.max_num_of_threads": 32,
    "process.default_stack_size": "4MB",
    "process.default_heap_size": "32MB",
    "process.default_mmap_size": "100MB",
    "entry_points": ["/bin"],
    "env": {"default": []},
    "metadata": {"product_id": 0},
    "mount": [{"target": "/"}],
}


@dataclass
class OcclumJson(RuntimeFile):
    def size(self, key: str) -> int | None:
        """In bytes; None if it is left out or not valid."""
        match = _SIZE.fullmatch(self.get(key) or "")
        return parse_size(match[1] + match[2]) if match else None

    @property
    def enclave_bytes(self) -> int | None:
        return self.size(self.user_space_key)

    @property
    def user_space_key(self) -> str:
        """The key that limits the memory of all processes together."""
        keys = ("resource_limits.user_space_size", "resource_limits.user_space_max_size")
        return max(keys, key=lambda key: self.size(key) or 0)


def _size(file: RuntimeFile, key: Key) -> None:
    if has_type(file, key, str) and not _SIZE.fullmatch(file.written(key)):
        fix = 'Write a whole number and B, KB, MB, GB or TB, such as "300MB".'
        file.refuse(key, "is not a size that Occlum reads", fix)


_SCHEMA: dict[str, Any] = {
    "resource_limits": {
        **dict.fromkeys(("user_space_size", "user_space_max_size", "marshal_buffer_size"), _size),
        **{f"kernel_space_{name}_size": _size for name in ("heap", "heap_max", "stack")},
        **dict.fromkeys(("init_num_of_threads", "max_num_of_threads"), range(1, 1 << 32)),
    },
    "process": {f"default_{name}_size": _size for name in ("stack", "heap", "mmap")},
    "entry_points": [str],
    "env": {"default": [str], "untrusted": [str]},
    "metadata": {"debuggable": bool, "*": object},
    "feature": {
        **dict.fromkeys(("amx", "pkru", "io_uring"), int),
        **dict.fromkeys(("enable_edmm", "enable_posix_shm"), bool),
    },
    "mount": [{"target": str, "type": str, "source": object, "options": object}],
}


def read(path: Path | str, variables: object = None) -> OcclumJson:
    """Raises `BadInput` only if the file cannot be parsed. It is never a template."""
    path, text = Path(path), read_text(path, "JSON")
    try:
        table = json.loads(text)
        if not isinstance(table, dict):
            raise BadInput(f"{path} is not a JSON object.", "Give an Occlum.json.")
        file = OcclumJson(path, table, json_lines(text))
        conform(file, _SCHEMA, strict=False)
    except json.JSONDecodeError as error:
        names = _NAME.findall(text, 0, error.pos)
        raise BadInput(
            f"{place(path, error.lineno, names[-1] if names else '')}: not valid JSON: "
            f"{error.msg[0].lower()}{error.msg[1:].removesuffix(' at')}.",
            "Correct that line. JSON allows no comments, and no comma after the last item.",
        ) from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} cannot be read as JSON.", "Give an Occlum.json.") from error
    for key, example in _REQUIRED.items():
        require(file, split(key), example)
    return file
