"""Much data passes through encrypted files, which are read and written 4 KiB at a time.

Fix: use a `tmpfs` mount for files that one process creates and removes. Otherwise cache more, or
make the files `allowed`, which weakens security. The gain is that of the other mount.
"""

from enclavelab.predict.findings import costly_files as costly
from enclavelab.predict.findings.context import Context
from enclavelab.predict.findings.costly_files import costly_files, is_code
from enclavelab.profiles.summary import FileUse
from enclavelab.results import Finding


def find(context: Context) -> Finding | None:
    # A runtime that does not hash the files that are only read encrypts them too.
    hashes = context.model.hashes_trusted_files
    kinds = ["encrypted"] if hashes else ["encrypted", "trusted"]
    files = [file for file in costly_files(context, *kinds) if not is_code(file.use)]
    if not context.matters(context.saving(costly.added_seconds(files))):
        return None
    scratch = [file for file in files if _is_scratch(file.use)]
    sizing, epc_bytes = context.profile.sizing, context.values["epc_bytes"]
    held = sum(file.use.size or file.use.bytes_written for file in scratch)
    # Each enclave has a tmpfs of its own, in its memory.
    in_memory = (
        context.model.library_os
        and costly.added_seconds(scratch) > costly.added_seconds(files) / 2
        and (sizing.peak_processes == 1 or context.model.shares_enclave)
        and sizing.working_set_bytes + held <= epc_bytes
    )
    if in_memory:
        files, security = scratch, None
        change = costly.remounted(context, files, "tmpfs", _is_scratch)
        fix = (
            "The program removes these files itself, so keep them inside the enclave, on a tmpfs "
            f"mount, and allow for them in its size.{context.hint('encrypted-file-io: tmpfs')}"
        )
    else:
        change = costly.remounted(
            context, files, "allowed", lambda use: (use.written or not hashes) and not is_code(use)
        )
        security = "The host can read and change an unprotected file."
        fix = (
            "Cache more in memory, and flush less often. A file that holds no secret, or that "
            "the program encrypts itself, can be left unprotected, which gives the predicted gain."
            + context.hint("encrypted-file-io: allowed")
        )
    gain = (context.gain(change) if change.mounts else None) or costly.crypto_saving(context, files)
    if not context.matters(gain):
        return None
    return Finding(
        id="encrypted-file-io",
        message="An encrypted file takes an OCALL and a round of AES-GCM for each 4 KiB.",
        fix=fix,
        evidence=costly.evidence(files),
        places=costly.places(context, files),
        options=change.options(),
        gain=gain.model_copy(update={"memory_bytes": -held}) if in_memory else gain,
        security=security,
    )


def _is_scratch(use: FileUse) -> bool:
    return use.created and use.removed
