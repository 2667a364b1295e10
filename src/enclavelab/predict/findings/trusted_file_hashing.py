"""Trusted files, which Gramine hashes at the first lookup and again at every read."""

from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.predict.findings.costly_files import (
    CostlyFile,
    added_seconds,
    costly_files,
    evidence,
    folders_of,
    is_code,
    mount_points,
)
from enclavelab.results import Finding, Gain

_MESSAGE = (
    "Gramine hashes a trusted file whole when a process first looks it up, and each 16 KiB again "
    "whenever it is read."
)
# Any interpreter's own libraries take some tenths of a second, which nobody can change.
_LEAST_CODE_SECONDS = 1.0


def find(context: Context) -> Finding | None:
    files = costly_files(context, "trusted") if context.gramine else []
    if not context.matters(_bound(context, files)):
        return None
    # Listing a folder looks up, and so hashes, every file in it.
    code_folders = folders_of(context, is_code)
    data: list[CostlyFile] = []
    code: list[CostlyFile] = []
    for file in files:
        holds_code = is_code(file.use) or file.use.path in code_folders
        (code if holds_code else data).append(file)
    found = (_of_data(context, data), _of_code(context, code))
    return max(
        (finding for finding in found if finding),
        key=lambda finding: finding.gain.cpu_seconds if finding.gain else 0,
        default=None,
    )


def _of_data(context: Context, files: list[CostlyFile]) -> Finding | None:
    bound = _bound(context, files)
    if not context.matters(bound):
        return None
    finding = Finding(
        id="trusted-file-hashing",
        message=_MESSAGE,
        fix="Read each file only once, and only the files that are needed.",
        evidence=evidence(files),
        gain=bound,
    )
    points = mount_points(context, files, lambda use: not (is_code(use) or use.written))
    change = Change(mounts=dict.fromkeys(points, "allowed"))
    gain = context.gain(change) if points else None
    if not (gain and context.matters(gain)):
        return finding
    return finding.model_copy(
        update={
            "fix": f"{finding.fix} One that the program checks itself can go in "
            "sgx.allowed_files, which is the gain shown.",
            "options": change.options(),
            "gain": gain,
            "security": "The host can change an allowed file unnoticed.",
        }
    )


def _of_code(context: Context, files: list[CostlyFile]) -> Finding | None:
    bound = _bound(context, files)
    is_long = context.enclave.window or bound.seconds > _LEAST_CODE_SECONDS
    if not (is_long and context.matters(bound)):
        return None
    return Finding(
        id="trusted-file-hashing",
        message=_MESSAGE,
        fix="Load less code: strip libraries, import only what is used, and keep one process "
        "running for many jobs. Code has to stay trusted.",
        evidence=evidence(files),
        gain=bound,
    )


def _bound(context: Context, files: list[CostlyFile]) -> Gain:
    # The rest of a file's cost is that of its calls, which an allowed file makes too.
    return context.saving(min(added_seconds(files), context.added["file_crypto"]), at_most=True)
