"""The XML of a conf.xml, which remembers what has been read of it."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import ErrorString

from enclavelab.core.errors import BadInput
from enclavelab.core.files import read_text

_DECLARATION = re.compile(r"\A\s*<\?xml\s.*?\?>", re.DOTALL)
_MOST_BYTES = 1 << 20


class ConfXml:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.root = _parsed(path)
        self._parents = {child: parent for parent in self.root.iter() for child in parent}
        self._read: set[Element] = set()

    def holding(self, *tags: str) -> list[Element]:
        """The elements with a child of one of these names, wherever they are."""
        return [each for each in self.root.iter() if any(child.tag in tags for child in each)]

    def parent(self, element: Element) -> Element:
        return self._parents.get(element, self.root)

    def take(self, element: Element, tag: str) -> str:
        """A child's text, or '' if there is none. It no longer counts as unread."""
        child = element.find(tag)
        if child is None:
            return ""
        self._read.add(child)
        return (child.text or "").strip()

    def whole(self, element: Element, tag: str, owner: str) -> int | None:
        text = self.take(element, tag)
        if text and not re.fullmatch(r"\+?[0-9]{1,18}", text):
            raise self.fault(f"the <{tag}> of {owner} is {text!r}.", "Write a whole number from 0.")
        return int(text) if text else None

    def fault(self, cause: str, fix: str) -> BadInput:
        return BadInput(f"{self.path}: {cause}", fix)

    def unread(self) -> Iterator[str]:
        """Each value that nobody took, with its place."""
        for element in self.root.iter():
            owner = self.parent(element)
            name = (owner.findtext("name") or "").strip()
            place = f"<{element.tag}>"
            if owner is not self.root:
                place += f" of {name or f'<{owner.tag}>'}"
            text = (element.text or "").strip()
            if text and element not in self._read:
                yield f"{place} ({text})"
            if tail := (element.tail or "").strip():
                yield f"the text after {place} ({tail})"
            for key, value in element.items():
                yield f"the attribute {key} of {place} ({value})"


def small_text(path: Path, what: str) -> str:
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise BadInput(f"{path} is too large to be SGXTuner's {what}.", "Check the path.")
    return read_text(path, what)


def _parsed(path: Path) -> Element:
    """SGXTuner's file has no root, so it gets one. Inside that, no entity can be declared."""
    text = _DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), small_text(path, "conf.xml"))
    try:
        return ElementTree.fromstring(f"<file>{text}</file>")
    except ElementTree.ParseError as error:
        if "<!DOCTYPE" in text:
            raise BadInput(
                f"{path} has a DOCTYPE, which is not read.", "Remove it, and any entity of it."
            ) from error
        raise BadInput(
            f"{path} is not valid XML: {ErrorString(error.code)} at line {error.position[0]}.",
            "Correct that line, or close the element before it. Write & as &amp;.",
        ) from error
