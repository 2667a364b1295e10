"""Gramine in a real enclave, and the counts that a debug build of it keeps."""

import os
import re
import signal
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from enclavelab.core.cache import cached
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Progress
from enclavelab.platforms import Settings
from enclavelab.runtimes.backend import Options, Totals
from enclavelab.runtimes.gramine.running import messages
from enclavelab.runtimes.gramine.running.backend import GramineBackend
from enclavelab.runtimes.gramine.running.document import Document, get, put
from enclavelab.runtimes.gramine.running.images import work_folder
from enclavelab.runtimes.launching import evidence
from enclavelab.runtimes.launching.tools import find_tool, run_tool
from enclavelab.runtimes.launching.watch import Watch

_UNANSWERED = "A process did not print its statistics when asked, so the counts may be wrong."
_NAMES = {
    "enters": "EENTERs",
    "exits": "EEXITs",
    "async_exits": "AEXs",
    "sync_signals": "sync signals",
    "async_signals": "async signals",
}
_BLOCK = re.compile(
    r"Total SGX stats for process (?P<pid>\d+) -----\n"
    + "".join(rf".*# of {label}: +(?P<{name}>\d+)\n" for name, label in _NAMES.items())
)
_PATIENCE_SECONDS = 5


class GramineSgx(GramineBackend):
    """Runs the job as `gramine-direct` does, but in an SGX enclave. It signs with
    `~/.config/gramine/enclave-key.pem` if you have one, and otherwise with a key in the cache.
    Counts of exits, and hardware counters, need a debug or debugoptimized build of Gramine. With
    one, the enclave is a debug enclave, and `--key sgx.enable_stats=false` turns the counts off.
    Counts of paging need root, and cover every enclave on the machine.

    Only rendering, converting files and signing have been run for real. The other commands and
    messages follow Gramine 1.9's source, and are tested against stand-ins. The paging probes have
    never met a real SGX driver.
    """

    tools = ("gramine-sgx", "gramine-manifest", "gramine-sgx-sign")
    callings = ("exit", "exitless")
    failures = messages.SGX_FAILURES

    def __init__(self, name: str, settings: Settings, options: Options) -> None:
        super().__init__(name, settings, options)
        if (device := evidence.enclave_device()) and device.name != "sgx_enclave":
            raise BadInput(
                f"{name} needs /dev/sgx_enclave, and this machine has only {device}.",
                "Boot Linux 5.11 or later, on a processor with flexible launch control.",
            )

    def counts_inside(self) -> bool:
        opted_in = (get(self.document, f"sgx.{key}") for key in ("enable_stats", "vtune_profile"))
        return bool(get(self.document, "sgx.debug")) and any(opted_in)

    def adapt(self, document: Document) -> None:
        if built_with_statistics(self.installed("PAL_CMD")):
            put(document, "sgx.debug", True)
            put(document, "sgx.enable_stats", True)

    def recipe(self) -> list[object]:
        return [*super().recipe(), self._key()]

    def finish(self, folder: Path, job: Job, progress: Progress) -> list[Path]:
        progress("Signing the enclave")
        key, manifest = self._key(), folder / "app.manifest"
        files = ["--manifest", str(manifest), "--output", f"{manifest}.sgx", "--key", str(key)]
        fix = "If it says that the enclave is not large enough, raise sgx.enclave_size."
        run_tool([self.paths["gramine-sgx-sign"], *files], work_folder(job), fix=fix)
        return [key, self.installed("LIBPAL_PATH")]

    def in_enclave(self, log: str) -> bool | None:
        return messages.SGX_LOADER in log or None

    def observe(self, watch: Watch) -> Totals:
        totals = super().observe(watch)
        if not get(self.document, "sgx.enable_stats"):
            return totals
        if not ask_for_counts(watch):
            totals = replace(totals, warnings=(*totals.warnings, _UNANSWERED))
        counts = read_counts(watch.log())
        if counts and self.settings.calling == "exit":
            counts["ocalls"] = counts["exits"]
        return replace(totals, counts=counts)

    def estimated(self) -> list[str]:
        if get(self.document, "sgx.enable_stats") and self.settings.calling == "exit":
            return ["OCALLs on gramine-sgx, as its count of EEXITs", *super().estimated()]
        return super().estimated()

    def _key(self) -> Path:
        """The user's signing key, which is only read; or else one of our own."""
        home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute()
        if (own := home / "gramine" / "enclave-key.pem").is_file():
            return own

        def make(folder: Path) -> list[Path]:
            run_tool([find_tool("gramine-sgx-gen-private-key", self.install), folder / "key.pem"])
            return [folder / "key.pem"]

        return cached("keys", "gramine", make) / "key.pem"


def built_with_statistics(loader: Path) -> bool:
    """A release build holds the message with which it refuses `sgx.enable_stats`."""
    with suppress(OSError):
        code = loader.read_bytes()
        return b"Total SGX stats" in code and b"is specified in non-debug mode" not in code
    return False


def read_counts(log: str) -> dict[str, int]:
    """Printing a block resets a process's counters, so the blocks add up."""
    counts: Counter[str] = Counter()
    for block in _BLOCK.finditer(log):
        counts.update({name: int(block[name]) for name in _NAMES})
    return dict(counts)


def ask_for_counts(watch: Watch) -> bool:
    """Have each running process print its block. False if one did not."""
    before, waiting = _printed(watch), set(filter(_catches_request, watch.pids()))
    for pid in waiting:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGUSR1)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while waiting and time.monotonic() < deadline:
        time.sleep(0.002)
        waiting = waiting.intersection(watch.pids()).difference(_printed(watch) - before)
    return not waiting


def _printed(watch: Watch) -> Counter[int]:
    return Counter(int(block["pid"]) for block in _BLOCK.finditer(watch.log()))


def _catches_request(pid: int) -> bool:
    """SIGUSR1 would end a loader that does not."""
    with suppress(OSError):
        if caught := re.search(rb"SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_bytes()):
            return bool(int(caught[1], 16) >> (signal.SIGUSR1 - 1) & 1)
    return False
