"""The load never kept the server busy: no thread of it, nor the machine, was 80% busy.

Fix: record it with a stronger load. There is no gain, but until then the predicted peak is less
sure.
"""

from enclavelab.core.units import counted, format_count
from enclavelab.predict.caveats import load_limited
from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding, seen

ALSO_IN_A_VM = True


def find(context: Context) -> Finding | None:
    window, command = context.enclave.window, context.profile.run.load_command
    if not (window and window.requests and load_limited(context.profile, context.enclave)):
        return None
    run = context.profile.run
    # A server that closes each connection has fewer open at once than the load has clients.
    connections = (run.load and run.load.connections) or window.connections
    load = f"{window.requests:,} requests on {counted(connections, 'connection')}"
    fix = "Give the load more connections or threads, or cores of its own."
    if run.pace:
        fix = (
            f"The load held itself to {format_count(run.pace)} operations a second. Record it "
            "without that limit, and give the rate to --rate."
        )
    return Finding(
        id="load-limited",
        message="The load generator limited the recording: the server's busiest thread "
        f"worked {window.busiest_share:.0%} of the time, so its peak is extrapolated.",
        fix=fix,
        evidence=[seen("process", command[0], load)] if command else [],
    )
