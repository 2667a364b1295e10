"""Which HTTP statuses are right answers, and the tables of them that hey and oha both print."""

import re
from collections.abc import Mapping

from enclavelab.core.errors import JobFailed

ALLOW_REDIRECTS = (
    "If a redirect is the right answer, set 'redirects = true' under [load] in a job file"
)


def tables_in(report: str) -> tuple[dict[str, int], dict[str, int]]:
    """The replies by status code, and the requests without a reply by error."""
    replies, _, errors = report.partition("Error distribution:")
    statuses = re.findall(r"^\s+\[(\d{3})\]\s+(\d+) responses", replies, re.MULTILINE)
    failures = re.findall(r"^\s+\[(\d+)\]\s+(.*)", errors, re.MULTILINE)
    return {code: int(n) for code, n in statuses}, {error: int(n) for n, error in failures}


def successes(
    name: str, statuses: Mapping[str, int], errors: Mapping[str, int], redirects: bool
) -> int | None:
    """The number of replies. Raises JobFailed unless each request got a right answer."""
    if errors:
        raise JobFailed(
            f"{name} got no reply to {sum(errors.values()):,} requests: {next(iter(errors))}",
            "Check the server's log, or use fewer connections.",
        )
    replies = sum(statuses.values())
    reject_statuses(name, statuses, replies, redirects)
    return replies or None


def reject_statuses(name: str, statuses: Mapping[str, int], replies: int, redirects: bool) -> None:
    """2xx is a right answer, and so is 3xx with `redirects`."""
    moved = {code: n for code, n in statuses.items() if code.startswith("3")}
    failed = {code: n for code, n in statuses.items() if not code.startswith(("2", "3"))}
    if failed:
        what, bad, fix = "an HTTP error", failed, "Check the URL and the server's log."
    elif moved and not redirects:
        what, bad, fix = "a redirect", moved, f"Check the URL. {ALLOW_REDIRECTS}."
    else:
        return
    share = f"{sum(bad.values()):,} of {replies:,} requests"
    raise JobFailed(f"{name} got {what} ({', '.join(bad)}) for {share}.", fix)
