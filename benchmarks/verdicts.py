"""What real Gramine does with single tests of CPython's own suite, and what `check` says.

`compare` gives each test to `enclavelab check --manifest`, with no Gramine on PATH, and counts how
often the verdict agrees with verdicts/outcomes.csv. It needs root, but not Gramine.

`observe` runs the tests in that file again, lists those whose outcome differs, and then exits
with 1. With --remake it chooses the tests anew and rewrites that file. It needs gramine-direct on
PATH, Debian's Python 3.11 with its `test` package, and root: each run gets a network namespace
that has only loopback.

The modules take turns, each giving its tests in a seeded order, until there are enough tests and
enough failures. A test counts if it passes natively within a second. Under Gramine a skip or a hang
is a failure, and a test is dropped unless its failure repeats. A seeded coin puts each test in the
half for development or in the half that is held out, to be looked at only for the final figure.

`unsure` counts as saying that a test runs. The manual's figures have nine misses, one of them in
the half for development. Five do not end within 10 seconds under Gramine, two concern a FIFO's
permissions and were called `unsure`, one meets Gramine's limit on descriptors, and one needs a line
that its /proc/self/status lacks. Of the 52 failures that are held out, 16 are alike and come from
test_shutil. Without that module, `check` misses 8 of 36.
"""

import argparse
import csv
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

DATA = Path(__file__).resolve().parent / "verdicts"
OUTCOMES = DATA / "outcomes.csv"
TEMPLATE = DATA / "python.manifest.template"
RUNNER = DATA / "run_one.py"
PYTHON = "/usr/bin/python3.11"
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}
LOOPBACK_ONLY = ["unshare", "-n", "sh", "-c", '/sbin/ip link set lo up && exec "$@"', "sh"]
ALONE = "VERDICTS_LOOPBACK_ONLY"  # Set once this script has started again behind that.

SEED = 1
TESTS, FAILURES = 400, 100
NATIVE_SECONDS, HANG_SECONDS = 1, 10
MODULES = [
    *("test_epoll", "test_fcntl", "test_fileio", "test_glob", "test_mmap"),
    *("test_os", "test_pathlib", "test_poll", "test_posix", "test_pty", "test_resource"),
    *("test_select", "test_selectors", "test_shutil", "test_signal", "test_socket", "test_stat"),
    *("test_subprocess", "test_tempfile", "test_threading", "test_time", "test_wait4"),
]
# These set the machine's clock or name, ask a name server, or use a bus that no namespace confines.
UNSAFE = re.compile(
    "settime|sethostname|HostnameRes|host_resolution|[gG]etaddrinfo|getnameinfo|GetNameInfo|idna"
    "|getfqdn|InterpreterCrash|CreateServer|flowinfo|testSockName"
    "|VSOCK|CAN|ISOTP|J1939|RDS|TIPC|Bluetooth|QIPCRTR"
)


class Row(NamedTuple):
    test: str
    half: str  # "development" or "held-out"
    outcome: str  # "passes" or "fails"
    error: str


