"""Enclave-level parallelism: how many threads exit-based and exitless calling can use."""

from functools import partial
from itertools import takewhile

from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.papers.enclave_parallelism_claims import CONCLUSIONS
from enclavelab.research.suite.papers.enclave_parallelism_plots import PLOTS
from enclavelab.research.suite.papers.lines import LEVEL
from enclavelab.research.suite.papers.paper import Experiment, Paper
from enclavelab.research.suite.papers.runs import (
    BackendRuns,
    OurFigure,
    at_threads,
    median,
    over_native,
)
from enclavelab.research.suite.workloads.parallel import TRAFFIC

_REQUESTS = 4_000_000


def _matches_baseline(view: BackendRuns) -> OurFigure:
    sweep = view.sweep(
        "parallel/copy", "threads", configuration="compute-heavy", calling="exitless"
    )
    level = takewhile(lambda threads: over_native(sweep[threads]) <= LEVEL, sweep)
    return at_threads(sweep[min(sweep)], max(level, default=0))


def _best(server: str, calling: str, view: BackendRuns) -> OurFigure:
    sweep = view.sweep(f"parallel/{server}", "threads", calling=calling)
    best = max(sweep, key=lambda threads: median(sweep[threads], "throughput"))
    return at_threads(sweep[best], best)


def _fallen(view: BackendRuns) -> OurFigure:
    exits, exitless = (
        view.sweep("parallel/memcached", "threads", calling=each) for each in ("exit", "exitless")
    )
    for threads in (threads for threads in exitless if threads in exits):
        if median(exitless[threads], "throughput") <= LEVEL * median(exits[threads], "throughput"):
            return at_threads(exitless[threads], threads)
    raise NoFigure("Exitless stayed ahead over the whole sweep.")


def _transitions(view: BackendRuns) -> OurFigure:
    entry = view.entries("parallel/memcached", calling="exit")[0]
    each = median(entry, "counts.ocalls") / median(entry, "operations")
    return OurFigure(each * _REQUESTS, entry.basis, "Our OCALLs, scaled up from fewer requests.")


PAPER = Paper(
    "enclave-parallelism",
    "skylake",
    [
        Experiment(["parallel/copy-sizes"]),
        Experiment([f"parallel/{name}" for name in ("copy", *TRAFFIC)], cores=8),
    ],
    {
        "copy": _matches_baseline,
        **{
            f"{server}.{calling}": partial(_best, server, calling)
            for server in ("memcached", "nginx", "apache")
            for calling in ("exit", "exitless")
        },
        "fallen": _fallen,
        "transitions": _transitions,
    },
    PLOTS,
    CONCLUSIONS,
)
