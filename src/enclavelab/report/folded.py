"""A prediction's stacks in the folded form that flame graph viewers read."""

import sys
from collections import defaultdict
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.files import write_text
from enclavelab.core.text import printable
from enclavelab.report.views.stacks import paths
from enclavelab.results import Prediction


def write_folded(prediction: Prediction, destination: Path | str) -> None:
    """Write to a file, whole or not at all. The text '-' is standard output."""
    text = folded_text(prediction)
    if destination == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())
    else:
        write_text(destination, text)


def folded_text(prediction: Prediction) -> str:
    """'outer;inner added_microseconds' for each stack that adds any. Viewers take no savings.

    Stacks that differ only in their line numbers share a line. In a name, a semicolon becomes a
    colon, and a control character is spelled out.
    """
    if prediction.stacks is None or not prediction.stacks.samples:
        raise BadInput(
            "--folded writes call stacks, and this profile has none.",
            "Record the job again with this release, or leave out --folded.",
        )
    seconds: dict[str, float] = defaultdict(float)
    for frames, by_cause in paths(prediction.stacks):
        names = (printable(frame.name).replace(";", ":") for frame in frames)
        seconds[";".join(names)] += sum(by_cause.values())
    added = sorted((stack, round(each * 1e6)) for stack, each in seconds.items())
    return "".join(f"{stack} {micro}\n" for stack, micro in added if micro > 0)
