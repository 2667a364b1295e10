"""The files that `configure` wrote, and why each value was chosen."""

import os
from collections.abc import Iterator

from enclavelab.core.units import counted, first_few
from enclavelab.report.notes import Note, Notes, noted
from enclavelab.report.tables import Table
from enclavelab.report.text import job_line, sentences, shell_line
from enclavelab.report.view import Shown, View
from enclavelab.report.views.findings import findings_block
from enclavelab.report.views.verdict import USE_A_VM, verdict_note
from enclavelab.results.configuration import Configuration

_MOST_NAMED = 20


def view(configuration: Configuration) -> View:
    values, files, folder = configuration.values, configuration.files, configuration.directory
    source = counted(configuration.profiles, "native run")
    sizes = f"The sizes are {configuration.basis} from {source}."
    wrote = [Note(f"Wrote {os.path.join(folder, file.name)}") for file in files]
    keys = [
        Note(
            f"{v.key} = {v.value}" + "  INSECURE" * v.insecure,
            "",
            "risk" if v.insecure else "",
            noted("", [v.reason]),
        )
        for v in values
    ]
    insecure = [f"{v.key} = {v.value}: {v.reason}" for v in values if v.insecure]
    rows = [[value.key, value.value, value.reason] for value in values]
    steps = [
        Note("", f"{step.when}:", more=_commands(step.commands))
        for step in configuration.other_steps
    ]
    if commands := configuration.next_commands:
        steps.insert(0, Note("Next", more=_commands([["cd", folder], *commands])))
    return View(
        f"Configuration for {configuration.runtime}",
        job_line(configuration.command, configuration.image),
        sentences(
            f"Wrote {counted(len(files), 'file')} in {folder}.",
            sizes,
            f"Check {counted(len(insecure), 'insecure option')} before use." if insecure else "",
        ),
        [],
        [
            findings_block(configuration.findings),
            Notes("", [USE_A_VM] if configuration.verdict == "cannot-run" else []),
            Notes("", [*wrote, Note("", sizes)], indent=0, brief=True),
            Notes("", keys, indent=4, brief=True),
            Table("values", "Values, and why", ["Key", "Value", "Reason"], rows, detail=True),
            Notes("Insecure options", noted("Insecure", insecure, "warning"), detail=True),
            Notes("What the host can read", list(_exposure(configuration)), indent=11),
            Notes("Before you use it", noted("Note", configuration.notes), indent=6),
            Notes("Steps", steps, indent=0, apart=True),
            Notes(
                "Files", [Note("File", f.name, code=f.text.split("\n")) for f in files], detail=True
            ),
        ],
        verdict=verdict_note(configuration, configuration.findings),
    )


def conversion(said: list[str]) -> list[Shown]:
    """What `encrypt` or `decrypt` did, and its notes."""
    return [Notes("", [Note(said[0]), *noted("Note", said[1:])], indent=6)]


def _commands(commands: list[list[str]]) -> list[Note]:
    return [Note("", code=[f"  {shell_line(command)}" for command in commands])]


def _exposure(configuration: Configuration) -> Iterator[Note]:
    if paths := configuration.encrypted:
        yield Note("Encrypted", f"{first_few(paths, _MOST_NAMED)}. The host sees names and sizes.")
    if paths := configuration.host_readable:
        text = f"The host can read these data files: {first_few(paths, _MOST_NAMED)}."
        yield Note("Readable", f"{text} Give --secret any that it must not.", "warning")
