"""Gramine in a real enclave."""

import os
from dataclasses import replace
from pathlib import Path

from enclavelab.core.cache import cached
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Progress
from enclavelab.platforms import Settings
from enclavelab.runtimes.backend import Options, Totals
from enclavelab.runtimes.gramine.running import messages, statistics
from enclavelab.runtimes.gramine.running.document import Document, get, put
from enclavelab.runtimes.gramine.running.runtime import Gramine
from enclavelab.runtimes.launching import evidence
from enclavelab.runtimes.launching.tools import find_tool, run_tool
from enclavelab.runtimes.launching.watch import Watch

_UNANSWERED = "A process did not print its statistics when asked, so the counts may be wrong."


class GramineSgx(Gramine):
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
        if statistics.built_with_statistics(self.installed("PAL_CMD")):
            put(document, "sgx.debug", True)
            put(document, "sgx.enable_stats", True)

    def recipe(self) -> list[object]:
        return [*super().recipe(), self._key()]

    def finish(self, folder: Path, job: Job, progress: Progress) -> list[Path]:
        progress("Signing the enclave")
        key, manifest = self._key(), folder / "app.manifest"
        files = ["--manifest", str(manifest), "--output", f"{manifest}.sgx", "--key", str(key)]
        fix = "If it says that the enclave is not large enough, raise sgx.enclave_size."
        run_tool([self.paths["gramine-sgx-sign"], *files], job.cwd(), fix=fix)
        return [key, self.installed("LIBPAL_PATH")]

    def in_enclave(self, log: str) -> bool | None:
        return messages.SGX_LOADER in log or None

    def observe(self, watch: Watch) -> Totals:
        totals = super().observe(watch)
        if not get(self.document, "sgx.enable_stats"):
            return totals
        if not statistics.ask_for_counts(watch):
            totals = replace(totals, warnings=(*totals.warnings, _UNANSWERED))
        counts = statistics.read_counts(watch.log())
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


BACKEND = GramineSgx
