"""The keys of an SDK enclave: those of Enclave.config.xml, and of its switchless workers.

SGX_MODE is HW or SIM. The signer's keys take numbers, such as 0x4000000, and the related minimum,
initial or maximum value follows unless it is given too. `num_uworkers` and `num_tworkers` are the
switchless workers outside and inside: by default `responders`, or else one for each of the
workload's threads. The two counts of retries are as in sgx_uswitchless_config_t, where 0 means
20,000.
"""

from collections.abc import Mapping
from xml.etree import ElementTree

from enclavelab.core.errors import BadInput, suggest
from enclavelab.jobs.fields import Value, as_text

MODE = "SGX_MODE"
WORKER_KEYS = ("num_uworkers", "num_tworkers", "retries_before_fallback", "retries_before_sleep")
_SIGNER_KEYS = (
    *("ProdID", "ISVSVN", "DisableDebug", "MiscSelect", "MiscMask", "EnableAEXNotify"),
    *("TCSNum", "TCSMaxNum", "TCSMinPool", "TCSPolicy", "StackMaxSize", "StackMinSize"),
    *("HeapMaxSize", "HeapInitSize", "HeapMinSize"),
)
# The signer refuses a file in which these are out of order, so they follow the key that is set.
_FOLLOWERS = {
    "HeapMaxSize": ("HeapInitSize", "HeapMinSize"),
    "StackMaxSize": ("StackMinSize",),
    "TCSNum": ("TCSMaxNum",),
}


def read_keys(given: Mapping[str, Value]) -> tuple[str | None, dict[str, int]]:
    """What the user gave with --key: the mode, and the numbers."""
    known = (MODE, *_SIGNER_KEYS, *WORKER_KEYS)
    for key in given:
        if key not in known:
            raise BadInput(f"sgx-sdk has no key '{key}'.", suggest(key, known))
    mode = as_text(given[MODE]).upper() if MODE in given else None
    if mode not in (None, "HW", "SIM"):
        raise BadInput(f"{MODE} cannot be '{given[MODE]}'.", "Use HW or SIM.")
    return mode, {key: _number(key, given[key]) for key in known[1:] if key in given}


def with_keys(text: str, keys: Mapping[str, int]) -> ElementTree.Element:
    """The text of an Enclave.config.xml, with the signer's among these keys on top."""
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise BadInput(
            f"The enclave's configuration is not XML: {error}.",
            "Give an Enclave.config.xml to --manifest.",
        ) from error
    own = {key: number for key, number in keys.items() if key in _SIGNER_KEYS}
    following = {each: number for key, number in own.items() for each in _FOLLOWERS.get(key, ())}
    for key, number in (following | own).items():
        element = root.find(key)
        (ElementTree.SubElement(root, key) if element is None else element).text = str(number)
    return root


def _number(key: str, given: Value) -> int:
    least = int(key.startswith("num_"))
    try:
        number = int(as_text(given), 0)
    except ValueError:
        number = -1
    if number < least:
        raise BadInput(
            f"{key} cannot be '{given}'.", f"Give a whole number from {least}, such as 8 or 0x1000."
        )
    return number
