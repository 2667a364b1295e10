"""The program or a library has system call instructions of its own, which Gramine has to trap.

Fix: make the calls through glibc. The gain is that of no traps.
"""

from enclavelab.core.units import format_count, format_seconds
from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding, seen


def find(context: Context) -> Finding | None:
    totals, trap_seconds = context.profile.totals, context.added["traps"]
    gain = context.saving(trap_seconds)
    if not (context.model.library_os and totals.raw_syscalls and context.matters(gain)):
        return None
    title = context.runtime.title
    programs = {process.executable for process in context.profile.processes}
    sources = sorted(totals.raw_sources, key=lambda source: -source.calls)
    if sources and sources[0].path in programs:
        fix = (
            f"Link the program dynamically and make its calls through glibc, which {title} "
            f"patches.{context.hint('raw-syscalls: program')}"
        )
    elif sources and "libgomp" in context.path(sources[0].path):
        fix = context.hint("raw-syscalls: libgomp").strip() or "Use LLVM's or Intel's OpenMP."
    else:
        fix = f"Make these calls through glibc, which {title} patches; its syscall() will do."
    return Finding(
        id="raw-syscalls",
        message=f"{format_count(totals.raw_syscalls)} syscalls bypass the C library, and each "
        f"traps for {format_seconds(trap_seconds / totals.raw_syscalls)}.",
        fix=fix,
        evidence=[
            seen(
                "process" if source.path in programs else "library",
                context.path(source.path) or "code that is in no file",
                context.rate(source.calls, "calls"),
            )
            for source in sources[:3]
        ],
        places=context.places.of(cause="traps"),
        gain=gain,
    )
