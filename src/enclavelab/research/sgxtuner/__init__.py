"""Turning SGXTuner's conf.xml into a job file.

SGXTuner is at https://github.com/dzobbe/sgxtuner. Its elements become these:

- An `int-parameter`, or a child of the older `musl-params`, is a range. A `bool-parameter` is a
  switch with its two texts.
- At the level `runtime`, a parameter is a variable of the target. MUSL_ETHREADS and the other five,
  under any runtime's prefix, also set the emulator's settings. At the level `compile` it is a
  variable of [build]. At `service-config` the user must name it in a template.
- `energy` is the objective, and `version`, `max_step` and `num_iter` are the strategy, budget and
  runs. `max_temp` and `min_temp` are the strategy's options, for throughput only. Cooling is always
  the paper's exponential one.
- The older `bin`, `path`, `args`, `address` and `port`, or BIN_PATH and BIN_ARGS in a
  docker-compose.yml beside the file, give the first target and the first load. IPv4 addresses and
  the targets' own addresses become {host}.
- `builder-script`, `percent`, `workers`, `benchmark`, `problem` and remote logins are only noted.
"""

import math
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import tomlkit

from enclavelab import __version__
from enclavelab.core.validation import validate
from enclavelab.jobs import Job
from enclavelab.research.sgxtuner.document import ConfXml
from enclavelab.research.sgxtuner.parameters import read_parameters
from enclavelab.research.sgxtuner.programs import read_programs

_COMMENT_WIDTH = 96
_STRATEGIES = {name: name for name in ("seqsa", "spisa", "mir", "prsa")} | {"mips": "mir"}
_OBJECTIVES = {"throughput": "maximize", "latency": "minimize"}
_TEMPERATURES = {"max_temp": "initial_temperature", "min_temp": "final_temperature"}


@dataclass(frozen=True)
class Imported:
    text: str
    """The job file."""
    notes: list[str]
    """What was changed or left out, or is for the user to fill in. They are its comments too."""


def import_sgxtuner(path: Path | str) -> Imported:
    """The job that an SGXTuner conf.xml describes. Nothing is run or written.

    The result's `text` is the job file, and its `notes` say what was changed or left out.
    """
    document = ConfXml(Path(path))
    notes: list[str] = []
    tables = read_programs(document, notes) | read_parameters(document, notes)
    tables["tune"] = read_search(document, notes)
    notes += [f"Not carried over: {what}." for what in document.unread()]
    notes = [_printable(note) for note in notes]
    validate(Job, tables, path)
    return Imported(_written(tables, document.path.name, notes), notes)


def _written(tables: dict[str, dict[str, Any]], source: str, notes: list[str]) -> str:
    file = tomlkit.document()
    file.add(tomlkit.comment(_printable(f"Imported from {source}.")))
    for note in notes:
        for line in textwrap.wrap(f"- {note}", _COMMENT_WIDTH, subsequent_indent="  "):
            file.add(tomlkit.comment(line))
    file.add(tomlkit.nl())
    file["release"] = __version__
    for name, fields in tables.items():
        table = tomlkit.table(is_super_table=False)
        for key, value in fields.items():
            table[key] = _inline(value) if isinstance(value, dict) else value
        file[name] = table
    return tomlkit.dumps(file)


def _inline(fields: dict[str, Any]) -> object:
    table = tomlkit.inline_table()
    table.update(fields)
    return table


def _printable(text: str) -> str:
    """On one line, so that it can neither leave a comment nor steer a terminal."""
    return "".join(each if each.isprintable() else "?" for each in " ".join(text.split()))


def read_search(document: ConfXml, notes: list[str]) -> dict[str, Any]:
    blocks = document.holding("max_step", "num_iter", "energy", "version")
    block = next(iter([*document.root.iter("tuner-params"), *blocks]), Element("none"))
    energy = _choice(document, block, "energy", _OBJECTIVES) or "throughput"
    table: dict[str, Any] = {_OBJECTIVES[energy]: energy}
    if version := _choice(document, block, "version", _STRATEGIES):
        table["strategy"] = _STRATEGIES[version]
    if version == "prsa":
        notes.append("prsa is the paper's here. SGXTuner itself runs mir under that name.")
    for tag, key in (("max_step", "budget"), ("num_iter", "runs")):
        if (count := document.whole(block, tag, f"<{block.tag}>")) == 0:
            raise document.fault(f"<{tag}> is 0.", "Make it 1 or more.")
        if count:
            table[key] = count
    if table.get("runs", 1) >= 4:
        notes.append("Repeats are combined by the 25% trimmed mean, and not the plain mean.")
    if (cooling := document.take(block, "cooling")) not in ("", "exponential"):
        notes.append(f"The cooling is the paper's exponential one, in place of {cooling}.")
    # A latency is in seconds here, so temperatures for it would mean something else.
    if version and energy == "throughput" and (options := _temperatures(document, block, notes)):
        table["options"] = options
    if workers := document.take(block, "workers"):
        notes.append(f"<workers> ({workers}) is left out. A --cluster runs a trial on each node.")
    return table


def _choice(document: ConfXml, block: Element, tag: str, choices: dict[str, str]) -> str:
    text = document.take(block, tag)
    if text and text.lower() not in choices:
        raise document.fault(f"<{tag}> is {text!r}.", f"Choose from {', '.join(choices)}.")
    return text.lower()


def _temperatures(document: ConfXml, block: Element, notes: list[str]) -> dict[str, float]:
    given = {}
    for tag, option in _TEMPERATURES.items():
        if text := document.take(block, tag):
            try:
                given[option] = float(text)
            except ValueError:
                given[option] = math.nan
            if not 0 < given[option] < math.inf:
                raise document.fault(f"<{tag}> is {text!r}.", "Write a number above 0, or nothing.")
    if given.get("final_temperature", 0) >= given.get("initial_temperature", math.inf):
        raise document.fault("<min_temp> is not below <max_temp>.", "Swap them, or empty them.")
    if "final_temperature" not in given:
        notes.append("The last temperature is a share of the first, where SGXTuner would use 1.")
    return given
