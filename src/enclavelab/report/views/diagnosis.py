"""What a machine has, and how to get what it lacks."""

from enclavelab.core.grouping import grouped
from enclavelab.core.units import counted, format_size
from enclavelab.report.notes import Note, Notes, Tone, step
from enclavelab.report.tables import Table
from enclavelab.report.view import Figure, Short, Shown, View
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
# On a screen, where no heading may be there to explain a check's own name.
_NAMES = {
    "enclaves": "SGX enclaves",
    "guest": "confidential VM",
    "paging probes": "SGX paging counts",
}
# Of these groups, a short screen only names what is missing, unless it is the usual choice.
_NAMED_ONLY = {
    "runtimes": "the runtimes",
    "loads": "the load generators",
    "servers": "the example servers",
}
# These only add detail to a measurement. A backend is missing for a reason that is shown.
_LEFT_OUT = ("hardware counters", "paging probes")
_CHECK = "enclavelab check -- COMMAND"
_MARKS: dict[bool | None, tuple[str, Tone]] = {
    True: ("yes", "good"),
    False: ("no", "notice"),
    None: ("?", "faint"),
}


def view(diagnosis: Diagnosis, bundled: str = "") -> View:
    """`bundled` is the folder with this installation's manual and examples."""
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
    works = _what_works(diagnosis)
    manual = [Note("Manual", "See docs/ and examples/ in", code=[bundled])] * bool(bundled)
    lines = [Note("Works", works, "answer"), Note("Machine", subject), *manual]
    opening = Notes("", lines, brief=True)
    blocks: list[Shown] = [opening]
    lacked, others, usual = [], [], diagnosis.settings.runtime_model.title
    for group, checks in grouped(diagnosis.checks, lambda check: check.group).items():
        notes, rows, names, title = [], [], [], _HEADINGS[group]
        for check in checks:
            mark, tone = _MARKS[check.ok]
            found = f"{check.version}, {check.detail}" if check.version else check.detail
            # A label is never wrapped, so a command or an address in it can be copied.
            fix = [Note(f"    Fix: {check.fix}", tone="faint")] if check.fix else []
            notes.append(Note(f"  {mark:<4}{_NAMES.get(check.name, check.name)}", found, tone, fix))
            rows.append([check.name, mark, found, check.fix])
            if check.ok is not False or check.name in _LEFT_OUT or group == "backends":
                continue
            if group in _NAMED_ONLY and check.name != usual:
                names.append(check.name)
            else:
                lacked.append(notes[-1])
        others += [f"{_NAMED_ONLY[group]} {', '.join(names)}"] if names else []
        blocks.append(Notes("", notes, heading=title, indent=24, brief=True))
        blocks.append(Table(group, title, ["Check", "OK", "Found", "Fix"], rows, page_only=True))
    above = [
        opening,
        Notes("", lacked, heading="What it lacks", indent=24),
        Notes("", [Note("Optional", f"It also lacks {'; '.join(others)}.")] if others else []),
    ]
    records = diagnosis.check("machine", "recording").ok
    steps = step("Find out whether your program runs:", _CHECK) if records else []
    short = Short(above, ["what it has", "how to get the rest"], steps)
    conclusion = f"These work here: {works}"
    return View("This machine", subject, conclusion, figures, blocks, short=[short])


def _what_works(diagnosis: Diagnosis) -> str:
    if diagnosis.check("machine", "recording").ok:
        works = "record, predict, advise, configure and compare"
    else:
        works = "predict, advise and configure from profiles recorded elsewhere, and compare"
    if backends := diagnosis.usable_backends:
        works += (
            f". `run` can measure a job with {' or '.join(f'--on {each}' for each in backends)}"
        )
    if diagnosis.guest not in (None, "plain"):
        return (
            f"{works}. `enclavelab calibrate --on guest --plain FILE` measures this VM's costs, "
            "from the FILE that `enclavelab calibrate --on guest --save FILE` writes in a plain VM."
        )
    if diagnosis.sgx.usable:
        return f"{works}. `enclavelab calibrate` measures what SGX costs on this machine."
    return f"{works}. Only measuring in a real enclave needs SGX."
