"""The findings of a prediction under the manifest, each tied to the key that bears on it."""

from collections.abc import Iterator

from enclavelab.core.errors import BadInput
from enclavelab.predict import predict
from enclavelab.results.finding import Finding, Severity
from enclavelab.runtimes.gramine.manifest.reading import Manifest
from enclavelab.runtimes.subject import Subject

_KEYS = {
    "edmm-churn": "sgx.edmm_enable",
    "epc-paging": "sgx.enclave_size",
    "fork": "sgx.enclave_size",
    "startup": "sgx.enclave_size",
    "trusted-file-hashing": "sgx.trusted_files",
    "encrypted-file-io": "fs.mounts",
    "libos-contention": "libos.check_invalid_pointers",
    "yield-loop": "sys.debug__mock_syscalls",
}


def check(subject: Subject, manifest: Manifest) -> Iterator[Finding]:
    remarks = {remark.id: remark for remark in subject.paging(_KEYS["epc-paging"])}
    for profile in subject.profiles:
        try:
            findings = predict(profile, subject.settings, manifest=manifest).findings
        except BadInput as error:
            subject.unchecked.append(
                f"Paging and other costs, for want of a prediction: {error.cause}"
            )
            continue
        for found in (finding for finding in findings if finding.id in _KEYS):
            # Of these, only EDMM is a cost that the manifest alone can remove for free.
            severity: Severity = "warning" if found.id == "edmm-churn" and found.options else "note"
            fix = found.fix + (
                f" That weakens security. {found.security}" if found.security else ""
            )
            remarks[found.id] = subject.remark(
                found.id, severity, _KEYS[found.id], found.message, fix, found.evidence
            )
    yield from remarks.values()
