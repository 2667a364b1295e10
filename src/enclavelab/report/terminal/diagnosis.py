"""The screen of `doctor`."""

from itertools import groupby

from rich.text import Text

from enclavelab.core.units import counted
from enclavelab.report.terminal.text import labelled, printable
from enclavelab.results.diagnosis import Check, Diagnosis, Group

_HEADINGS: dict[Group, str] = {
    "sgx": "SGX",
    "machine": "Kernel and processor",
    "runtimes": "Runtimes",
    "backends": "Backends, for --on",
    "loads": "Load generators",
    "servers": "Servers and databases",
}
_MARKS = {True: ("yes", "green"), False: ("no", "yellow"), None: ("?", "dim")}
_INDENT = 24


def diagnosis_screen(diagnosis: Diagnosis) -> list[Text]:
    machine = diagnosis.machine
    about = f"{machine.cpu_model}, {counted(machine.cores, 'core')}, Linux {machine.kernel}"
    lines = labelled("Machine", about)
    for group, checks in groupby(diagnosis.checks, lambda check: check.group):
        lines += [Text(), Text(_HEADINGS[group], "bold")]
        lines += [line for check in checks for line in _check(check)]
    return [*lines, Text(), *labelled("Works", _what_works(diagnosis))]


def _check(check: Check) -> list[Text]:
    mark, style = _MARKS[check.ok]
    detail = f"{check.version}, {check.detail}" if check.version else check.detail
    lines = labelled(f"  {mark:<4}{check.name}", detail, style, _INDENT)
    # A fix is never wrapped, so that a command or an address in it can be copied.
    return [*lines, Text(f"      Fix: {printable(check.fix)}", "dim")] if check.fix else lines


def _what_works(diagnosis: Diagnosis) -> str:
    if diagnosis.check("machine", "recording").ok:
        works = "record, predict, advise, configure and compare"
    else:
        works = "predict, advise and configure from profiles recorded elsewhere, and compare"
    if backends := diagnosis.usable_backends:
        works += f"; run on {', '.join(backends)}"
    if diagnosis.sgx.usable:
        return f"{works}. `enclavelab calibrate` fits a platform to this machine."
    return f"{works}. Only measuring in a real enclave needs SGX."
