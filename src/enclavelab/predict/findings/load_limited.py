"""A server that its load never kept busy."""

from enclavelab.predict.caveats import load_limited
from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding, seen

ALSO_IN_A_VM = True


def find(context: Context) -> Finding | None:
    window, command = context.enclave.window, context.profile.run.load_command
    if not (window and window.requests and load_limited(context.profile, context.enclave)):
        return None
    load = f"{window.requests:,} requests on {window.connections:,} connections"
    return Finding(
        id="load-limited",
        message="The load generator limited the recording: the server's busiest thread "
        f"worked {window.busiest_share:.0%} of the time, so its peak is extrapolated.",
        fix="Give the load more connections or threads, or cores of its own.",
        evidence=[seen("process", command[0], load)] if command else [],
    )
