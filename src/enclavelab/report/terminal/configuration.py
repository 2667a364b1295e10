"""The screen of `configure`."""

import os
from collections.abc import Iterator

from rich.text import Text

from enclavelab.core.text import printable
from enclavelab.core.units import counted, first_few
from enclavelab.report.terminal.text import labelled, shell_line
from enclavelab.results.configuration import Configuration

_MOST_NAMED = 20


def exposure(configuration: Configuration) -> Iterator[tuple[str, str]]:
    """What the host can and cannot read, each with its label."""
    if paths := configuration.encrypted:
        yield "Encrypted", f"{first_few(paths, _MOST_NAMED)}. The host sees names and sizes."
    if paths := configuration.host_readable:
        yield (
            "Readable",
            f"The host can read these data files: {first_few(paths, _MOST_NAMED)}. "
            "Give --secret any that it must not.",
        )


def conversion_screen(said: list[str]) -> list[Text]:
    """That of `encrypt` and `decrypt`."""
    notes = (line for note in said[1:] for line in labelled("Note", note, indent=6))
    return [Text(printable(said[0]), "bold"), *notes]


def configuration_screen(configuration: Configuration) -> list[Text]:
    paths = [os.path.join(configuration.directory, file.name) for file in configuration.files]
    lines = [Text(f"Wrote {printable(path)}", "bold") for path in paths]
    source = counted(configuration.profiles, "native run")
    lines += [Text(f"The sizes are {configuration.basis} from {source}."), Text()]
    for value in configuration.values:
        mark = ("  INSECURE", "bold red") if value.insecure else ""
        lines.append(Text.assemble((printable(f"{value.key} = {value.value}"), "bold"), mark))
        lines += labelled("", value.reason, indent=4)
    if exposed := list(exposure(configuration)):
        lines += [Text(), *(line for pair in exposed for line in labelled(*pair, indent=11))]
    if configuration.notes:
        lines.append(Text())
    for note in configuration.notes:
        lines += labelled("Note", note, indent=6)
    if commands := configuration.next_commands:
        lines += [Text(), Text("Next", "bold")]
        lines += [Text(f"  {shell_line(c)}") for c in [["cd", configuration.directory], *commands]]
    for step in configuration.other_steps:
        lines += [Text(), *labelled("", f"{step.when}:", indent=0)]
        lines += [Text(f"  {shell_line(command)}") for command in step.commands]
    return lines
