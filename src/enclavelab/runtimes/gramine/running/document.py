"""A rendered manifest: making one with Gramine's own tool, and changing its keys."""

import os
import struct
import tempfile
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from enclavelab.core.cache import cached
from enclavelab.core.errors import BadInput
from enclavelab.platforms import Settings
from enclavelab.profiles import Profile
from enclavelab.profiles.sizing import (
    HELPER_THREADS,
    enough_responders,
    hardware_threads,
    thread_need,
)
from enclavelab.runtimes.gramine import keys
from enclavelab.runtimes.gramine.manifest.reading import Manifest, parse_manifest
from enclavelab.runtimes.gramine.writing.given_keys import typed
from enclavelab.runtimes.gramine.writing.template import key_part, literal
from enclavelab.runtimes.interface import chosen
from enclavelab.runtimes.launching.tools import run_tool

Document = dict[str, Any]
_GUEST_PATH = "/enclavelab-probe"
_EXIT = bytes.fromhex("31ff b8e7000000 0f05")  # xor edi, edi; mov eax, exit_group; syscall
_BASE, _HEADER_BYTES, _SEGMENT_BYTES = 0x400000, 64, 56


def render(tool: Path, template: str, cwd: Path, defines: Mapping[str, str], fix: str) -> str:
    """With each trusted file's hash, so the result changes whenever one of them does."""
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "app.manifest.template"), Path(folder, "app.manifest")
        source.write_text(template, encoding="utf-8")
        variables = [f"-D{name}={value}" for name, value in defines.items()]
        try:
            run_tool([tool, *variables, source, output], cwd)
        except BadInput as error:
            reason = error.output.rpartition("\n")[2].removeprefix("ERROR: ") or error.cause
            if "UndefinedError" in reason:
                fix = "Give the template's variables with -D NAME=VALUE."
            raise BadInput(f"gramine-manifest refuses the manifest: {reason}", fix) from None
        return output.read_text(encoding="utf-8")


def already_rendered(text: str) -> Document | None:
    """Its braces are text by now, so it must not meet Jinja as it is."""
    with suppress(tomllib.TOMLDecodeError):
        document = tomllib.loads(text)
        if get(document, "loader.entrypoint.sha256"):
            return document
    return None


def as_template(document: Document) -> str:
    return "".join(f"{key_part(key)} = {literal(value)}\n" for key, value in document.items())


def get(document: Document, key: str, default: Any = None) -> Any:
    value: Any = document
    for name in key.split("."):
        if not isinstance(value, dict) or name not in value:
            return default
        value = value[name]
    return value


def put(document: Document, key: str, value: object) -> None:
    """The value None removes the key."""
    *tables, last = key.split(".")
    for name in tables:
        document = document.setdefault(name, {})
        if not isinstance(document, dict):
            raise BadInput(f"{key} is no key of a manifest.", f"'{name}' has no keys below it.")
    document[last] = value
    if value is None:
        del document[last]


def allow(document: Document, uri: str) -> None:
    put(document, "sgx.allowed_files", [*get(document, "sgx.allowed_files", []), uri])


def host_path(uri: str, cwd: Path) -> Path:
    return Path(os.path.normpath(cwd / uri.removeprefix("file:")))


def as_manifest(document: Document, cwd: Path) -> Manifest:
    return parse_manifest(as_template(document), cwd / "app.manifest")


def chosen_keys(
    document: Document,
    settings: Settings,
    configuration: Mapping[str, object],
    profile: Profile | None = None,
) -> dict[str, object]:
    """Only what the user asked for, so that the rest of a manifest stays as it was written."""
    given, values = settings.overridden, settings.values
    found = {
        key.name: key.written(number, get(document, key.name))
        for name, key in keys.BY_SETTING.items()
        if name != "responders" and (number := chosen(settings, name)) is not None
    }
    own = get(document, keys.RESPONDERS.name)
    if settings.calling == "exit" and "calling" in given:
        found |= {keys.RESPONDERS.name: None} if own else {}
    elif (settings.calling == "exitless" and not own) or (own and "responders" in given):
        threads = get(document, keys.SLOTS.name, keys.SLOTS.default) - HELPER_THREADS
        if profile:
            threads = thread_need(profile, hardware_threads(settings)).threads
        found[keys.RESPONDERS.name] = int(values["responders"]) or enough_responders(threads)
    return keys.with_companions(found | {k: typed(k, value) for k, value in configuration.items()})


def probe_of(document: Document) -> Document:
    """The same enclave around a program that ends at once, to time start-up by."""
    uri, probe = f"file:{_probe_program()}", deepcopy(document)
    for key in ("argv", "argv_src_file", "insecure__use_cmdline_argv", "log_file"):
        put(probe, f"loader.{key}", None)
    if get(probe, "sgx.profile"):  # Like the log, it is a file that the probe would write.
        put(probe, "sgx.profile", None)
    put(probe, "libos.entrypoint", _GUEST_PATH)
    put(probe, "fs.mounts", [*get(probe, "fs.mounts", []), {"path": _GUEST_PATH, "uri": uri}])
    put(probe, "sgx.trusted_files", [*get(probe, "sgx.trusted_files", []), {"uri": uri}])
    return probe


def _probe_program() -> Path:
    """It needs no library, so it runs whatever the manifest mounts."""
    start = _HEADER_BYTES + _SEGMENT_BYTES
    size = start + len(_EXIT)
    header = b"\x7fELF\2\1\1".ljust(16, b"\0") + struct.pack(
        "<HHIQQQIHH", 2, 62, 1, _BASE + start, _HEADER_BYTES, 0, 0, _HEADER_BYTES, _SEGMENT_BYTES
    )
    header += struct.pack("<4H", 1, 0, 0, 0)  # one segment, and no sections
    readable_code = struct.pack("<II6Q", 1, 5, 0, _BASE, _BASE, size, size, 4096)
    image = header + readable_code + _EXIT

    def make(folder: Path) -> list[Path]:
        (folder / "probe").write_bytes(image)
        (folder / "probe").chmod(0o755)
        return [folder / "probe"]

    return cached("probes", image.hex(), make) / "probe"
