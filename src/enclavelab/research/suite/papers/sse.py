"""Security Service Engines: what can be run as real programs, without the proposed hardware."""

from functools import partial
from itertools import pairwise
from statistics import fmean

from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.papers import sse_claims, sse_plots
from enclavelab.research.suite.papers.paper import Experiment, Paper
from enclavelab.research.suite.papers.runs import (
    BackendRuns,
    OurFigure,
    at_threads,
    median,
    over_native,
)

_FALLEN = 0.9


def _syscall_rate(view: BackendRuns) -> OurFigure:
    entries = view.entries("sse/interactivity")
    real = [each for each in entries if not each.point["server"].startswith("sse-")]
    if not real:
        raise NoFigure("No real server is installed.")
    rate = fmean(median(each, "extra.native_syscalls_per_cpu_second") for each in real)
    names = ", ".join(each.point["server"] for each in real)
    return OurFigure(rate, "native", f"Ours is for a second of CPU time, over {names}.")


def _overloaded(view: BackendRuns) -> OurFigure:
    sweep = view.sweep("sse/lighttpd", "threads", calling="exitless")
    for fewer, more in pairwise(sweep):
        if median(sweep[more], "throughput") < _FALLEN * median(sweep[fewer], "throughput"):
            return at_threads(sweep[more], more)
    raise NoFigure("Exitless throughput never fell by a tenth in one step.")


def _slowdown(program: str, view: BackendRuns) -> OurFigure:
    entry = view.entries(f"sse/{program}", workers="64")[0]
    cores = len(entry.target_processors)
    return OurFigure(over_native(entry), entry.basis, f"Our 64 workers shared {cores} cores.")


PAPER = Paper(
    "sse",
    "skylake",
    [Experiment(["sse"]), Experiment(["sse/lighttpd"], cores=sse_claims.CORES)],
    {
        "syscalls": _syscall_rate,
        "overloaded": _overloaded,
        **{f"slowdown.{each}": partial(_slowdown, each) for each in ("server", "database")},
    },
    sse_plots.PLOTS,
    sse_claims.CONCLUSIONS,
)
