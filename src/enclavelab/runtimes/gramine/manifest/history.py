"""Rewriting what older releases of Gramine took as what it takes today."""

from typing import Any

from enclavelab.core.nesting import Key, dotted, leaves, split
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.gramine.manifest.schema import SCHEMA
from enclavelab.runtimes.reading.configuration import RuntimeFile

_RENAMED = {
    "sgx.thread_num": "sgx.max_threads",
    "sgx.rpc_thread_num": "sgx.insecure__rpc_thread_num",
    "sgx.insecure__protected_files_key": "fs.insecure__keys.default",
    "sgx.protected_files_key": "fs.insecure__keys.default",
}
_DROPPED = {
    "loader.argv0_override": "Use loader.argv.",
    "loader.debug_type": "Use loader.log_level.",
    **{
        f"sgx.require_{feature}": f"Use sgx.cpu_features.{feature}."
        for feature in ("avx", "avx512", "amx", "mpx", "pkru")
    },
    "sgx.require_exinfo": "Use sgx.use_exinfo.",
    **dict.fromkeys(
        (
            *("loader.preload", "loader.pal_internal_mem_size", "sgx.nonpie_binary"),
            *("sgx.static_address", "sgx.trusted_children", "sgx.trusted_checksum"),
            *("sgx.ra_client_spid", "sgx.ra_client_linkable", "sgx.allow_file_creation"),
            "fs.experimental__enable_sysfs_topology",
        ),
        "Remove it.",
    ),
}
_LISTS = {"fs.mount": "fs.mounts"} | {
    key: key for key in ("sgx.trusted_files", "sgx.allowed_files")
}
_PROTECTED = (
    "sgx.protected_files",
    "sgx.protected_mrenclave_files",
    "sgx.protected_mrsigner_files",
)


def modernize(file: RuntimeFile) -> list[str]:
    """Rewrite `file` in place. Returns the URIs of its protected files, which have no key today."""
    for old, new in _RENAMED.items():
        if (value := _take(file, old, f"Rename it to {new}.")) is not None:
            _put(file, new, value, file.line(old))
    for old, fix in _DROPPED.items():
        _take(file, old, fix)
    if isinstance(file.written("loader.entrypoint"), str):
        _take(file, "loader.entrypoint", "Remove it: the library OS is now the default.")
    attestation = file.written("sgx.remote_attestation")
    if type(attestation) in (bool, int) or attestation == "epid":
        _take(file, "sgx.remote_attestation", 'Use "dcap" or "none".')
    for old, new in _LISTS.items():
        _table_to_list(file, old, new)
    for key, shape in leaves(SCHEMA):
        value = file.written(key) if shape is bool and 0 not in key else None
        if type(value) is int and value in (0, 1):
            _take(file, key, f"Write {'true' if value else 'false'}.")
            _put(file, key, bool(value), None)
    protected = (_take(file, old, 'Use a mount with type = "encrypted".') for old in _PROTECTED)
    return [uri for files in protected for _, uri in leaves(files) if isinstance(uri, str)]


def _table_to_list(file: RuntimeFile, old: str, new: str) -> None:
    if not isinstance(file.written(old), dict):
        return
    table = _take(file, old, f"Write {new} as a list.")
    _put(file, new, [], file.line(old))
    if not isinstance(items := file.written(new), list):
        return
    for name, item in table.items():
        for inner in [(), *(key for key, _ in leaves(item))]:
            if line := file.line((*split(old), name, *inner)):
                file.lines[(*split(new), len(items), *inner)] = line
        items.append(item)


def _take(file: RuntimeFile, key: str | Key, fix: str) -> Any:
    *outer, name = split(key)
    table = file.written(tuple(outer))
    if not (isinstance(table, dict) and name in table):
        return None
    message = "Only older releases take it so. Gramine 1.9 refuses the manifest."
    file.report(ReviewId.OLD_KEY, dotted(key), message, fix)
    return table.pop(name)


def _put(file: RuntimeFile, key: str | Key, value: Any, line: int | None) -> None:
    """Unless the key is there already."""
    *outer, name = split(key)
    table: Any = file.table
    for part in outer:
        table = table.setdefault(part, {}) if isinstance(table, dict) else None
    if isinstance(table, dict):
        table.setdefault(name, value)
    if line:
        file.lines.setdefault(split(key), line)
