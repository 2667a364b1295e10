"""With EDMM, the program maps and unmaps memory again and again, and each page is added and
removed.

Fix: set `sgx.edmm_enable = false`, or have `malloc` keep what is freed.
"""

from enclavelab.core.units import counted, format_seconds, format_size
from enclavelab.predict.findings import footprint
from enclavelab.predict.findings.change import Change
from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Evidence, Finding, seen

_NO_EDMM = Change({"edmm": "false"})
_RELEASES = ("munmap", "mremap", "mprotect", "brk")
_READS = ("read", "pread64", "sendfile")
# Below this share of EDMM's time, pages are added once and kept.
_LEAST_CHURN_SHARE = 0.1
_MOST_EVIDENCE = 3
_KEEP_FREED = {"MALLOC_TRIM_THRESHOLD_": "1073741824", "MALLOC_MMAP_THRESHOLD_": "33554432"}


def find(context: Context) -> Finding | None:
    seconds = context.added["edmm"]
    if not (context.values["edmm"] and context.matters(context.saving(seconds))):
        return None
    releases, reads = (context.syscalls(*names).added_ns / 1e9 for names in (_RELEASES, _READS))
    if max(releases, reads) < _LEAST_CHURN_SHARE * seconds:
        return None
    runtime, keep = context.runtime, "reuse buffers."
    if context.model.hashes_trusted_files and reads > releases:
        keep = (
            f"read trusted files once and keep them, since {runtime.title} maps a buffer for each "
            "read."
        )
    elif runtime.glibc_malloc:
        variables = " and ".join(runtime.variable(*each) for each in _KEEP_FREED.items())
        keep = f"reuse buffers, or have malloc keep what is freed: {variables}."
    gain = context.worthwhile(_NO_EDMM)
    # A batch job pays for the longer start-up on every run.
    if gain and (context.enclave.window or gain.seconds + gain.startup_seconds > 0):
        size = footprint.size_setting(context, context.bill.enclave_bytes)
        words = runtime.assignment("edmm", False)
        off = f"Set {words} and" if words else "Turn EDMM off, and set"
        fix, options = f"{off} {size}. Or {keep}", _NO_EDMM.options()
    elif context.matters(context.saving(max(releases, reads))):
        gain = context.saving(seconds, at_most=True)
        fix, options = f"Without EDMM it would be no faster, so {keep}", []
    else:
        return None
    return Finding(
        id="edmm-churn",
        message=f"EDMM takes {format_seconds(seconds)} to add and remove pages while the program "
        "runs, at a fault for each 4 KiB.",
        fix=fix,
        evidence=_evidence(context),
        places=context.places.of(cause="edmm"),
        options=options,
        gain=gain,
    )


def _evidence(context: Context) -> list[Evidence]:
    uses = context.uses("mmap", *_RELEASES, *_READS)
    added = {use.name: context.syscalls(use.name).added_ns / 1e9 for use in uses}
    return [
        seen(
            "syscall",
            use.name,
            f"{counted(use.calls, 'call')} for {format_size(use.bytes)}, "
            f"which add {format_seconds(added[use.name])}",
        )
        for use in sorted(uses, key=lambda use: -added[use.name])[:_MOST_EVIDENCE]
    ]
