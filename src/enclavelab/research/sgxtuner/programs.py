"""The target and its load: from the older dialect, or from docker-compose.yml."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from enclavelab.core.errors import BadInput
from enclavelab.research.sgxtuner.document import ConfXml, small_text

PLACEHOLDER = "CHANGE-ME"
_COMPOSE = "docker-compose.yml"
_PLACEHOLDER_PORT = 8080
_ADDRESS = r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?![\w.])"
_PORT = re.compile(r"(?:\{host\}:|(?:^| )(?:-p ?|--port[ =])|\.port=)([0-9]{1,5})\b")


@dataclass(frozen=True)
class _ImportedProgram:
    is_load: bool
    words: list[str]
    address: str = ""
    port: int | None = None


def read_programs(document: ConfXml, notes: list[str]) -> dict[str, dict[str, Any]]:
    """The [target] and [load] tables. The machines that SGXTuner used are never named in them."""
    programs = _from_old_dialect(document) or _from_compose(document.path.parent / _COMPOSE, notes)
    targets, loads = ([p for p in programs if p.is_load == is_load] for is_load in (False, True))
    names = [rf"(?<![\w./-]){re.escape(p.address)}(?![\w.-])" for p in programs if p.address]
    names += [rf"(?<=//){re.escape(p.address)}(?![\w.-])" for p in programs if p.address]
    addresses = re.compile("|".join([*names, _ADDRESS, r"\blocalhost\b", r"\bagent_target_\d+\b"]))
    commands = []
    for what, found in (("target", targets), ("load", loads)):
        words = found[0].words if found else [PLACEHOLDER]
        commands.append([words[0], *(addresses.sub("{host}", word) for word in words[1:])])
        if not found:
            notes.append(f"Write the {what}'s command in place of {PLACEHOLDER} under [{what}].")
        elif commands[-1] != words:
            notes.append(f"The {what}'s addresses are now {{host}}. It was: {shlex.join(words)}")
        if others := [shlex.join(each.words) for each in found[1:]]:
            notes.append(f"Only the first {what} is kept, and not: {'; '.join(others)}")
    named = [int(port) for words in commands[::-1] for port in _PORT.findall(" ".join(words))]
    ports = [port for port in (*(p.port for p in programs), *named) if port and port < 1 << 16]
    if not ports:
        notes.append(f"Write the server's port in place of {_PLACEHOLDER_PORT} under [target].")
    return {
        "target": {"command": commands[0], "port": next(iter(ports), _PLACEHOLDER_PORT)},
        "load": {"command": commands[1]},
    }


def _from_old_dialect(document: ConfXml) -> list[_ImportedProgram]:
    programs = []
    for element in document.holding("bin"):
        if not (element.findtext("bin") or "").strip():
            continue
        folder, name, arguments = (document.take(element, tag) for tag in ("path", "bin", "args"))
        tags = f"{document.parent(element).tag} {element.tag}".lower()
        is_load = "bench" in tags or ("target" not in tags and element.find("name") is not None)
        words = [str(Path(folder, name)) if folder else name, *_words(arguments)]
        port = document.whole(element, "port", f"<{element.tag}>")
        programs.append(_ImportedProgram(is_load, words, document.take(element, "address"), port))
    return programs


def _from_compose(path: Path, notes: list[str]) -> list[_ImportedProgram]:
    if not path.is_file():
        return []
    try:
        tree = yaml.load(small_text(path, _COMPOSE), yaml.BaseLoader)  # It makes only text.
    except (yaml.YAMLError, RecursionError, BadInput):
        notes.append(f"{_COMPOSE} could not be read as YAML, so nothing is taken from it.")
        return []
    programs = []
    for service, table in _table(_table(tree).get("services", tree)).items():
        agent = re.fullmatch(r"agent_(target|bench)_\d+", service)
        variables = _table(_table(table).get("environment"))
        program, arguments, folder = (
            text if isinstance(text := variables.get(name), str) and "\0" not in text else ""
            for name in ("BIN_PATH", "BIN_ARGS", "SERVICE_CONF_DIR")
        )
        if agent and program:
            programs.append(_ImportedProgram(agent[1] == "bench", [program, *_words(arguments)]))
        if agent and folder:
            notes.append(f"The configuration files of {service} are in {folder}.")
    notes.append(
        f"Of {_COMPOSE}, only commands are taken. Their paths are those in its containers."
    )
    return programs


def _table(value: object) -> dict[str, Any]:
    """Compose takes a table, or a list of NAME=value."""
    if isinstance(value, list):
        return dict(each.partition("=")[::2] for each in value if isinstance(each, str))
    return value if isinstance(value, dict) else {}


def _words(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError:
        return arguments.split()
