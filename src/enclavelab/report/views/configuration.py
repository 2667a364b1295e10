"""The files that `configure` wrote, and why each value was chosen."""

import os
from collections.abc import Iterator

from enclavelab.core.units import counted, first_few, format_size
from enclavelab.report.notes import Note, Notes, noted
from enclavelab.report.tables import Table
from enclavelab.report.text import job_line, sentences
from enclavelab.report.view import Short, Shown, View
from enclavelab.report.views.findings import findings_block, more_findings, short_findings
from enclavelab.report.views.steps import steps
from enclavelab.report.views.verdict import USE_A_VM, verdict_note
from enclavelab.results.configuration import Configuration

_MOST_NAMED = 20


def view(configuration: Configuration, here: bool = False) -> View:
    """With `here`, the steps allow for what this machine lacks."""
    values, files, folder = configuration.values, configuration.files, configuration.directory
    source = counted(configuration.profiles, "native run")
    sizes = f"The sizes are {configuration.basis} from {source}."
    if configuration.enclave_bytes:
        sizes = f"{_size(configuration.enclave_bytes, configuration.edmm)} {sizes}"
    size = Note("Size", sizes)
    wrote = [Note("Wrote", os.path.join(folder, file.name)) for file in files]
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
    verdict = verdict_note(configuration, configuration.findings)
    use_a_vm = Notes("", [USE_A_VM] if configuration.verdict == "cannot-run" else [])
    exposure = Notes("What the host can read", list(_exposure(configuration)), indent=11)
    notes = Notes("Before you use it", noted("Note", configuration.notes), indent=6)
    to_do = Notes("Steps", list(steps(configuration, here)), indent=0, apart=True)
    findings = short_findings(configuration.findings)
    short = [
        Notes("", [verdict, *findings] if verdict else findings),
        use_a_vm,
        Notes("", [*_wrote(configuration), size], indent=6),
        Notes("", noted("INSECURE", insecure, "risk")),
        exposure,
        notes,
    ]
    more = more_findings(len(configuration.findings) - len(findings))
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
            use_a_vm,
            Notes("", [*wrote, size], indent=6, brief=True),
            Notes("", keys, indent=4, brief=True),
            Table("values", "Values, and why", ["Key", "Value", "Reason"], rows, page_only=True),
            Notes("Insecure options", noted("Insecure", insecure, "warning"), page_only=True),
            exposure,
            notes,
            to_do,
            Notes(
                "Files",
                [Note("File", f.name, code=f.text.split("\n")) for f in files],
                page_only=True,
            ),
        ],
        verdict=verdict,
        short=[Short(short, [*more, "each value and its reason"], [to_do])],
    )


def conversion(said: list[str]) -> list[Shown]:
    """What a command such as `encrypt` did, and its notes."""
    return [Notes("", [Note(said[0]), *noted("Note", said[1:])], indent=6)]


def _wrote(configuration: Configuration) -> Iterator[Note]:
    first, *others = (file.name for file in configuration.files)
    beside = f", and beside it {first_few(others, _MOST_NAMED)}" if others else ""
    yield Note("Wrote", os.path.join(configuration.directory, first) + beside)


def _size(size: int, edmm: bool) -> str:
    if edmm:
        return f"Up to {format_size(size)} of enclave memory, added as it is used (EDMM)."
    return f"{format_size(size)} of enclave memory, all added at the start (no EDMM)."


def _exposure(configuration: Configuration) -> Iterator[Note]:
    if paths := configuration.encrypted:
        yield Note(
            "Encrypted",
            f"{first_few(paths, _MOST_NAMED)}. The host still sees file names and sizes.",
        )
    if paths := configuration.host_readable:
        text = f"The host can read these data files: {first_few(paths, _MOST_NAMED)}."
        yield Note(
            "Readable", f"{text} If one is private, add --secret PATH to encrypt it.", "warning"
        )
