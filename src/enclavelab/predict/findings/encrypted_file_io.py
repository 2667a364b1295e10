"""Much data passes through encrypted files, which are read and written 4 KiB at a time.

Fix: use a `tmpfs` mount for a folder of temporary files that one process creates and removes. A
database's journal is not one of those, since it must survive a crash. Otherwise cache more, or make
the files `allowed`, which weakens security. The gain is that of the other mount.
"""

from collections.abc import Callable
from posixpath import dirname

from enclavelab.predict.findings import costly_files as costly
from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.predict.findings.costly_files import costly_files, is_code
from enclavelab.profiles.summary import FileUse, read_only_data
from enclavelab.results import Finding

_SYNCS = ("fsync", "fdatasync", "sync_file_range", "syncfs", "sync", "msync")
_TEMPORARY_FOLDERS = ("/tmp", "/var/tmp")


def find(context: Context) -> Finding | None:
    # A runtime that does not hash the files that are only read encrypts them too.
    hashes = context.model.hashes_trusted_files
    kinds = ["encrypted"] if hashes else ["encrypted", "trusted"]
    files = [file for file in costly_files(context, *kinds) if not is_code(file.use)]
    if not context.matters(context.saving(costly.added_seconds(files))):
        return None
    is_scratch = _scratch_test(context)
    scratch = [file for file in files if is_scratch(file.use)]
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
        change = costly.remounted(context, files, "tmpfs", is_scratch, only_folders=True)
        fix = (
            "The program removes these files itself, so keep them inside the enclave, on a tmpfs "
            "mount, and allow for them in its size."
            if change.mounts
            else "The program removes these files itself. If it does not need them after a crash, "
            "have it keep them in a folder of their own, and make that a tmpfs mount."
        ) + context.hint("encrypted-file-io: tmpfs")
    else:
        read_only = read_only_data(context.profile, context.settings.mounts)
        change = costly.remounted(
            context,
            files,
            "allowed",
            lambda use: (use.written or use.path in read_only or not hashes) and not is_code(use),
            # Where the whole file system is encrypted, only a folder can be left out of it.
            only_folders=not hashes,
        )
        security = "The host can read and change an unprotected file."
        fix = (
            "Cache more in memory, and flush less often. A file that holds no secret, or that "
            "the program encrypts itself, can be left unprotected, which gives the predicted gain."
            + context.hint("encrypted-file-io: allowed")
        )
    gain = context.gain(change) if change.mounts else None
    if gain and gain.cpu_seconds < 0 and not in_memory:
        # The data beside the file would become trusted, and be hashed whole.
        change, gain = Change(), None
    gain = gain or costly.crypto_saving(context, files)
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


def _scratch_test(context: Context) -> Callable[[FileUse], bool]:
    """Whether a file may be lost in a crash. A journal is created and removed too, but may not.

    A journal is often named after its database. A profile does not say which files were synced, so
    in a program that syncs, any may have been that is not right in a folder for temporary files.
    """
    profile = context.profile
    syncs = any(use.name in _SYNCS for use in profile.whole.by_syscall)
    kept = {use.path for use in profile.files if use.written and not (use.removed or use.directory)}

    def is_scratch(use: FileUse) -> bool:
        folder = dirname(use.path)
        stems = (use.path[:end] for end in range(len(folder) + 2, len(use.path)))
        is_temporary = use.created and use.removed and (folder in _TEMPORARY_FOLDERS or not syncs)
        return is_temporary and kept.isdisjoint(stems)

    return is_scratch
