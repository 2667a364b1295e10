"""The keys of an SDK enclave: those of Enclave.config.xml, and of its switchless workers."""

from collections.abc import Mapping
from dataclasses import dataclass
from xml.etree import ElementTree

from enclavelab.core.errors import BadInput, suggest
from enclavelab.jobs.fields import Value, as_text

MODE = "SGX_MODE"
_WORKER_KEYS = ("num_uworkers", "num_tworkers", "retries_before_fallback", "retries_before_sleep")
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


@dataclass(frozen=True)
class SdkKeys:
    """What the user gave with --key."""

    mode: str | None
    signer: Mapping[str, int]
    workers: Mapping[str, int]

    def applied_to(self, text: str) -> ElementTree.Element:
        """The text of an Enclave.config.xml, with these keys on top."""
        try:
            root = ElementTree.fromstring(text)
        except ElementTree.ParseError as error:
            raise BadInput(
                f"The enclave's configuration is not XML: {error}.",
                "Give an Enclave.config.xml to --manifest.",
            ) from error
        following = {each: n for key, n in self.signer.items() for each in _FOLLOWERS.get(key, ())}
        for key, number in (following | dict(self.signer)).items():
            element = root.find(key)
            (ElementTree.SubElement(root, key) if element is None else element).text = str(number)
        return root


def read_keys(given: Mapping[str, Value]) -> SdkKeys:
    known = (MODE, *_SIGNER_KEYS, *_WORKER_KEYS)
    for key in given:
        if key not in known:
            raise BadInput(f"sgx-sdk has no key '{key}'.", suggest(key, known))
    mode = as_text(given[MODE]).upper() if MODE in given else None
    if mode not in (None, "HW", "SIM"):
        raise BadInput(f"{MODE} cannot be '{given[MODE]}'.", "Use HW or SIM.")
    signer, workers = (
        {key: _number(key, given[key]) for key in keys if key in given}
        for keys in (_SIGNER_KEYS, _WORKER_KEYS)
    )
    return SdkKeys(mode, signer, workers)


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
