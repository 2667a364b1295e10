"""A server that its load never kept busy."""

from enclavelab.predict import caveats
from enclavelab.predict.findings.context import Context
from enclavelab.results import Finding


def find(context: Context) -> Finding | None:
    return next(iter(caveats.findings(context.profile, context.enclave)), None)
