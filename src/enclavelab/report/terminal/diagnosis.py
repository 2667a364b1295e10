"""The screen of `doctor`."""

from itertools import groupby

from rich.text import Text

from enclavelab.core.text import printable
from enclavelab.core.units import counted
from enclavelab.report.terminal.text import labelled
from enclavelab.results.diagnosis import Check, Diagnosis, Group

HEADINGS: dict[Group, str] = {
    "sgx": "SGX",
    "machine": "Kernel and processor",
    "runtimes": "Runtimes",
    "backends": "Backends, for --on",
    "loads": "Load generators",
    "servers": "Servers and databases",
}
MARKS = {True: ("yes", "green"), False: ("no", "yellow"), None: ("?", "dim")}
_INDENT = 24


def diagnosis_screen(diagnosis: Diagnosis) -> list[Text]:
    lines = labelled("Machine", machine_text(diagnosis))
    for group, checks in groupby(diagnosis.checks, lambda check: check.group):
        lines += [Text(), Text(HEADINGS[group], "bold")]
        lines += [line for check in checks for line in _check(check)]
    return [*lines, Text(), *labelled("Works", what_works(diagnosis))]


def machine_text(diagnosis: Diagnosis) -> str:
    machine = diagnosis.machine
    return f"{machine.cpu_model}, {counted(machine.cores, 'core')}, Linux {machine.kernel}"


def found_text(check: Check) -> str:
    return f"{check.version}, {check.detail}" if check.version else check.detail


def _check(check: Check) -> list[Text]:
    mark, style = MARKS[check.ok]
    lines = labelled(f"  {mark:<4}{check.name}", found_text(check), style, _INDENT)
    # A fix is never wrapped, so that a command or an address in it can be copied.
    return [*lines, Text(f"      Fix: {printable(check.fix)}", "dim")] if check.fix else lines


def what_works(diagnosis: Diagnosis) -> str:
    if diagnosis.check("machine", "recording").ok:
        works = "record, predict, advise, configure and compare"
    else:
        works = "predict, advise and configure from profiles recorded elsewhere, and compare"
    if backends := diagnosis.usable_backends:
        works += f"; run on {', '.join(backends)}"
    if diagnosis.sgx.usable:
        return f"{works}. `enclavelab calibrate` fits a platform to this machine."
    return f"{works}. Only measuring in a real enclave needs SGX."
