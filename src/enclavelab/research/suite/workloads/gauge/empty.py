"""A program that does nothing, so that all its cost is the enclave's start-up."""

from collections.abc import Iterator

from enclavelab.research.suite import Case, Request, Workload, kernel_job


def cases(request: Request) -> Iterator[Case]:
    # There is no measured phase to read: the whole run is what is timed.
    yield Case(kernel_job("micro/nothing", request, {"count": 1}), expected_seconds=0.01)


WORKLOAD = Workload("gauge/empty", "start-up", cases)
