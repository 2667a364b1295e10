"""How long `configure gramine` takes for a program that uses many files.

    .venv/bin/python benchmarks/configure.py [FILES...]

The program reads half of the files and writes the other half, 50 to a folder. With Gramine's
converter on PATH, `encrypt` and `decrypt` are timed too.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from common import ENCLAVELAB, timed

PROGRAM = """
import sys
for number in range(int(sys.argv[1]) // 2):
    with open(f"read/{number // 50}/{number}") as source:
        with open(f"written/{number // 50}/{number}", "w") as copy:
            copy.write(source.read())
"""


def make_files(files: int, folder: Path) -> None:
    for number in range(files // 2):
        for kind in ("read", "written") if number % 50 == 0 else ():
            (folder / f"{kind}/{number // 50}").mkdir(parents=True)
        (folder / f"read/{number // 50}/{number}").write_text("text\n" * 200)


def row(files: int, folder: Path) -> str:
    make_files(files, folder)
    timed(
        *ENCLAVELAB,
        "record",
        "-o",
        "p",
        "--",
        "/usr/bin/python3",
        "-Sc",
        PROGRAM,
        files,
        cwd=folder,
    )
    commands = [("configure", "gramine", "--profile", "p")]
    commands += [("encrypt",), ("decrypt",)] if shutil.which("gramine-sgx-pf-crypt") else []
    times = (timed(*ENCLAVELAB, *command, cwd=folder) for command in commands)
    return f"{files:8,}" + "".join(f"{t.seconds:8.1f} ({t.cpu_seconds:4.1f})" for t in times)


if __name__ == "__main__":
    print("   Files      configure        encrypt        decrypt   in seconds (of CPU)")
    for count in map(int, sys.argv[1:] or ["20000", "100000"]):
        with tempfile.TemporaryDirectory() as scratch:
            print(row(count, Path(scratch)), flush=True)
