"""The options of a manifest that give up a protection."""

from collections.abc import Iterator

from enclavelab.predict.findings.libos_contention import UNCHECKED_POINTERS
from enclavelab.results.finding import Finding
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.subject import Subject

_WHEN_SET = {
    "sgx.debug": "The host can read and change all of a debug enclave's memory.",
    "sgx.allowed_files": "The host can read and change these files unnoticed.",
    "sgx.insecure__rpc_thread_num": "Exitless calls are open to CVE-2022-21233.",
    "sgx.insecure__allow_memfaults_without_exinfo": "The host can fake memory faults.",
    "loader.insecure__use_cmdline_argv": "The host chooses the program's arguments.",
    "loader.insecure__use_host_env": "The host chooses the environment, LD_PRELOAD included.",
    "loader.insecure__disable_aslr": "Addresses in the enclave are predictable.",
    "sys.insecure__allow_eventfd": "The host can fake or drop events.",
    "fs.insecure__keys": "Whoever reads the manifest has the keys of its encrypted files.",
}
_WHEN_ONE_OF = {
    "sgx.file_check_policy": (("allow_all_but_log",), "The host can supply any unlisted file."),
    "libos.check_invalid_pointers": ((False,), UNCHECKED_POINTERS),
    "loader.log_level": (("warning", "debug", "trace", "all"), "The log tells the host secrets."),
}
_FIX = "Remove it for production."


def check(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
    for key, risk in _WHEN_SET.items():
        if manifest.get(key):
            yield subject.remark("insecure", "insecure", key, risk, _FIX)
    for key, (values, risk) in _WHEN_ONE_OF.items():
        if manifest.get(key) in values:
            yield subject.remark("insecure", "insecure", key, risk, _FIX)
    for name, value in (manifest.get("loader.env") or {}).items():
        if name.startswith("LD_") and value == {"passthrough": True}:
            risk = "It lets the host choose which code is loaded."
            yield subject.remark("insecure", "insecure", ("loader", "env", name), risk, _FIX)
