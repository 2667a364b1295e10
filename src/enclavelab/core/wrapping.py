"""Breaking prose into lines, so that whatever a reader may copy or search for stays whole."""

import re

from rich.cells import cell_len

_FLAG = r"--?[A-Za-z][\w-]*"
# A flag takes the next word with it, since nothing here says whether that is its value.
_OPTION = rf"{_FLAG}(?: (?:'[^']*'|(?!-)\S+)|\S*)"
_OPTIONS = rf"{_OPTION}(?:(?<![.,;:]) {_OPTION})*(?: -- \S+)?"
_KEPT_WHOLE = (
    r"`[^`]+`",
    r"'(?:enclavelab |[/.~]|[^' ]+ -)[^']*'(?!\w)",  # a command or a path, in quotes
    r'"[/.~][^"]*"',
    rf"enclavelab [a-z]+(?: \S+\.\w+)?(?: {_OPTIONS})?",
    _OPTIONS,
    r'[\w.\[\]"-]+ = (?:"[^"]*"|\[[^]]*]|\S+)',  # a key and its value
    r"[-+~$]?\d(?:[\d,.]*\d)?(?: [mb]illion)? (?![-\d'`\"(]|enclavelab |\S+ = )\S+",  # and its unit
)
_PIECE = re.compile(rf"( *)(\(?(?:{'|'.join(_KEPT_WHOLE)})\S*|\S+)")


def wrap(text: str, width: int, first_width: int | None = None) -> list[str]:
    """Lines of at most `width` columns, but for one that holds a single piece that is wider.

    No word is split, so neither is a path or a URL. Nor is a command, a flag and its value, a key
    and its value, or a number and its unit.
    """
    lines: list[str] = []
    for gap, piece in _PIECE.findall(text):
        room = first_width if len(lines) == 1 and first_width is not None else width
        if lines and cell_len(lines[-1] + gap + piece) <= room:
            lines[-1] += gap + piece
        else:
            lines.append(piece)
    return lines
