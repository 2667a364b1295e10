"""The ported workloads, with their kernels in an enclave of Intel's SGX SDK.

With an SGX device it builds for hardware, which also needs the platform's libsgx-urts. The basis is
`hardware` once every run has created such an enclave. Without a device it uses the SDK's simulation
mode. The enclave is a debug one, signed with a throw-away key. It is sized from one native
recording, which counts the driver's memory too, so the heap errs on the large side. Start-up is the
time to create the same enclave around an idle kernel.

The SDK silently makes an ordinary call when no worker takes a switchless one. So a run starts only
once a worker on each side has taken a trial call, and the workers' statistics become counts. If
most calls of one kind fell back there is a warning. If all of 1,000 or more did, the run fails.

This much was run, with SDK 2.26 built from source without its crypto library, and with no SGX:

- Every ported workload at its --quick size in simulation mode, with ordinary calls and, where it
  has that form, switchless ones. The machine had too few idle cores for the workers, so most
  switchless runs had low retry counts and fell back often.
- A full heap, and too few thread slots.
- Linking, scanning and signing an image for hardware. That image has never been run.
"""

import os
from dataclasses import replace
from xml.etree import ElementTree

from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.files import read_text
from enclavelab.core.programs import workloads_path
from enclavelab.jobs import Job, Progress
from enclavelab.platforms import Settings
from enclavelab.profiles.replays import with_values
from enclavelab.runtimes.backend import Options, Totals
from enclavelab.runtimes.launching import evidence
from enclavelab.runtimes.launching.base import Prepared, RealRuntime
from enclavelab.runtimes.launching.imaged import request_for
from enclavelab.runtimes.launching.watch import Watch
from enclavelab.runtimes.sdk import RUNTIME, messages
from enclavelab.runtimes.sdk.build import find_toolkit
from enclavelab.runtimes.sdk.configuration import WORKER_KEYS, read_keys, with_keys
from enclavelab.runtimes.sdk.writing import draft

_SIMULATED = (
    "The SDK ran in simulation mode, with no transitions and no EPC. "
    "Its times say nothing about SGX hardware."
)


class SgxSdk(RealRuntime):
    """Builds the suite's ported workloads with Intel's SGX SDK, and takes no other job. Without SGX
    it uses the SDK's simulation mode, which is the only one that we have run. `--manifest` takes an
    `Enclave.config.xml`. `--key` takes that file's keys, `SGX_MODE` (`HW` or `SIM`), and the
    numbers of switchless workers outside and inside, `num_uworkers` and `num_tworkers`.
    """

    tools = ("cargo", "make", "cc", "objdump", "nm", "openssl")
    install = RUNTIME.install
    needs_device = False
    runs_any_job = False
    settings_read = (
        *("calling", "responders", "retries_before_fallback", "retries_before_sleep"),
        *("edmm", "enclave_bytes", "stack_bytes"),
    )
    failures = messages.FAILURES
    banners = messages.BANNERS

    def __init__(self, name: str, settings: Settings, options: Options) -> None:
        super().__init__(name, settings, options)
        # A drafted configuration has the settings already.
        chosen = RUNTIME.keys(settings) if options.manifest else {}
        mode, self._keys = read_keys({**chosen, **options.configuration})
        self._toolkit = find_toolkit()
        self.mode = mode or ("HW" if evidence.enclave_device() else "SIM")
        self.uses_enclave = self.mode == "HW"
        if self.uses_enclave:
            evidence.require_device(name)
        if settings.calling not in ("exit", "switchless"):
            raise BadInput(
                f"{name} cannot make {settings.calling} calls.",
                "Use --calling exit or switchless, or --on emulator.",
            )

    def prepare(self, job: Job, progress: Progress) -> Prepared:
        switchless = _form(job) == "switchless"
        if self.settings.calling == "switchless" and not switchless:
            raise BadInput("This job's form makes ordinary calls.", "Give it form=switchless.")
        calling = "switchless" if switchless else "exit"
        self.settings = self.settings.model_copy(update={"calling": calling})
        workers = self._workers(job)
        linked = self._toolkit.link(self.mode, progress)
        root = with_keys(self._configuration(job, workers["num_tworkers"], progress), self._keys)
        image = self._toolkit.sign(linked, ElementTree.tostring(root, "unicode"), progress)
        variables = {
            "bridge": linked / "bridge.so",
            "enclave": image,
            "debug": int(root.findtext("DisableDebug", "0").strip() in ("0", "0x0")),
            **workers,
        }
        form = f"form={_form(job)}"
        return Prepared(
            job.command(),
            {f"ENCLAVELAB_SDK_{key.upper()}": str(value) for key, value in variables.items()},
            probe=[str(workloads_path()), "boundary", "cross", form, "ecalls=0"],
            warnings=(_SIMULATED,) if self.mode == "SIM" else (),
            may_fork=False,
        )

    def in_enclave(self, log: str) -> bool:
        return messages.modes(log) == {"HW"}

    def observe(self, watch: Watch) -> Totals:
        if not messages.modes(watch.log()):
            raise JobFailed("The workload created no SDK enclave.", "Choose a ported workload.")
        return messages.switchless_totals(watch.log())

    def _workers(self, job: Job) -> dict[str, int]:
        """The fields of sgx_uswitchless_config_t."""
        values, threads = self.settings.values, _arguments(job).get("threads", "")
        count = int(values["responders"]) or (int(threads) if threads.isdecimal() else 1)
        usual = {"num_uworkers": count, "num_tworkers": count}
        usual |= {key: round(values[key]) for key in WORKER_KEYS if key not in usual}
        return {key: self._keys.get(key, number) for key, number in usual.items()}

    def _configuration(self, job: Job, trusted_workers: int, progress: Progress) -> str:
        if self.options.manifest:
            return read_text(self.options.manifest, "enclave configuration")
        request = request_for(self, job, progress)
        settings = with_values(request.settings, responders=trusted_workers)
        return draft(replace(request, settings=settings)).files[0].text


def _arguments(job: Job) -> dict[str, str]:
    return dict(word.partition("=")[::2] for word in job.command()[3:])


def _form(job: Job) -> str:
    form = _arguments(job).get("form", "whole")
    if form == "whole" or not os.path.samefile(job.executable(), workloads_path()):
        raise BadInput(
            "sgx-sdk runs only the ported workloads: a program must be rewritten for the SDK.",
            "Use 'enclavelab bench --ported --on sgx-sdk', or --on gramine-sgx or emulator.",
        )
    return form


BACKEND = SgxSdk
