"""The line of each key and list item in valid TOML or JSON, which their parsers do not keep."""

import json
import re
import tomllib
from collections import Counter, deque

from enclavelab.core.nesting import Key

_STRING = r'"""(?:[^\\]|\\.)*?"{3,5}' r"|'''.*?'{3,5}" r'|"(?:[^"\\]|\\.)*"' r"|'[^']*'"
_TOKEN = re.compile(rf"""#[^\n]*|{_STRING}|[\[\]{{}},=:\n]|[^\s\[\]{{}},=:#"']+""", re.DOTALL)


def toml_lines(text: str) -> dict[Key, int]:
    scan = _Scan(text, "=")
    table: Key = ()
    repeats: Counter[Key] = Counter()
    while scan.skip("\n"):
        if scan.next != "[":
            scan.pair(table)
            continue
        line = scan.tokens.popleft()[1]
        repeated = scan.next == "["
        scan.skip("[")
        *outer, last = scan.key("]")
        scan.skip("]")
        table = ()
        for name in outer:
            table = (*table, name)
            table += (repeats[table] - 1,) * (table in repeats)
        table = (*table, last)
        if repeated:
            repeats[table] += 1
            table = (*table, repeats[table] - 1)
        scan.note(table, line)
    return scan.lines


def json_lines(text: str) -> dict[Key, int]:
    scan = _Scan(text, ":")
    scan.value(())
    return scan.lines


class _Scan:
    def __init__(self, text: str, equals: str) -> None:
        self.equals = equals
        self.lines: dict[Key, int] = {}
        self.tokens: deque[tuple[str, int]] = deque()
        line = 1
        for token in _TOKEN.findall(text):
            if not (token.startswith("#") or (token == "\n" and equals == ":")):
                self.tokens.append((token, line))
            line += token.count("\n")

    @property
    def next(self) -> str:
        return self.tokens[0][0] if self.tokens else ""

    def skip(self, *tokens: str) -> bool:
        """Whether anything is left after them."""
        while self.next in tokens:
            self.tokens.popleft()
        return bool(self.tokens)

    def note(self, key: Key, line: int) -> None:
        for end in range(len(key)):
            self.lines.setdefault(key[: end + 1], line)

    def key(self, end: str) -> Key:
        names: list[str] = []
        while (token := self.tokens.popleft()[0]) != end:
            if token[0] not in "\"'":
                names += filter(None, token.split("."))
            elif self.equals == ":":
                names.append(json.loads(token))
            else:
                names += tomllib.loads(f"{token} = 0")
        return tuple(names)

    def pair(self, table: Key) -> None:
        line = self.tokens[0][1]
        key = (*table, *self.key(self.equals))
        self.note(key, line)
        self.value(key)

    def value(self, key: Key) -> None:
        opening, index = self.tokens.popleft()[0], 0
        if opening not in ("[", "{"):
            while self.next not in ("", "\n", ",", "]", "}"):
                self.tokens.popleft()
            return
        while self.skip("\n", ",") and self.next not in ("]", "}"):
            if opening == "{":
                self.pair(key)
            else:
                self.note((*key, index), self.tokens[0][1])
                self.value((*key, index))
                index += 1
        self.tokens.popleft()
