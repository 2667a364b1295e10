"""Trusted files, which Gramine hashes at the first lookup and again at every read."""

from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.predict.findings.costly_files import (
    added_seconds,
    costly_files,
    is_code,
    mount_points,
)
from enclavelab.results import Finding

_MESSAGE = (
    "Gramine hashes a trusted file whole when a process first looks it up, and each 16 KiB again "
    "whenever it is read."
)


def find(context: Context) -> Finding | None:
    if not context.gramine:
        return None
    files = costly_files(context, "trusted")
    data = [file for file in files if not is_code(file.use)]
    # The rest of a file's cost is that of its calls, which an allowed file makes too.
    hashing = context.added["file_crypto"]
    if context.matters(context.saving(min(added_seconds(data), hashing))):
        points = mount_points(context, data, lambda use: not (is_code(use) or use.written))
        change = Change(mounts=dict.fromkeys(points, "allowed"))
        gain = context.gain(change) if points else None
        if gain and context.matters(gain):
            return Finding(
                id="trusted-file-hashing",
                message=_MESSAGE,
                fix="Read each file once and keep it in memory. If it is public and the program "
                "checks it, move it to sgx.allowed_files, which is the gain shown.",
                evidence=[file.evidence() for file in data[:3]],
                options=change.options(),
                gain=gain,
                security="The host can change an allowed file unnoticed.",
            )
    bound = context.saving(min(added_seconds(files), hashing), at_most=True)
    if not context.matters(bound):
        return None
    return Finding(
        id="trusted-file-hashing",
        message=_MESSAGE,
        fix="Load fewer and smaller files: strip libraries, import only what is used, and keep "
        "one process running for many jobs. Code has to stay trusted.",
        evidence=[file.evidence() for file in files[:3]],
        gain=bound,
    )
