"""What a machine has, and how to get what it lacks."""

from enclavelab.core.grouping import grouped
from enclavelab.core.units import format_size
from enclavelab.report.terminal.diagnosis import (
    HEADINGS,
    MARKS,
    found_text,
    machine_text,
    what_works,
)
from enclavelab.report.view import Figure, Table, View
from enclavelab.results.diagnosis import Diagnosis


def view(diagnosis: Diagnosis) -> View:
    sgx, basis, backends = diagnosis.sgx, diagnosis.basis, diagnosis.usable_backends
    figures = [
        Figure("SGX", "usable" if sgx.usable else "not usable", basis),
        Figure("Usable backends", str(len(backends)), basis, ", ".join(backends)),
    ]
    if sgx.epc_bytes:
        figures.append(Figure("EPC", format_size(sgx.epc_bytes), basis))
    if diagnosis.nearest_platform:
        figures.append(Figure("Nearest platform", diagnosis.nearest_platform, basis))
    tables = [
        Table(
            group,
            HEADINGS[group],
            basis,
            ["Check", "OK", "Found", "Fix"],
            [[each.name, MARKS[each.ok][0], found_text(each), each.fix] for each in checks],
        )
        for group, checks in grouped(diagnosis.checks, lambda check: check.group).items()
    ]
    conclusion = f"These work here: {what_works(diagnosis)}"
    return View("This machine", conclusion, figures, tables, machine_text(diagnosis))
