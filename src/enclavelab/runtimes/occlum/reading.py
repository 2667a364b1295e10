"""Occlum.json as release 0.31 reads it, and Occlum.yaml as the preview of 1.0 does."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from enclavelab.core.errors import BadInput
from enclavelab.core.nesting import Key, leaves
from enclavelab.core.units import GIB, KIB, PAGE_BYTES
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.occlum.mounts import check_mounts
from enclavelab.runtimes.occlum.parsing import parse_json, parse_yaml
from enclavelab.runtimes.occlum.schema import JSON, YAML, Format, size_of
from enclavelab.runtimes.reading.configuration import RuntimeFile
from enclavelab.runtimes.reading.schema import conform, require

_LIMITS = "resource_limits."
_SPACE, _HEAP = f"{_LIMITS}user_space_size", f"{_LIMITS}kernel_space_heap_size"
_MOST_SPACE, _MOST_HEAP = f"{_LIMITS}user_space_max_size", f"{_LIMITS}kernel_space_heap_max_size"
_STACK = f"{_LIMITS}kernel_space_stack_size"
_FIRST_THREADS, _THREADS = f"{_LIMITS}init_num_of_threads", f"{_LIMITS}max_num_of_threads"
# With EDMM, `occlum build` raises each ceiling to this.
_EDMM_SPACE, _EDMM_HEAP, _EDMM_THREADS = 16 * GIB, GIB, 4096
_HEX = re.compile(r"(0x)*\+?0*[0-9a-fA-F]{1,16}")


@dataclass
class OcclumJson(RuntimeFile):
    format: ClassVar[Format] = JSON
    kernel_heap_key: ClassVar[str] = _HEAP

    def size(self, key: str) -> int | None:
        """In bytes; None if it is left out or not valid."""
        return size_of(self.get(key))

    @property
    def release(self) -> str:
        return self.format.release

    @property
    def enclave_bytes(self) -> int | None:
        return self.size(self.user_space_key)

    @property
    def user_space_key(self) -> str:
        """The key that limits the memory of all processes together."""
        return max(_SPACE, _MOST_SPACE, key=lambda key: self.size(key) or 0)

    @property
    def edmm(self) -> bool:
        return bool(self.get("feature.enable_edmm"))

    @property
    def user_space(self) -> int | None:
        """What it can grow to."""
        size = self.enclave_bytes
        return None if size is None else max(size, _EDMM_SPACE * self.edmm)

    @property
    def thread_slots(self) -> int | None:
        most = self.get(_THREADS)
        return None if most is None else max(int(most), _EDMM_THREADS * self.edmm)

    def check_limits(self) -> None:
        self._check_pair(_SPACE, _MOST_SPACE, _EDMM_SPACE)
        heap = self._check_pair(_HEAP, _MOST_HEAP, _EDMM_HEAP)
        first = self.get(_FIRST_THREADS) if self.edmm else None
        if first is not None and self.thread_slots and not 0 < first <= self.thread_slots:
            self.refuse(_FIRST_THREADS, "is out of range", f"Use 1 to {self.thread_slots}.")
        check_mounts(self, self.format.stores, heap)

    def _check_pair(self, first_key: str, most_key: str, with_edmm: int) -> int | None:
        """A size and its ceiling, which is returned. Without EDMM, that replaces the size."""
        first, most = self.size(first_key), self.size(most_key)
        if first is None:
            return None
        ceiling = max(first if most is None else most, with_edmm * self.edmm)
        if first > ceiling and (self.edmm or first_key == _SPACE):
            self.report(ReviewId.CONFLICT, most_key, f"It is below {first_key}.", "Raise it.")
        if self.edmm or most is None:
            self.check_pages(first_key)
        if most == ceiling:
            self.check_pages(most_key)
        return ceiling

    def check_pages(self, key: str, least: int = 0) -> None:
        """As the SDK's signer does."""
        if (size := self.size(key)) is not None and (size % PAGE_BYTES or size < least):
            fix = f'Use "{max(size + -size % PAGE_BYTES, least) // KIB}KB".'
            self.refuse(key, "is too small" if size < least else "is not a multiple of 4KB", fix)


@dataclass
class OcclumYaml(OcclumJson):
    """That Occlum has no EDMM, and runs any number of threads on its own."""

    format: ClassVar[Format] = YAML
    kernel_heap_key: ClassVar[str] = f"{_HEAP}.init"

    @property
    def user_space_key(self) -> str:
        return f"{_SPACE}.init"

    @property
    def edmm(self) -> bool:
        return False

    @property
    def thread_slots(self) -> int | None:
        return None

    def check_limits(self) -> None:
        for key in (self.user_space_key, self.kernel_heap_key, f"{_HEAP}.max"):
            self.check_pages(key)
        first, most = self.size(self.kernel_heap_key), self.size(f"{_HEAP}.max")
        if first and most is not None and first > most:
            self.report(ReviewId.CONFLICT, f"{_HEAP}.max", "It is below init.", "Raise it.")
        for at in range(len(self.get("untrusted_unix_socks") or ())):
            for side in ("host", "libos"):
                require(self, ("untrusted_unix_socks", at, side), "/tmp/app.sock")
        check_mounts(self, self.format.stores, None)


def read(path: Path | str, variables: object = None) -> OcclumJson:
    """Raises `BadInput` only if the file cannot be parsed. It is never a template."""
    path = Path(path)
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    table, lines, repeated = (parse_yaml if is_yaml else parse_json)(path)
    if not isinstance(table, dict):
        raise BadInput(f"{path} is not a table of keys.", "Give an Occlum.json or an Occlum.yaml.")
    file = (OcclumYaml if is_yaml else OcclumJson)(path, table, lines)
    nullable = (*file.format.nullable, "source", "MAC", "layers")
    try:
        for key, value in list(leaves(table)):
            if value is None and key[-1] in nullable and key[0] != "env":
                del file.written(key[:-1])[key[-1]]
        conform(file, file.format.shapes, strict=False)
    except RecursionError as error:
        raise BadInput(f"{path} is nested too deeply.", "Give Occlum's own file.") from error
    for key in repeated:
        if _is_field(file.format.shapes, key):
            file.report(ReviewId.CONFLICT, key, "It is given twice.", "Give it once.")
    _require_all(file, file.format.required, ())
    file.check_pages(_STACK, least=8 * KIB)
    file.check_limits()
    _check_identities(file)
    return file


def _is_field(shape: Any, key: Key) -> bool:
    """Whether `occlum build` itself takes this key."""
    for part in key:
        if isinstance(shape, list) and isinstance(part, int):
            shape = shape[0]
        elif isinstance(shape, dict) and part in shape and "*" not in shape:
            shape = shape[part]
        else:
            return False
    return True


def _require_all(file: RuntimeFile, examples: dict[str, Any], table: Key) -> None:
    for name, example in examples.items():
        if name not in file.get(table, {}):
            require(file, (*table, name), example)
        elif isinstance(example, dict) and file.get((*table, name)) is not None:
            _require_all(file, example, (*table, name))


def _check_identities(file: OcclumJson) -> None:
    names = {"family_id", "ext_prod_id"} & file.format.shapes["metadata"].keys()
    for name in sorted(names) if file.get("metadata.enable_kss") else ():
        for key in (f"metadata.{name}.high", f"metadata.{name}.low"):
            if (text := file.get(key)) is not None and not _HEX.fullmatch(text):
                file.refuse(
                    key, "is not a number of 64 bits", 'Write it in hexadecimal, as "0x1f".'
                )
