"""Gramine hashes a trusted file when it is first opened and again at each read, which is slow here.

Fix: read each file once, or make data files `allowed`, which weakens security. Code always stays
trusted, and is told from data by its file name. The gain is that of allowed files. Code is reported
in a batch job only if hashing it takes over 1 s, and its gain is at most that of no hashing.
"""

from enclavelab.predict.findings import costly_files as costly
from enclavelab.predict.findings.context import Context
from enclavelab.predict.findings.costly_files import CostlyFile, costly_files, is_code
from enclavelab.results import Finding, Gain

# Any interpreter's own libraries take some tenths of a second, which nobody can change.
_LEAST_CODE_SECONDS = 1.0


def find(context: Context) -> Finding | None:
    files = costly_files(context, "trusted") if context.model.hashes_trusted_files else []
    if not context.matters(costly.crypto_saving(context, files)):
        return None
    # Listing a folder looks up, and so hashes, every file in it.
    code_folders = costly.folders_of(context, is_code)
    code = [file for file in files if is_code(file.use) or file.use.path in code_folders]
    data = [file for file in files if not (is_code(file.use) or file.use.path in code_folders)]
    found = filter(None, (_of_data(context, data), _of_code(context, code)))
    return max(found, key=lambda finding: (finding.gain or Gain()).cpu_seconds, default=None)


def _of_data(context: Context, files: list[CostlyFile]) -> Finding | None:
    bound = costly.crypto_saving(context, files)
    if not context.matters(bound):
        return None
    fix = "Read each file only once, and only the files that are needed."
    change = costly.remounted(context, files, "allowed", lambda f: not (is_code(f) or f.written))
    if not (change.mounts and (gain := context.worthwhile(change))):
        return _finding(context, files, fix, bound)
    finding = _finding(context, files, fix + context.hint("trusted-file-hashing"), gain)
    risk = "The host can change an allowed file unnoticed."
    return finding.model_copy(update={"options": change.options(), "security": risk})


def _of_code(context: Context, files: list[CostlyFile]) -> Finding | None:
    bound = costly.crypto_saving(context, files)
    is_long = context.enclave.window or bound.seconds > _LEAST_CODE_SECONDS
    fix = (
        "Load less code: strip libraries, import only what is used, and keep one process "
        "running for many jobs. Code has to stay trusted."
    )
    return _finding(context, files, fix, bound) if is_long and context.matters(bound) else None


def _finding(context: Context, files: list[CostlyFile], fix: str, gain: Gain) -> Finding:
    return Finding(
        id="trusted-file-hashing",
        message=f"{context.runtime.title} hashes a trusted file whole when a process first looks "
        "it up, and each 16 KiB again whenever it is read.",
        fix=fix,
        evidence=costly.evidence(files),
        places=costly.places(context, files),
        gain=gain,
    )
