"""A Gramine manifest, template or rendered, of any release since manifests became TOML."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from enclavelab.core.errors import BadInput
from enclavelab.core.files import read_text
from enclavelab.core.nesting import Key
from enclavelab.runtimes.gramine import keys
from enclavelab.runtimes.gramine.manifest.history import modernize
from enclavelab.runtimes.gramine.manifest.schema import validate
from enclavelab.runtimes.gramine.manifest.template import STAND_IN, Rendering, Template
from enclavelab.runtimes.reading.configuration import RuntimeFile, Unknown, place
from enclavelab.runtimes.reading.key_lines import toml_lines

_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
_ASSIGNMENT = re.compile(r"\s*([\w.-]+)\s*=")

GRAMINE_LIBC = re.compile(r"/runtime/(?:glibc|musl)\b|/Runtime\b|\{\{ \w+\.runtimedir")
"""In the URI of a mount that holds Gramine's own C library."""


@dataclass
class Manifest(RuntimeFile):
    """Under today's key names. Each property is None if its value is unknown or not valid."""

    environment_names: list[str] = field(default_factory=list)
    """The variables of this process's environment that the template looked up."""
    skipped_lines: list[int] = field(default_factory=list)
    """Those that consist of an unknown value, which may stand for any keys."""
    protected_files: list[str] = field(default_factory=list)

    @property
    def edmm(self) -> bool | None:
        return self.flag(keys.EDMM.name)

    @property
    def enclave_bytes(self) -> int | None:
        return self.number(keys.ENCLAVE_SIZE)

    @property
    def max_threads(self) -> int | None:
        return self.number(keys.SLOTS)

    @property
    def rpc_threads(self) -> int | None:
        return self.number(keys.RESPONDERS)

    @property
    def arena_max(self) -> int | None:
        """MALLOC_ARENA_MAX, if the manifest gives it a value."""
        text = self.variable("MALLOC_ARENA_MAX") or ""
        return int(text) or None if re.fullmatch("[0-9]{1,9}", text) else None

    @property
    def mocked_syscalls(self) -> list[str]:
        mocks = self.get("sys.debug__mock_syscalls") or ()
        return [str(mock.get("name")) for mock in mocks if isinstance(mock, dict)]

    @property
    def forbids_children(self) -> bool:
        return bool(self.flag("sys.disallow_subprocesses"))

    @property
    def added_syscalls(self) -> list[str]:
        enabled = ["flock"] if self.flag("sys.experimental__enable_flock") else []
        return [*enabled, *self.mocked_syscalls]

    @property
    def is_partial(self) -> bool:
        """Whether it is for Gramine Shielded Containers, which add the program and its files."""
        mounts = str(self.written("fs.mounts"))
        whole = self.path.suffix == ".template" or self.written("libos.entrypoint") is not None
        return bool(self.table) and not (whole or GRAMINE_LIBC.search(mounts))

    def require_valid(self) -> None:
        """What an older release took can still be priced."""
        kept = [one for one in self.problems if one.id not in ("old-key", "debug-build")]
        RuntimeFile.require_valid(replace(self, problems=kept))

    def variable(self, name: str) -> str | None:
        """The value that the manifest itself gives a variable of the program's environment."""
        value = self.get(("loader", "env", name))
        value = value.get("value") if isinstance(value, dict) else value
        return value if type(value) is str else None

    def flag(self, key: str) -> bool | None:
        value = self.get(key, None if self.skipped_lines else False)
        return None if value is None else bool(value)

    def number(self, key: keys.ManifestKey) -> int | None:
        """Its value or its default, as the cost model takes it."""
        default = key.default
        if key is keys.ENCLAVE_SIZE and self.edmm is not False:
            default = self.edmm and keys.EDMM_DEFAULT_SIZE
        value = self.get(key.name, None if self.skipped_lines else default)
        return None if value is None else key.conversion.read(value)


def read_manifest(path: Path | str, variables: Mapping[str, str] | None = None) -> Manifest:
    """`variables` are a template's, as gramine-manifest takes them after -D.

    Raises `BadInput` only if the file cannot be parsed. Wrong keys and values are in `problems`,
    and `require_valid` raises for those.
    """
    return parse_manifest(read_text(path, "manifest"), Path(path), variables)


