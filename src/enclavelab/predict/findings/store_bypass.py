"""The code is much slower with speculative store bypass disabled, as it is in an enclave.

It is reported when `--ssbd` measured, or `--set` gave, at least 15% more user time.

Fix: unroll the loops that store to computed addresses. The gain is at most the whole of that cost.
"""

from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding, seen

# Less than this may be the difference between any two runs on a shared machine.
_LEAST_SHARE = 0.15


def find(context: Context) -> Finding | None:
    run, settings = context.profile.run, context.settings
    given = "store_bypass_share" in settings.overridden
    share = settings.values["store_bypass_share"]
    # The platform's allowance is the same for every program, and says nothing of this one.
    if not ((run.store_bypass or given) and share >= _LEAST_SHARE):
        return None
    gain = context.saving(context.added["store_bypass"], at_most=True)
    if not context.matters(gain):
        return None
    source = "as set" if given else "in a second native run"
    return Finding(
        id="store-bypass",
        message="An enclave disables speculative store bypass, so each load waits until the "
        "addresses of earlier stores are known. No setting changes that.",
        fix="In the hot loops that store to computed addresses, such as histograms and hash "
        "tables, unroll so that several addresses are loaded before the first store.",
        evidence=[
            seen(
                "process", run.executable, f"{share:.0%} more user time with it disabled, {source}"
            )
        ],
        gain=gain,
    )
