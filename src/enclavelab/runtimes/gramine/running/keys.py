"""The manifest keys that a run's settings and options stand for."""

from collections.abc import Mapping

from enclavelab.jobs.fields import Value
from enclavelab.platforms import Settings
from enclavelab.profiles.sizing import manifest_size
from enclavelab.results.finding import Finding
from enclavelab.runtimes.gramine.running.document import Document, as_template, get
from enclavelab.runtimes.gramine.writing.given_keys import breaking_problem, typed

RESPONDERS = "sgx.insecure__rpc_thread_num"
_MOCKS = "sys.debug__mock_syscalls"
_MOST_RESPONDERS = 256
_FLAGS = {
    "edmm": "sgx.edmm_enable",
    "preheat": "sgx.preheat_enclave",
    "check_pointers": "libos.check_invalid_pointers",
}
_SIZES = {"enclave_bytes": "sgx.enclave_size", "stack_bytes": "sys.stack.size"}
SETTINGS_READ = (*_FLAGS, *_SIZES, "mock_yield", "recovery", "calling", "responders")


def chosen_keys(
    document: Document, settings: Settings, configuration: Mapping[str, object]
) -> dict[str, object]:
    """Only what the user asked for, so that the rest of a manifest stays as it was written.

    The value None removes a key.
    """
    given = {name: settings.values.get(name) for name in settings.overridden}
    keys: dict[str, object] = {k: bool(given[name]) for name, k in _FLAGS.items() if name in given}
    keys |= {k: manifest_size(int(size)) for name, k in _SIZES.items() if (size := given.get(name))}
    if "mock_yield" in given:
        others = [mock for mock in get(document, _MOCKS, []) if mock.get("name") != "sched_yield"]
        ours = [{"name": "sched_yield", "return": 0}] if given["mock_yield"] else []
        keys[_MOCKS] = [*others, *ours] or None
    if "recovery" in given:
        choice = {"enable_recovery": bool(given["recovery"])}
        mounts = get(document, "fs.mounts", [])
        keys["fs.mounts"] = [m | choice if m.get("type") == "encrypted" else m for m in mounts]
    own = get(document, RESPONDERS)
    if settings.calling == "exit" and "calling" in given:
        keys |= {RESPONDERS: None} if own else {}
    elif (settings.calling == "exitless" and not own) or (own and "responders" in given):
        each = min(get(document, "sgx.max_threads", 4), _MOST_RESPONDERS)
        keys[RESPONDERS] = int(given.get("responders") or each)
    keys |= {key: typed(key, value) for key, value in configuration.items()}
    if (
        keys.get(_FLAGS["edmm"]) is True
    ):  # Without it, a page that is added lazily ends the program.
        keys.setdefault("sgx.use_exinfo", True)
    return keys


def key_of(setting: str) -> str | None:
    """The key that a setting stands for."""
    others = {"mock_yield": _MOCKS, "calling": RESPONDERS, "responders": RESPONDERS}
    return (_FLAGS | _SIZES | others).get(setting)


def first_problem(document: Document) -> Finding | None:
    """A value that Gramine would refuse in an enclave. The trusted files are Gramine's to check."""
    brief = document | {"sgx": get(document, "sgx", {}) | {"trusted_files": []}}
    return breaking_problem(as_template(brief))


def settings_of(keys: Mapping[str, Value]) -> dict[str, Value]:
    """The settings that some of these keys stand for."""
    found = {name: keys[key] for name, key in (_FLAGS | _SIZES).items() if key in keys}
    if RESPONDERS in keys and typed(RESPONDERS, keys[RESPONDERS]):
        found |= {"calling": "exitless", "responders": keys[RESPONDERS]}
    elif RESPONDERS in keys:
        found["calling"] = "exit"
    return found
