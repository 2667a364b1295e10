"""The files that `configure` wrote, and why each value was chosen."""

from enclavelab.core.units import counted
from enclavelab.report.blocks.common import sentences
from enclavelab.report.terminal.configuration import exposure
from enclavelab.report.terminal.text import shell_line
from enclavelab.report.view import Note, Notes, Table, View
from enclavelab.results.configuration import Configuration


def view(configuration: Configuration) -> View:
    insecure = [value for value in configuration.values if value.insecure]
    remarks = [
        *(Note(f"{v.key} = {v.value}: {v.reason}", "Insecure", warning=True) for v in insecure),
        *(
            Note(text, label, warning=label == "Readable")
            for label, text in exposure(configuration)
        ),
        *(Note(text, "Note") for text in configuration.notes),
    ]
    if configuration.next_commands:
        commands = [["cd", configuration.directory], *configuration.next_commands]
        remarks.append(Note("Run these:", "Next", "\n".join(map(shell_line, commands))))
    remarks += (
        Note(f"{step.when}:", "Also", "\n".join(map(shell_line, step.commands)))
        for step in configuration.other_steps
    )
    return View(
        f"Configuration for {configuration.runtime}",
        sentences(
            f"Wrote {counted(len(configuration.files), 'file')} in {configuration.directory}.",
            f"The sizes are {configuration.basis} from "
            f"{counted(configuration.profiles, 'native run')}.",
            f"Check {counted(len(insecure), 'insecure option')} before use." if insecure else "",
        ),
        [],
        [
            Table(
                "values",
                "Values, and why",
                configuration.basis,
                ["Key", "Value", "Reason"],
                [[value.key, value.value, value.reason] for value in configuration.values],
            ),
            Notes("Before you use it", remarks),
            Notes("Files", [Note(file.name, "File", file.text) for file in configuration.files]),
        ],
        shell_line(configuration.command),
    )
