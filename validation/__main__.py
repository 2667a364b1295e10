"""Compare predictions with published cases. A run of them all rewrites docs/reference/accuracy.md.

Use a quiet machine with 19 GiB of free memory. The cases need a C compiler with OpenMP, make,
SQLite's headers, redis, OpenSSL, lighttpd, MariaDB, sysbench, fio, iperf3 and igraph for the
system's Python, and a missing program is named. If any case cannot be predicted, the page stays as
it was. A case whose emulated run fails keeps its prediction.

Recordings are kept in build/validation/ as CASE.profile, so a change to the model is priced without
recording again.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatch

import psutil

from enclavelab.core.errors import EnclavelabError
from enclavelab.core.machine import this_machine
from enclavelab.core.units import counted, format_size
from validation import kept, page, table
from validation.cases import Case, is_of_a_vm, read_cases
from validation.comparison import Row
from validation.refitting import refitted_slowdown
from validation.reproduction import BUILD, Reproduction
from validation.reproductions import gather
from validation.running import Recorder, emulated_slowdown, mean_row, predicted_row

_FAILURES = (EnclavelabError, subprocess.CalledProcessError)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m validation",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("patterns", nargs="*", metavar="CASE", help="such as 'gtdx-sqlite-*'")
    parser.add_argument("--fresh", action="store_true", help="record again")
    parser.add_argument("--no-emulator", action="store_true", help="only predict")
    parser.add_argument("--no-refit", action="store_true", help="leave fitted constants alone")
    parser.add_argument("--keep", action="store_true", help="keep small profiles for the tests")
    arguments = parser.parse_args()
    cases, patterns = read_cases(), arguments.patterns or ["*"]
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in cases):
            parser.error(f"no case matches '{pattern}'. They are in validation/cases.csv.")

    BUILD.mkdir(parents=True, exist_ok=True)
    recorder = Recorder(fresh=arguments.fresh)
    reproductions, reasons = gather()
    rows, problems = [], {}

    def priced_with(name: str, values: Mapping[str, float]) -> Row:
        each = reproductions[name]
        return predicted_row(cases[name], each, recorder.recordings(each), values)

    for name, case in cases.items():
        if not any(fnmatch(name, pattern) for pattern in patterns):
            continue
        reproduction, start = reproductions.get(name), time.monotonic()
        if reproduction is None:
            print(f"{name} is not reproduced. {reasons.get(name, '')}", file=sys.stderr)
        elif missing := [need for need in reproduction.needs if not shutil.which(need)]:
            problems[name] = f"Install {', '.join(missing)}, or add its folder to the PATH."
        elif reproduction.needs_bytes > psutil.virtual_memory().available:
            problems[name] = f"It needs {format_size(reproduction.needs_bytes)} of free memory."
        else:
            try:
                recordings = None if reproduction.mean_of else recorder.recordings(reproduction)
                if recordings:
                    row = predicted_row(case, reproduction, recordings)
                else:
                    row = mean_row(case, reproduction, recorder)
                # Most of a VM's fitted constants have one case, and no value to go back to.
                refits = not (row.client_limited or arguments.no_refit or is_of_a_vm(name))
                if row.fitted and refits:
                    platform = str(reproduction.options.platform)
                    row = replace(row, refitted=refitted_slowdown(name, platform, priced_with))
            except _FAILURES as error:
                problems[name] = str(error)
                continue
            if reproduction.emulate and not arguments.no_emulator:
                row = replace(row, emulated=_emulated(case, reproduction))
            rows.append(row)
            if arguments.keep and recordings:
                kept.keep(row, reproduction, recordings)
            print(*table.cells(rows[-1]), f"{time.monotonic() - start:.0f} s", file=sys.stderr)

    machine = this_machine()
    where = f"Recorded on {counted(machine.cores, 'core')} of this processor: {machine.cpu_model}."
    tables = f"{where}\n\n{table.render(rows)}"
    print(tables)
    for name, problem in problems.items():
        print(f"{name} did not run: {problem}", file=sys.stderr)
    if not (problems or arguments.patterns or arguments.no_emulator or arguments.no_refit):
        page.write(tables)
        print(f"Wrote {page.PATH}.", file=sys.stderr)
    return 1 if problems else 0


def _emulated(case: Case, reproduction: Reproduction) -> float | None:
    """None if the run fails. No summary uses this figure, so the prediction stands without it."""
    try:
        return emulated_slowdown(case, reproduction)
    except _FAILURES as error:
        print(f"{case.id} is predicted, but its emulated run failed: {error}", file=sys.stderr)
        return None


if __name__ == "__main__":
    sys.exit(main())
