"""Enclave.config.xml, as `sgx_sign` of the SDK 2.26 reads it.

The names, limits and rules are those of its sign_tool.cpp and manage_metadata.cpp.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.parsers import expat

from enclavelab.core.errors import BadInput, suggest
from enclavelab.core.files import read_text
from enclavelab.core.units import PAGE_BYTES
from enclavelab.runtimes.finding_ids import ReviewId
from enclavelab.runtimes.reading.configuration import RuntimeFile, place
from enclavelab.runtimes.sdk import MAIN_FILE

_ROOT = "EnclaveConfiguration"
_U32, _U64, _SIZE = 2**32 - 1, 2**64 - 1, 2**63 - 1
_IDS = ("ISVFAMILYID_H", "ISVFAMILYID_L", "ISVEXTPRODID_H", "ISVEXTPRODID_L")
_RESERVED = ("ReservedMemMinSize", "ReservedMemInitSize", "ReservedMemMaxSize")
_HEAP = ("HeapMinSize", "HeapInitSize", "HeapMaxSize")
_SWITCHES = (
    *("ReleaseType", "IntelSigned", "ProvisionKey", "LaunchKey", "DisableDebug", "EnableKSS"),
    *("ReservedMemExecutable", "EnableAEXNotify", "EnableIPPFIPS", "EnableOSSLFIPS"),
)
# The least, the most and the default.
_LIMITS = {
    **dict.fromkeys(_SWITCHES, (0, 1, 0)),
    **dict.fromkeys(("ProdID", "ISVSVN"), (0, 0xFFFF, 0)),
    **dict.fromkeys(("PKRU", "AMX"), (0, 2, 0)),
    **dict.fromkeys(("TCSNum", "TCSMaxNum"), (1, _U32, 1)),
    **dict.fromkeys(("HeapMinSize", "HeapInitSize"), (0, _SIZE, 0x1000)),
    **dict.fromkeys((*_RESERVED, "UserRegionSize"), (0, _SIZE, 0)),
    **dict.fromkeys((*_IDS, "ELRangeStartAddress"), (0, _U64, 0)),
    **dict.fromkeys(("EnclaveImageAddress", "ELRangeSize"), (0x1000, _U64, 0)),
    "HW": (0, 0x10, 0),
    "TCSMinPool": (0, _U32, 1),
    "TCSPolicy": (0, 1, 1),
    "StackMinSize": (0x2000, _SIZE, 0x2000),
    "StackMaxSize": (0x2000, _SIZE, 0x40000),
    "HeapMaxSize": (0, _SIZE, 0x1000000),
    "MiscSelect": (0, _U32, 0),
    "MiscMask": (0, _U32, _U32),
}
# As strtoull takes it, with nothing after it.
_NUMBER = re.compile(r"\s*\+?(?:0[xX]([0-9a-fA-F]{1,99})|(0[0-7]{0,99})|([1-9]\d{0,99}))", re.ASCII)
# Comments and declarations. The signer skips them, whatever they hold.
_SKIPPED = re.compile(r"<!--.*?(-->|\Z)|<\?.*?(\?>|\Z)|<!(?!\[CDATA\[).*?(>|\Z)", re.DOTALL)


@dataclass
class EnclaveConfig(RuntimeFile):
    def number(self, *keys: str) -> int:
        """Of the first of these that the file has, or else the default of the last."""
        key = next((key for key in keys if key in self.table), keys[-1])
        return int(self.get(key) if self.get(key) is not None else _LIMITS[key][2])

    @property
    def enclave_bytes(self) -> int | None:
        return None if ("HeapMaxSize",) in self.refused else self.number("HeapMaxSize")


@dataclass
class _Element:
    name: str
    line: int
    has_attributes: bool
    children: list["_Element"]
    text: str = ""
    """What comes before its first child or comment. The signer sees no more."""


def read(path: Path | str, variables: object = None) -> EnclaveConfig:
    """Raises `BadInput` only if the file cannot be parsed. It is never a template."""
    file = EnclaveConfig(Path(path), {}, {})
    root = _root(file.path)
    if root.text.strip():
        file.lines[(_ROOT,)] = root.line
        file.report(ReviewId.BAD_VALUE, _ROOT, "It starts with text.", "Make that a comment.")
    for element in root.children:
        _take(file, element)
    if not file.refused:
        _check_sizes(file)
        _check_features(file)
        _check_range(file)
    return file


def _root(path: Path) -> _Element:
    """No document type reaches the parser, so no entity is ever defined, expanded or fetched."""
    parser, top = expat.ParserCreate(), _Element("", 0, False, [])
    open_elements = [top]

    def start(name: str, attributes: dict[str, str]) -> None:
        element = _Element(name, parser.CurrentLineNumber, bool(attributes), [])
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def text(more: str) -> None:
        if not open_elements[-1].children:
            open_elements[-1].text += more

    def blank(skipped: re.Match[str]) -> str:
        return "<_" + "\n" * skipped[0].count("\n") + "/>" * any(skipped.groups())

    parser.StartElementHandler, parser.CharacterDataHandler = start, text
    parser.EndElementHandler, parser.buffer_text = lambda _: open_elements.pop(), True
    try:
        parser.Parse(f"<_>{_SKIPPED.sub(blank, read_text(path, 'XML'))}</_>", True)
    except expat.ExpatError as error:
        cause = f"{place(path, error.lineno)}: not valid XML: {expat.ErrorString(error.code)}."
        raise BadInput(cause, "Correct that line, or close what is open before it.") from error
    for element in top.children[0].children:
        if element.name == _ROOT:
            element.children = [child for child in element.children if child.name != "_"]
            return element
    raise BadInput(f"{path} has no <{_ROOT}>.", f"Give an {MAIN_FILE}.")


def _take(file: EnclaveConfig, element: _Element) -> None:
    name, key = element.name, (element.name,)
    earlier, file.lines[key] = file.line(key), element.line
    if name not in _LIMITS:
        file.report(ReviewId.UNKNOWN_KEY, key, "There is no such key.", suggest(name, _LIMITS))
        return
    if earlier:
        file.report(ReviewId.CONFLICT, key, f"It is also on line {earlier}.", "Give it once.")
    if element.has_attributes:
        file.report(ReviewId.BAD_VALUE, key, "The signer takes no attributes.", "Remove them.")
    file.table[name], (least, most, _) = element.text, _LIMITS[name]
    if not (match := _NUMBER.fullmatch(element.text)):
        fix = "Write one such as 8 or 0x1000, with no unit, no space after it and no comment first."
        file.refuse(key, "is not a number that the signer reads", fix)
    elif least <= (number := int(match[0], 16 if match[1] else 8 if match[2] else 10)) <= most:
        file.table[name] = number
    else:
        file.refuse(key, "is out of range", f"Use {_shown(least)} to {_shown(most)}.")


def _check_sizes(file: EnclaveConfig) -> None:
    for key, number in file.table.items():
        if key.endswith(("Size", "Address")) and number % PAGE_BYTES:
            fix = f"Use {number + -number % PAGE_BYTES:#x}."
            file.report(ReviewId.BAD_VALUE, key, f"{number:#x} is not a multiple of 4 KiB.", fix)
    _in_order(file, "StackMinSize", "StackMaxSize")
    for least, first, most in (_HEAP, _RESERVED):
        _in_order(file, least, first if first in file.table else most)
        if first in file.table:
            _in_order(file, first, most)
    if "TCSMaxNum" in file.table:
        _in_order(file, "TCSNum", "TCSMaxNum")
    _in_order(file, "TCSMinPool", "TCSMaxNum" if "TCSMaxNum" in file.table else "TCSNum")


def _check_features(file: EnclaveConfig) -> None:
    number = file.number
    if bool(number("HW")) != bool(number("LaunchKey")):
        message = "HW and LaunchKey are both set in a launch enclave, and both 0 in any other."
        file.report(ReviewId.CONFLICT, "HW" if number("HW") else "LaunchKey", message, "Remove it.")
    for key in filter(number, () if number("EnableKSS") else _IDS):
        file.report(ReviewId.CONFLICT, key, "It needs key separation.", "Set EnableKSS to 1.")
    if number("EnableIPPFIPS") and number("EnableOSSLFIPS"):
        file.report(ReviewId.CONFLICT, "EnableOSSLFIPS", "EnableIPPFIPS is on too.", "Choose one.")
    if number("UserRegionSize") and not number("MiscSelect") & number("MiscMask") & 1:
        fix = "Set the lowest bit of both MiscSelect and MiscMask."
        file.report(
            ReviewId.CONFLICT, "UserRegionSize", "It needs an enclave that demands EDMM.", fix
        )


def _check_range(file: EnclaveConfig) -> None:
    keys = ("ELRangeStartAddress", "EnclaveImageAddress", "ELRangeSize")
    start, image, size = map(file.number, keys)
    if not size:
        for key in filter(file.table.__contains__, keys):
            file.report(
                ReviewId.CONFLICT, key, "It needs ELRangeSize.", "Add that, or remove this."
            )
    elif size & (size - 1) or start % size or start + size > _U64:
        fix = "Use a power of two that divides ELRangeStartAddress, and end below 2^64."
        file.report(ReviewId.BAD_VALUE, "ELRangeSize", "No enclave can have this range.", fix)
    elif not start <= image < start + size:
        fix = f"Use an address from {start:#x}, so that the enclave ends by {start + size:#x}."
        file.report(
            ReviewId.CONFLICT, "EnclaveImageAddress", "It is outside the enclave's range.", fix
        )


def _in_order(file: EnclaveConfig, lower: str, upper: str) -> None:
    if file.number(lower) > file.number(upper):
        one, other = (
            f"{key}, {_shown(file.number(key))}{' by default' * (key not in file.table)}"
            for key in (lower, upper)
        )
        key = lower if lower in file.table else upper
        file.report(
            ReviewId.CONFLICT, key, f"{one}, is above {other}.", f"Lower it, or raise {upper}."
        )


def _shown(number: int) -> str:
    return hex(number) if number >= PAGE_BYTES else str(number)
