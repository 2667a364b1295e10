"""Buffers too large for an OCALL.

The code that the SDK's edger8r writes copies an OCALL's buffers to the host thread's stack, in
switchless calls too. `sgx_ocalloc` (trts.cpp) takes that room without knowing the stack's size,
and writes to each page of it. So the process faults at the guard page, and no error is returned.

A profile shows the bytes that a call moved, so a large buffer that a read left mostly empty is
missed. So is a smaller one on a thread whose stack is smaller than usual.
"""

from enclavelab.core.units import KIB, MIB, format_size
from enclavelab.profiles import Profile
from enclavelab.results.finding import Finding, seen
from enclavelab.runtimes.finding_ids import VerdictId
from enclavelab.runtimes.sdk import RUNTIME

_HOST_STACK_BYTES = 8 * MIB
# An allowance for the host's own frames, arguments and variables.
_TAKEN_BYTES = 64 * KIB
_WITH_BUFFERS = (
    *("read", "pread64", "readv", "preadv", "preadv2", "recvfrom", "recvmsg"),
    *("write", "pwrite64", "writev", "pwritev", "pwritev2", "sendto", "sendmsg"),
)


def too_large(profile: Profile) -> Finding | None:
    # In a profile that lacks the largest call, the mean is a lower bound.
    sizes = {
        use.name: max(use.most_bytes, use.bytes // max(use.calls - use.errors, 1))
        for use in profile.whole.by_syscall
        if use.name in _WITH_BUFFERS
    }
    large = {name: size for name, size in sizes.items() if size > _HOST_STACK_BYTES - _TAKEN_BYTES}
    if not large:
        return None
    return Finding(
        id=VerdictId.LARGE_OCALL,
        severity="error",
        message=f"One call moves {format_size(max(large.values()))}. A port that passes this to "
        "one OCALL dies of SIGSEGV, since the SDK copies it to the host thread's stack, which "
        f"usually has {format_size(_HOST_STACK_BYTES)}. That follows the source of the SDK "
        f"{RUNTIME.release}, and was not tried on it.",
        fix="Move the data in a loop, at most 1 MiB for each OCALL; the SDK's protected files "
        "(sgx_fread and sgx_fwrite) split it themselves. Or raise the host's 'ulimit -s'. "
        "StackMaxSize does not help, since that is the enclave's own stack.",
        evidence=[
            seen("syscall", name, f"{format_size(size)} in one call")
            for name, size in large.items()
        ],
    )
