"""SGXTuner's <tuner-params> as a [tune] table."""

import math
from typing import Any
from xml.etree.ElementTree import Element

from enclavelab.research.sgxtuner.document import Document

_STRATEGIES = {name: name for name in ("seqsa", "spisa", "mir", "prsa")} | {"mips": "mir"}
_OBJECTIVES = {"throughput": "maximize", "latency": "minimize"}
_TEMPERATURES = {"max_temp": "initial_temperature", "min_temp": "final_temperature"}


def read_search(document: Document, notes: list[str]) -> dict[str, Any]:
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


def _choice(document: Document, block: Element, tag: str, choices: dict[str, str]) -> str:
    text = document.take(block, tag)
    if text and text.lower() not in choices:
        raise document.fault(f"<{tag}> is {text!r}.", f"Choose from {', '.join(choices)}.")
    return text.lower()


def _temperatures(document: Document, block: Element, notes: list[str]) -> dict[str, float]:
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
