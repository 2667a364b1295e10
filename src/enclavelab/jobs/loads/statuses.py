"""The tables of status codes and errors that hey and oha both print."""

import re
from collections.abc import Mapping

from enclavelab.core.errors import JobFailed


def tables_in(report: str) -> tuple[dict[str, int], dict[str, int]]:
    """The replies by status code, and the requests without a reply by error."""
    replies, _, errors = report.partition("Error distribution:")
    statuses = re.findall(r"^\s+\[(\d{3})\]\s+(\d+) responses", replies, re.MULTILINE)
    failures = re.findall(r"^\s+\[(\d+)\]\s+(.*)", errors, re.MULTILINE)
    return {code: int(n) for code, n in statuses}, {error: int(n) for n, error in failures}


def successes(name: str, statuses: Mapping[str, int], errors: Mapping[str, int]) -> int | None:
    """The number of replies. Raises JobFailed unless each request got a status of 2xx."""
    if errors:
        raise JobFailed(
            f"{name} got no reply to {sum(errors.values()):,} requests: {next(iter(errors))}",
            "Check the server's log, or use fewer connections.",
        )
    replies = sum(statuses.values())
    if bad := {code: n for code, n in statuses.items() if not code.startswith("2")}:
        raise JobFailed(
            f"{name} got an HTTP error or redirect ({', '.join(bad)}) for "
            f"{sum(bad.values()):,} of {replies:,} requests.",
            "Check the URL and the server's log.",
        )
    return replies or None