def parse_manifest(text: str, path: Path, variables: Mapping[str, str] | None = None) -> Manifest:
    """As if the text were in a file at `path`."""
    template = Template(path, text, variables or {})
    if "\0" in template.source:
        raise BadInput(f"{path} is not text.", "Give a manifest, saved as UTF-8.")
    try:
        manifest = _read(template)
        manifest.protected_files = modernize(manifest)
        validate(manifest)
    except RecursionError as error:
        raise BadInput(f"{path} is nested too deeply.", "Give a Gramine manifest.") from error
    if manifest.skipped_lines:
        manifest.problems = [one for one in manifest.problems if one.id != "missing-key"]
    return manifest


def _read(template: Template) -> Manifest:
    tables, lines, skipped, errors = [], dict[Key, int](), set[int](), []
    for rendering in template.renderings():
        skipped |= _skip_unknown_lines(rendering)
        try:
            tables.append(_spelled(_parse(template, rendering), template))
        except BadInput as error:  # branches may be combined in a way that no values would
            errors.append(error)
            continue
        for key, line in toml_lines(rendering.text).items():
            lines.setdefault(key, rendering.lines[line - 1])
    if not tables:
        raise errors[0]
    undecided = Unknown(f"{{{{ {', '.join(sorted(template.missing)) or '...'} }}}}")
    return Manifest(
        template.path,
        _agreed(tables, undecided),
        lines,
        missing_variables=sorted(template.missing),
        environment_names=sorted(template.environment),
        skipped_lines=sorted(skipped),
    )


def _skip_unknown_lines(rendering: Rendering) -> set[int]:
    lines = rendering.text.split("\n")
    unknown = {index for index, line in enumerate(lines) if STAND_IN.fullmatch(line.strip())}
    rendering.text = "\n".join("" if i in unknown else line for i, line in enumerate(lines))
    return {rendering.lines[index] for index in unknown}


def _parse(template: Template, rendering: Rendering) -> dict[str, Any]:
    try:
        return tomllib.loads(rendering.text)
    except ValueError as error:
        lines, position = rendering.text.rstrip().split("\n"), _POSITION.search(str(error))
        number = min(int(position[1]), len(lines)) if position and position[1] else len(lines)
        names = (_ASSIGNMENT.match(line) for line in reversed(lines[:number]))
        key = next((match[1] for match in names if match), "")
        where = place(template.path, rendering.lines[number - 1], template.spelled(key))
        reason = _POSITION.sub("", str(error))
        raise BadInput(
            f"{where}: not valid TOML: {reason[:1].lower()}{reason[1:]}.",
            template.how_to_define()
            if STAND_IN.search(lines[number - 1]) and template.missing
            else 'Correct that line. Text needs straight quotes, as in key = "value".',
        ) from error


def _spelled(value: Any, template: Template) -> Any:
    """With an `Unknown` for each value that holds a stand-in."""
    if isinstance(value, dict):
        return {_spelled(key, template): _spelled(inner, template) for key, inner in value.items()}
    if isinstance(value, list):
        return [_spelled(inner, template) for inner in value]
    if isinstance(value, int) and value.bit_length() > 64:
        return float("inf")  # too large for TOML, and so of the wrong type for every key
    text = template.spelled(str(value))
    return value if text == str(value) else Unknown(text)


def _agreed(values: list[Any], undecided: Unknown) -> Any:
    """What holds whichever way the template's branches go."""
    first = values[0]
    if all(value == first for value in values):
        return first
    if all(isinstance(value, dict | None) for value in values):
        tables = [value or {} for value in values]
        names = dict.fromkeys(name for table in tables for name in table)
        return {name: _agreed([table.get(name) for table in tables], undecided) for name in names}
    if all(isinstance(value, list) for value in values):
        kept = [item if all(item in value for value in values) else undecided for item in first]
        return kept + [undecided] * any(item not in first for value in values for item in value)
    return undecided
