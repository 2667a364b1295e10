"""Keys of a manifest that the user chose, with --key or as a job's parameters."""

import tempfile
from collections.abc import Mapping, Sequence

from enclavelab.configure.gramine.template import Entry, key_part
from enclavelab.jobs.fields import as_text, spelled
from enclavelab.manifests import Problem, read_manifest

_TEXT_KEYS = ("size", "log_level", "entrypoint")


def typed(key: str, value: object) -> object:
    """Text from a command line as the value that it spells, and a size as the text it must be."""
    if (key.startswith("loader.env.") and key.count(".") == 2) or key.endswith(_TEXT_KEYS):
        return as_text(value)
    return spelled(value)


def given_edmm(keys: Mapping[str, object]) -> bool | None:
    """Other keys follow from this one, so it is needed before they are written."""
    edmm = spelled(keys.get("sgx.edmm_enable"))
    return edmm if isinstance(edmm, bool) else None


def with_keys(entries: Sequence[Entry], keys: Mapping[str, object]) -> list[Entry]:
    """The given keys come last, and replace any entry that is the same, above or below one."""
    for key, text in keys.items():
        name, value = ".".join(map(key_part, key.split("."))), typed(key, text)
        insecure = bool(value) and ("insecure" in key or key in ("sgx.debug", "sgx.allowed_files"))
        kept = (entry for entry in entries if not _overlap(entry.key, name))
        entries = [*kept, Entry(name, value, "A parameter of the job sets it.", insecure)]
    return list(entries)


def _overlap(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")


def breaking_problem(template: str) -> Problem | None:
    """The first value that Gramine would refuse in an enclave."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(template)
        file.flush()
        problems = read_manifest(file.name).problems
    return next((problem for problem in problems if problem.breaks), None)
