"""SCONE. It has no launcher: a program that was built for it reads variables as it starts."""

import re
from typing import ClassVar

from enclavelab.core.cache import cached_file
from enclavelab.core.units import parse_size
from enclavelab.jobs import Job, Progress
from enclavelab.runtimes.backend import Totals
from enclavelab.runtimes.configuring.variables import chosen_variables, read_variables
from enclavelab.runtimes.launching.base import Prepared, RealRuntime
from enclavelab.runtimes.launching.watch import Watch
from enclavelab.runtimes.processors import usable
from enclavelab.runtimes.scone import MAIN_FILE, RUNTIME
from enclavelab.runtimes.scone.writing import threads_text

_MODE = re.compile(r"^export SCONE_MODE=(\w+)", re.MULTILINE)


class Scone(RealRuntime):
    """Runs a program that was built for SCONE. It has SCONE's default sizes unless you give
    settings, `--key SCONE_NAME=VALUE`, or `--manifest` with a file of variables or a `.conf` file.
    It gets `SCONE_ALLOW_DLOPEN=2` unless you set that, so the host can replace its libraries. It
    works on your real files, and a batch job's time includes its start-up.

    It follows SCONE's public documents, and has been run only against a stand-in.
    """

    install = RUNTIME.install
    settings_read = (*RUNTIME.setting_keys, "ethreads", "sthreads")
    banners = (
        r"^export SCONE_\w+=",
        r"^(musl version|SCONE version|Revision|Configure options|Enclave hash):",
    )
    failures: ClassVar = {
        r"(?i)could not create enclave|error opening SGX device": (
            "SCONE could not create the enclave.",
            "Let it use /dev/sgx_enclave (in Docker, with --device), or lower SCONE_HEAP.",
        ),
        r"(?is)SCONE_MODE=.*(out of memory|cannot allocate memory|bad_alloc|MemoryError)": (
            "The program ran out of memory under SCONE.",
            "Raise SCONE_HEAP. 'enclavelab configure scone' sizes it from a native build.",
        ),
        r"(?is)export SCONE_MODE=.*fork[^\n]*(not implemented|not supported)": (
            "The program forks, which SCONE allows only on request.",
            "Set SCONE_FORK=1.",
        ),
    }

    def prepare(self, job: Job, progress: Progress) -> Prepared:
        # A recording of such a program would show SCONE's threads and heap, and not its own.
        own, variables = self.options.manifest, {"SCONE_MODE": "HW"}
        if "SCONE_ALLOW_DLOPEN" not in job.environment():
            # A measured run has no file shield, and SCONE loads no other library late without this.
            variables["SCONE_ALLOW_DLOPEN"] = "2"
        if own and own.suffix == ".conf":
            variables["SCONE_CONFIG"] = str(own)
        elif own:
            variables |= read_variables(own)
        ethreads, sthreads = (int(self.settings.values[key]) for key in ("ethreads", "sthreads"))
        if ethreads or sthreads or "SCONE_CONFIG" not in job.environment() | variables:
            ethreads = ethreads or len(usable(self.launch.target_cpus))
            sthreads = sthreads or ethreads
            threads = cached_file("scone", MAIN_FILE, threads_text(ethreads, sthreads))
            variables["SCONE_CONFIG"] = str(threads)
            variables["SCONE_QUEUES"] = str(min(ethreads, sthreads))
        variables |= chosen_variables(self, RUNTIME, "SCONE_") | {"SCONE_VERSION": "1"}
        ignored = ("SCONE has nothing like the setting esleep.",)
        heap = (job.environment() | variables).get("SCONE_HEAP")
        return Prepared(
            job.command(),
            variables,
            enclave_bytes=parse_size(heap or "0"),
            warnings=ignored if "esleep" in self.settings.overridden else (),
        )

    def in_enclave(self, log: str) -> bool | None:
        modes = {mode.lower() for mode in _MODE.findall(log)}
        if "sim" in modes:
            return False
        return True if modes == {"hw"} else None

    def observe(self, watch: Watch) -> Totals:
        if watch.saw_enclave or _MODE.search(watch.log()):
            return Totals()
        return Totals(warnings=(f"The program seems not to use SCONE at all. {self.install}",))


BACKEND = Scone
