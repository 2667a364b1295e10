"""CPython's own tests natively, recorded and emulated: cpython_tests.py [MODE ...].

It lists each test whose result differs from the native one, and then exits with 1. The interpreter
that runs it must have its `test` package. No resource is enabled, so nothing leaves loopback.
"""

import argparse
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import get_args

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from emulation import QUICK
from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Job, Target, run_job
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import Calling, resolve_settings
from enclavelab.profiles.recording import record

MODULES = [
    "test_os",
    "test_signal",
    "test_threading",
    "test_subprocess",
    "test_socket",
    "test_mmap",
]
# A fork copies the whole process through OCALLs.
CHEAP_FORK = {"host_byte_ns": 0}
# These may ask a name server, or use an address or a bus beyond loopback, whatever the resources.
BEYOND_LOOPBACK = [
    "testHostnameRes",
    "test_host_resolution*",
    "testGetaddrinfo",
    "test_getaddrinfo*",
    "test_getnameinfo*",
    "test_idna",
    "test_getfqdn*",
    "testInterpreterCrash",
    "testRefCountGetNameInfo",
    "CreateServer*",
    "test_sethostname",
    "test_flowinfo",
    "testSockName",
    "*VSOCK*",
    "*CAN*",
    "*ISOTP*",
    "*J1939*",
    "*RDS*",
    "*TIPC*",
    "*Bluetooth*",
    "*QIPCRTR*",
]


def results(module: str, way: str, arguments: argparse.Namespace) -> dict[str, str]:
    """Each test's result: "native", under "record", or in a calling mode. A crash gives none."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "test", "--verbose", module]
        command += [f"--match={pattern}" for pattern in arguments.match]
        if module == "test_socket":
            command += [f"--ignore={pattern}" for pattern in BEYOND_LOOPBACK]
        quiet = ["sh", "-c", 'exec "$@" < /dev/null > log 2>&1', "sh", *command]
        job = Job(target=Target(command=quiet, cwd=folder, timeout=arguments.timeout))
        with suppress(JobFailed):
            if way == "record":
                record(job, Path(folder) / "run.profile")
            elif way == "native":
                run_job(job)
            else:
                settings = resolve_settings(calling=way, overrides=QUICK | CHEAP_FORK)
                with open_backend("emulator", settings).session(job) as session:
                    run_job(job, session.launch)
        return read_log((Path(folder) / "log").read_text(errors="replace"))


def read_log(log: str) -> dict[str, str]:
    if not re.search(r"^Ran \d+ tests? in", log, re.MULTILINE):
        print(log[-2000:])
        return {}
    _, *parts = re.split(r"^\w+ \((test\.\S+)\)", log, flags=re.MULTILINE)
    found = {
        name: "skipped" if "... skipped" in text else "passed"
        for name, text in zip(parts[::2], parts[1::2], strict=True)
    }
    failure = r"^(?:FAIL|ERROR): \w+ \((\S+)\).*?^Traceback.*?^(\w[^\n]*)"
    for name, error in re.findall(failure, log, re.MULTILINE | re.DOTALL):
        found[name] = f"failed: {error[:300]}"
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modes", nargs="*", help=f"of {get_args(Calling)}; by default, exit")
    parser.add_argument("--tests", nargs="+", choices=MODULES, default=MODULES)
    parser.add_argument("--no-record", action="store_true")
    parser.add_argument("--match", nargs="+", default=[], help="only tests with these names")
    parser.add_argument("--timeout", type=float, default=900, help="seconds for each run")
    arguments = parser.parse_args()
    if not set(arguments.modes) <= set(get_args(Calling)):
        parser.error(f"the modes are {', '.join(get_args(Calling))}")
    ways = ["record"] * (not arguments.no_record) + (arguments.modes or ["exit"])
    differs = False
    for module in arguments.tests:
        native = results(module, "native", arguments)
        if not native:
            sys.exit(f"{module} gave no results natively.")
        for way in ways:
            other = results(module, way, arguments)
            lines = [
                f"  {name}: natively {native.get(name, 'absent')}, here {other.get(name, 'absent')}"
                for name in sorted(native | other)
                if native.get(name, "").split(":")[0] != other.get(name, "").split(":")[0]
            ]
            print(f"{module}, {way}: {len(lines)} of {len(native)} differ")
            print(
                "".join(f"{line}\n" for line in lines) if other else "  no results\n",
                end="",
                flush=True,
            )
            differs |= bool(lines)
    return differs


if __name__ == "__main__":
    sys.exit(main())
