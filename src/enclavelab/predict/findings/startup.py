"""The enclave takes long to start, which the slowdown leaves out.

It is reported when start-up exceeds that of the smallest enclave by 1 s and by a tenth of the run.
For a server the threshold is 5 s.

Fix: use a smaller `sgx.enclave_size`, turn preheating off, or use EDMM if that gains overall.
"""

from enclavelab.core.units import MIB, format_seconds, format_size
from enclavelab.predict.findings import footprint
from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.profiles.sizing import enclave_for, manifest_size
from enclavelab.results.finding import Evidence, Finding, Gain, seen

# What the smallest enclave takes cannot be helped. The rest must be this long, and for a batch
# job this share of its run. A server starts seldom, so it can wait longer.
_LEAST_SERVER_SECONDS = 5.0
_LEAST_SECONDS = 1.0
_LEAST_SHARE = 0.1
_LARGE_FILE_BYTES = 16 * MIB
_NO_PREHEAT = Change({"preheat": "false"})


def find(context: Context) -> Finding | None:
    if not context.profile.processes:
        return None
    seconds, enclave = context.bill.startup_ns / 1e9, footprint.priced_enclave(context)
    smallest = enclave_for(0, _NO_PREHEAT.apply(footprint.unsized(context.settings)))
    avoidable, window = seconds - smallest.build_seconds, context.enclave.window
    least = _LEAST_SERVER_SECONDS if window else max(_LEAST_SECONDS, _LEAST_SHARE * context.seconds)
    if avoidable < least:
        return None

    message = f"Start-up takes {format_seconds(seconds)}, which is not in the slowdown."
    loading = footprint.loading_seconds(context)
    if loading > enclave.build_seconds:
        message += f" Of that, {format_seconds(loading)} is the program's loading and setting up."
    elif not context.values["edmm"]:
        message += f" All {format_size(enclave.bytes)} of the enclave are added before it runs."
    fix, change, gain = _by_setting(context) or _by_change(context, avoidable)
    largest = max(context.profile.processes, key=lambda process: process.peak_mapped_bytes)
    return Finding(
        id="startup",
        message=message,
        fix=fix,
        evidence=[
            context.of_process(
                largest,
                f"maps {format_size(largest.peak_mapped_bytes)}, and its enclave takes "
                f"{format_seconds(enclave.build_seconds)} to build",
            ),
            *(_files_read(context) if loading > enclave.build_seconds else []),
        ],
        options=change.options(),
        gain=gain,
    )


def _by_setting(context: Context) -> tuple[str, Change, Gain] | None:
    """The first setting that shortens the start-up by more than it lengthens the run."""
    enough = footprint.enough_bytes(context)
    candidates = []
    if enough < context.bill.enclave_bytes and not context.values["edmm"]:
        fix = f"Set {footprint.size_setting(context, enough)}, which is enough."
        candidates.append((fix, Change({"enclave_bytes": manifest_size(enough)})))
    if context.values["preheat"] and (words := context.runtime.assignment("preheat", False)):
        candidates.append((f"Set {words}.", _NO_PREHEAT))
    for fix, change in candidates:
        if (gain := context.gain(change)) and _worthwhile(gain):
            return fix, change, gain
    if (by_edmm := footprint.edmm_fix(context)) and _worthwhile(by_edmm[2]):
        return f"Set {by_edmm[0]}, which adds pages as the program maps them.", *by_edmm[1:]
    return None


def _worthwhile(gain: Gain) -> bool:
    return min(gain.startup_seconds, gain.startup_seconds + gain.seconds) >= _LEAST_SECONDS / 2


def _by_change(context: Context, avoidable: float) -> tuple[str, Change, Gain]:
    if context.enclave.window:
        fix = "Have the server map less memory, and read and fork less before it serves."
    else:
        fix = "Have the program map less memory, or keep one enclave running for many jobs."
    return fix, Change(), context.saving(startup_seconds=avoidable, at_most=True)


def _files_read(context: Context) -> list[Evidence]:
    """The largest file, if it is large enough to take time to check."""
    files = [file for file in context.profile.files if file.opened and not file.created]
    largest = max(files, key=lambda file: file.size, default=None)
    if largest is None or largest.size < _LARGE_FILE_BYTES:
        return []
    return [seen("file", largest.path, format_size(largest.size))]
