"""What a machine has, and how to get what it lacks."""

from enclavelab.core.grouping import grouped
from enclavelab.core.units import counted, format_size
from enclavelab.report.notes import Note, Notes, Tone
from enclavelab.report.tables import Table
from enclavelab.report.view import Figure, Shown, View
from enclavelab.results.diagnosis import Diagnosis

_HEADINGS = {
    "sgx": "SGX",
    "guest": "Confidential VM",
    "machine": "Kernel and processor",
    "runtimes": "Runtimes",
    "backends": "Backends, for --on",
    "images": "Container images, for --image",
    "loads": "Load generators",
    "servers": "Servers and databases",
}
_MARKS: dict[bool | None, tuple[str, Tone]] = {
    True: ("yes", "good"),
    False: ("no", "notice"),
    None: ("?", "faint"),
}


def view(diagnosis: Diagnosis) -> View:
    sgx, backends, machine = diagnosis.sgx, diagnosis.usable_backends, diagnosis.machine
    figures = [
        Figure("SGX", "usable" if sgx.usable else "not usable"),
        Figure("Usable backends", str(len(backends)), ", ".join(backends)),
    ]
    if guest := diagnosis.guest:
        figures.append(Figure("Virtual machine", guest if guest == "plain" else guest.upper()))
    if sgx.epc_bytes:
        figures.append(Figure("EPC", format_size(sgx.epc_bytes)))
    if diagnosis.nearest_platform:
        figures.append(Figure("Nearest platform", diagnosis.nearest_platform))
    subject = f"{machine.cpu_model}, {counted(machine.cores, 'core')}, Linux {machine.kernel}"
    blocks: list[Shown] = [Notes("", [Note("Machine", subject)], brief=True)]
    for group, checks in grouped(diagnosis.checks, lambda check: check.group).items():
        notes, rows, title = [], [], _HEADINGS[group]
        for check in checks:
            mark, tone = _MARKS[check.ok]
            found = f"{check.version}, {check.detail}" if check.version else check.detail
            # A label is never wrapped, so a command or an address in it can be copied.
            fix = [Note(f"    Fix: {check.fix}", tone="faint")] if check.fix else []
            notes.append(Note(f"  {mark:<4}{check.name}", found, tone, fix))
            rows.append([check.name, mark, found, check.fix])
        blocks.append(Notes("", notes, heading=title, indent=24, brief=True))
        blocks.append(Table(group, title, ["Check", "OK", "Found", "Fix"], rows, detail=True))
    works = _what_works(diagnosis)
    blocks.append(Notes("", [Note("Works", works)], brief=True))
    return View("This machine", subject, f"These work here: {works}", figures, blocks)


def _what_works(diagnosis: Diagnosis) -> str:
    if diagnosis.check("machine", "recording").ok:
        works = "record, predict, advise, configure and compare"
    else:
        works = "predict, advise and configure from profiles recorded elsewhere, and compare"
    if backends := diagnosis.usable_backends:
        works += f"; run on {', '.join(backends)}"
    if diagnosis.guest not in (None, "plain"):
        return (
            f"{works}. `enclavelab calibrate --on guest --plain FILE` fits a platform to it, "
            "from the FILE that `enclavelab calibrate --on guest --save FILE` writes in a plain VM."
        )
    if diagnosis.sgx.usable:
        return f"{works}. `enclavelab calibrate` fits a platform to this machine."
    return f"{works}. Only measuring in a real enclave needs SGX."
