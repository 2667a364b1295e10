"""A server that its load never kept busy."""

from enclavelab.predict.caveats import load_limited
from enclavelab.predict.findings.context import Context
from enclavelab.results import Evidence, Finding


def find(context: Context) -> Finding | None:
    window, run = context.enclave.window, context.profile.run
    if not (window and window.requests and load_limited(context.profile, context.enclave)):
        return None
    load = f"{window.requests:,} requests on {window.connections:,} connections"
    return Finding(
        id="load-limited",
        message="The load generator limited the recording: the server's busiest thread "
        f"worked {window.busiest_share:.0%} of the time, so its peak is extrapolated.",
        fix="Give the load more connections or threads, or cores of its own.",
        evidence=[
            Evidence(kind="process", name=program, detail=load)
            for program in (run.load_command or [])[:1]
        ],
    )
