"""A call whose buffer is more than the runtime can pass to the host at once."""

from enclavelab.predict.findings.context import Context
from enclavelab.results.finding import Finding


def find(context: Context) -> Finding | None:
    return context.runtime.oversized_call(context.profile)
