"""The one table of manifest keys: the setting that each stands for, its default, and its risk."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from enclavelab.core.units import GIB, KIB, MIB, PAGE_BYTES, parse_size
from enclavelab.runtimes.interface import DEBUG, EXITLESS, UNCHECKED

MOST_SLOTS = 4096
MOST_EXITLESS_SLOTS = 1024
MOST_RESPONDERS = 256
_SIZE_TEXT = re.compile(r"([0-9]{1,20})([KMG]?)", re.IGNORECASE | re.ASCII)


def size_bytes(text: str) -> int | None:
    """As Gramine reads a size; None if it would not."""
    match = _SIZE_TEXT.fullmatch(text)
    size = parse_size(match[1] + match[2]) if match else None
    return size if size is not None and size < 1 << 64 else None


def _size_text(size: float, _: object) -> str:
    if size % MIB:
        return f"{math.ceil(size / PAGE_BYTES) * PAGE_BYTES // KIB}K"
    return f"{int(size) // MIB}M" if size % GIB else f"{int(size) // GIB}G"


def _is_yield(mock: object) -> bool:
    return isinstance(mock, dict) and mock.get("name") == "sched_yield"


def _with_yield(on: float, mocks: list[object]) -> list[object] | None:
    ours = [{"name": "sched_yield", "return": 0}] if on else []
    return [*(mock for mock in mocks if not _is_yield(mock)), *ours] or None


def is_encrypted(mount: object) -> bool:
    return isinstance(mount, dict) and mount.get("type") == "encrypted"


def _recovers(mounts: list[Any]) -> int | None:
    """The first encrypted mount speaks for all."""
    first: dict[str, object] = next(filter(is_encrypted, mounts), {})
    value = first.get("enable_recovery", False)
    return value if isinstance(value, bool) else None


def _with_recovery(on: float, mounts: list[Any]) -> list[Any]:
    return [m | {"enable_recovery": bool(on)} if is_encrypted(m) else m for m in mounts]


class Conversion(NamedTuple):
    read: Callable[[Any], int | None]
    """From a key's value to a setting's number."""
    write: Callable[[float, Any], Any]
    """From the number and the key's present value to its new one. None removes the key."""


_FLAG = Conversion(int, lambda number, _: bool(number))
_COUNT = Conversion(int, lambda number, _: int(number))
_SIZE = Conversion(size_bytes, _size_text)
_MOCK = Conversion(lambda mocks: any(map(_is_yield, mocks)), _with_yield)


@dataclass(frozen=True)
class ManifestKey:
    name: str
    setting: str | None = None
    """The cost model's name for it."""
    default: Any = False
    conversion: Conversion = _FLAG
    companions: Mapping[str, object] = field(default_factory=dict)
    """The keys that it needs once it is turned on."""
    weakness: str = ""
    """In a few words, what any value but the default allows, or any but the `safe` ones."""
    risk: str = ""
    """The same as a sentence."""
    safe: tuple[str, ...] = ()

    def written(self, number: float, present: object = None) -> Any:
        return self.conversion.write(number, present or self.default)

    def is_weakened(self, value: object) -> bool:
        if self.safe:
            return str(value).lower() not in self.safe
        return bool(self.risk) and bool(value) != bool(self.default)


ENCLAVE_SIZE = ManifestKey("sgx.enclave_size", "enclave_bytes", "256M", _SIZE)
EDMM_DEFAULT_SIZE = "1024G"
# Without sgx.use_exinfo, Gramine ends the program when it touches a page that is added lazily.
EDMM = ManifestKey("sgx.edmm_enable", "edmm", companions={"sgx.use_exinfo": True})
PREHEAT = ManifestKey("sgx.preheat_enclave", "preheat")
SLOTS = ManifestKey("sgx.max_threads", None, 4, _COUNT)
STACK = ManifestKey("sys.stack.size", "stack_bytes", "256K", _SIZE)
BRK = ManifestKey("sys.brk.max_size", None, "256K", _SIZE)
DESCRIPTORS = ManifestKey("sys.fds.limit", None, 900, _COUNT)
RESPONDERS = ManifestKey(
    "sgx.insecure__rpc_thread_num",
    "responders",
    0,
    _COUNT,
    weakness=EXITLESS,
    risk="Exitless calls are open to CVE-2022-21233.",
)
MOCK_YIELD = ManifestKey("sys.debug__mock_syscalls", "mock_yield", (), _MOCK)
RECOVERY = ManifestKey("fs.mounts", "recovery", (), Conversion(_recovers, _with_recovery))
CHECK_POINTERS = ManifestKey(
    "libos.check_invalid_pointers",
    "check_pointers",
    True,
    weakness=UNCHECKED,
    risk="Gramine then follows any pointer in a syscall, even into the host's memory, and a bad "
    "one crashes the program instead of giving EFAULT.",
)
_OF_SETTINGS = (
    ENCLAVE_SIZE,
    EDMM,
    PREHEAT,
    STACK,
    RESPONDERS,
    MOCK_YIELD,
    RECOVERY,
    CHECK_POINTERS,
)
_INSECURE_BY_NAME = {
    "sgx.insecure__allow_memfaults_without_exinfo": "The host can fake memory faults.",
    "loader.insecure__use_cmdline_argv": "The host chooses the program's arguments.",
    "loader.insecure__use_host_env": "The host chooses the environment, LD_PRELOAD included.",
    "loader.insecure__disable_aslr": "Addresses in the enclave are predictable.",
    "sys.insecure__allow_eventfd": "The host can fake or drop events.",
    "fs.insecure__keys": "Whoever reads the manifest has the keys of its encrypted files.",
}
_OF_SECURITY = (
    ManifestKey(
        "sgx.debug",
        weakness=DEBUG,
        risk="The host can read and change all of a debug enclave's memory.",
    ),
    ManifestKey(
        "sgx.allowed_files",
        weakness="files that the host can change",
        risk="The host can read and change these files unnoticed.",
    ),
    ManifestKey(
        "sgx.file_check_policy",
        weakness="files that the host can supply",
        risk="The host can supply any unlisted file.",
        safe=("strict",),
    ),
    ManifestKey(
        "loader.log_level",
        weakness="a log that tells the host secrets",
        risk="The log tells the host secrets.",
        safe=("none", "error"),
    ),
    *(ManifestKey(name, weakness=name, risk=risk) for name, risk in _INSECURE_BY_NAME.items()),
)
KEYS = {key.name: key for key in (*_OF_SETTINGS, SLOTS, BRK, DESCRIPTORS, *_OF_SECURITY)}
BY_SETTING = {key.setting: key for key in _OF_SETTINGS if key.setting}


def weakness(key: str, value: object) -> str | None:
    """What this value gives up, in a few words."""
    if key in KEYS:
        return KEYS[key].weakness if KEYS[key].is_weakened(value) else None
    if value and key.startswith("loader.env.LD_") and key.endswith(".passthrough"):
        return "code that the host chooses"
    return key if value and "insecure__" in key else None


def with_companions(keys: Mapping[str, object]) -> dict[str, object]:
    """A companion that is given keeps its value."""
    found = dict(keys)
    for name in (name for name, value in keys.items() if name in KEYS and value is True):
        found |= {key: value for key, value in KEYS[name].companions.items() if key not in keys}
    return found
