"""The screen of `configure`."""

import os

from rich.text import Text

from enclavelab.core.text import printable
from enclavelab.core.units import counted
from enclavelab.report.terminal.text import labelled, shell_line
from enclavelab.results.configuration import Configuration


def configuration_screen(configuration: Configuration) -> list[Text]:
    paths = [os.path.join(configuration.directory, file.name) for file in configuration.files]
    lines = [Text(f"Wrote {printable(path)}", "bold") for path in paths]
    source = counted(configuration.profiles, "native run")
    lines += [Text(f"The sizes are {configuration.basis} from {source}."), Text()]
    for value in configuration.values:
        mark = ("  INSECURE", "bold red") if value.insecure else ""
        lines.append(Text.assemble((printable(f"{value.key} = {value.value}"), "bold"), mark))
        lines += labelled("", value.reason, indent=4)
    if configuration.notes:
        lines.append(Text())
    for note in configuration.notes:
        lines += labelled("Note", note, indent=6)
    if commands := configuration.next_commands:
        lines += [Text(), Text("Next", "bold")]
        lines += [Text(f"  {shell_line(c)}") for c in [["cd", configuration.directory], *commands]]
    return lines