class Scratch:
    """The manifest, rendered once, and the folders that it names, which each run finds empty."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.work, self.store = folder, folder / "work", folder / "store"
        self.defines = [f"-Drunner={RUNNER}", f"-Dwork={self.work}", f"-Dstore={self.store}"]
        render = ["gramine-manifest", *self.defines, str(TEMPLATE), "python.manifest"]
        subprocess.run(render, cwd=folder, check=True)
        self.gramine = [str(shutil.which("gramine-direct")), str(folder / "python")]

    def run(self, program: list[str], arguments: list[str], seconds: float) -> tuple[bool, str]:
        """Whether the runner succeeded, and its output."""
        for folder in (self.work, self.store / "work", self.store / "tmp"):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        with tempfile.TemporaryFile("w+", errors="backslashreplace") as log:
            process = subprocess.Popen(
                [*LOOPBACK_ONLY, *program, str(RUNNER), *arguments],
                cwd=self.work,
                env=ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                status = process.wait(seconds)
            except subprocess.TimeoutExpired:
                return False, f"no end after {seconds} s"
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            log.seek(0)
            # Gramine starts with a warning about insecure options, between lines of dashes.
            output = re.sub(r"(?s)-{40,}\nGramine detected.*?-{40,}\n", "", log.read())
            return status == 0, output.strip() or f"exit status {status}"

    def under_gramine(self, test: str) -> tuple[str, str]:
        """The outcome and the last error line. A failure that does not repeat is "flaky"."""
        if self.run(self.gramine, [test], HANG_SECONDS)[0]:
            return "passes", ""
        passed, output = self.run(self.gramine, [test], HANG_SECONDS)
        line = output.splitlines()[-1].replace(str(self.folder), "").replace(f"{DATA}/", "")
        return ("flaky", "") if passed else ("fails", line[:200])


def candidates(scratch: Scratch) -> list[str]:
    listed, output = scratch.run([PYTHON], ["--list", *MODULES], 60)
    if not listed:
        sys.exit(f"The tests could not be listed: {output}")
    tests = sorted({test for test in output.splitlines() if not UNSAFE.search(test)})
    random.Random(SEED).shuffle(tests)
    turns = zip_longest(*([t for t in tests if t.startswith(f"{m}.")] for m in MODULES))
    return [test for test in chain.from_iterable(turns) if test]


def remake(scratch: Scratch) -> int:
    rows: list[Row] = []
    counts: Counter[str] = Counter()
    for test in candidates(scratch):
        if len(rows) >= TESTS and counts["fails"] >= FAILURES:
            break
        native, _ = scratch.run([PYTHON], [test], NATIVE_SECONDS)
        outcome, error = scratch.under_gramine(test) if native else ("not passed natively", "")
        counts[outcome] += 1
        if outcome in ("passes", "fails"):
            half = random.Random(f"{SEED} {test}").choice(["development", "held-out"])
            rows.append(Row(test, half, outcome, error))
            with OUTCOMES.open("w", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows([Row._fields, *sorted(rows)])
        print(dict(counts), flush=True)
    return 0


def read_outcomes(half: str | None = None) -> list[Row]:
    with OUTCOMES.open(newline="") as file:
        return [Row(**row) for row in csv.DictReader(file) if half in (None, row["half"])]


def recheck(scratch: Scratch, rows: list[Row]) -> int:
    differing = 0
    for row in rows:
        outcome, error = scratch.under_gramine(row.test)
        if outcome != row.outcome:
            differing += 1
            print(f"{row.test}: kept as '{row.outcome}', now '{outcome}' {error}", flush=True)
    print(f"{differing} of {len(rows)} differ")
    return bool(differing)


def compare(folder: Path, rows: list[Row]) -> int:
    """A verdict counts by its exit status, so `unsure` counts as saying that the test runs."""
    from enclavelab.check import check
    from enclavelab.core.errors import JobFailed
    from enclavelab.jobs import Job
    from enclavelab.results.verdict import fails

    os.environ.clear()
    os.environ.update(ENVIRONMENT)
    work, store = folder / "work", folder / "store"
    for each in (work, store / "work", store / "tmp"):
        each.mkdir(parents=True)
    variables = {"runner": str(RUNNER), "work": str(work), "store": str(store)}
    said: dict[Row, str] = {}
    for row in rows:
        target = {"command": [PYTHON, str(RUNNER), row.test], "stdin": os.devnull}
        job = Job.model_validate({"target": target | {"timeout": HANG_SECONDS}}).in_folder(work)
        try:
            result = check(job, manifest=TEMPLATE, variables=variables, confirm=False, search=False)
        except JobFailed as error:
            said[row] = "no verdict"
            print(f"{row.test}: no verdict: {error.cause}", flush=True)
            continue
        agrees = fails(result.verdict) == (row.outcome == "fails")
        said[row] = "agrees" if agrees else "missed" if row.outcome == "fails" else "false alarm"
        if not agrees or result.verdict == "unsure":
            ids = ", ".join(finding.id for finding in result.findings)
            print(f"{row.test}: {row.outcome}, said {result.verdict} {ids} {row.error}", flush=True)
    for half in sorted({row.half for row in rows}):
        own = [row for row in rows if row.half == half]
        others = [row for row in own if not row.test.startswith("test_shutil.")]
        for name, part in ((half, own), (f"{half} without test_shutil", others)):
            counts, failing = (
                Counter(said[row] for row in part),
                sum(r.outcome == "fails" for r in part),
            )
            print(
                f"{name}: {counts['agrees']} of {len(part)} agree "
                f"({counts['agrees'] / max(len(part), 1):.1%}); "
                f"{counts['missed']} of {failing} failures missed, "
                f"{counts['false alarm']} false alarms in {len(part) - failing} passes, "
                f"{counts['no verdict']} with no verdict"
            )
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, dest="command")
    observe = commands.add_parser("observe", help="run the tests under gramine-direct")
    observe.add_argument("--remake", action="store_true", help="rewrite outcomes.csv")
    comparing = commands.add_parser("compare", help="hold the verdicts of check to the outcomes")
    comparing.set_defaults(remake=False)
    for each in (observe, comparing):
        each.add_argument("--half", choices=["development", "held-out"], help="only these tests")
        each.add_argument("--match", default="", help="only tests with this pattern in their name")
    arguments = parser.parse_args()
    if arguments.remake and (arguments.half or arguments.match):
        parser.error("--remake chooses all the tests, so leave out --half and --match")
    if arguments.command == "observe" and not shutil.which("gramine-direct"):
        parser.error("gramine-direct is not on PATH")
    if arguments.command == "compare" and not os.environ.get(ALONE):
        os.environ[ALONE] = "1"
        os.execvp(LOOPBACK_ONLY[0], [*LOOPBACK_ONLY, sys.executable, *sys.argv])
    # Outside /tmp, so that the working folder is a mount of its own.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        if arguments.remake:
            return remake(Scratch(Path(folder)))
        rows = [r for r in read_outcomes(arguments.half) if re.search(arguments.match, r.test)]
        if not rows:
            parser.error("no test matches")
        if arguments.command == "compare":
            return compare(Path(folder), rows)
        return recheck(Scratch(Path(folder)), rows)


if __name__ == "__main__":
    sys.exit(main())
