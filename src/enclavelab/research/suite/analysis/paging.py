"""Page allocations, evictions and load-backs over time: SGXGauge's Figure 9.

Allocations are the growth of the target's resident memory, which for a ported form includes the
part outside. A real enclave's pages do not show there, so it has only the driver's counts.
"""

from itertools import pairwise

from enclavelab.results import Measurement
from enclavelab.results.analysis import PagingCourse
from enclavelab.results.measurement import Timeline

STEPS = 40
_SHOWN = {
    "allocations": "allocations",
    "epc_evictions": "evictions",
    "epc_load_backs": "load_backs",
}


def paging_courses(measurement: Measurement) -> list[PagingCourse]:
    """For each entry that paged, the run of median length."""
    courses = []
    for entry in measurement.results:
        timelines = [sample.timeline for sample in entry.samples if sample.timeline]
        if timelines:
            timeline = sorted(timelines, key=lambda each: each.seconds[-1])[len(timelines) // 2]
            if any(timeline.totals.get("epc_evictions", ())):
                seconds, pages = timeline.seconds[-1], in_steps(timeline)
                courses.append(
                    PagingCourse(name=entry.name, basis=entry.basis, seconds=seconds, pages=pages)
                )
    return courses


def in_steps(timeline: Timeline) -> dict[str, list[int]]:
    """What fell in each of `STEPS` equal steps, spread evenly between two readings."""
    import numpy as np

    edges = np.linspace(0, timeline.seconds[-1], STEPS + 1)[1:]
    pages = {}
    for name, label in _SHOWN.items():
        if totals := timeline.totals.get(name):
            so_far = np.interp(edges, [0, *timeline.seconds], [0, *totals])
            pages[label] = [b - a for a, b in pairwise([0, *map(round, so_far.tolist())])]
    return pages
