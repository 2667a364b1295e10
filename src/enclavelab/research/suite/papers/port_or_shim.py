"""Port or Shim: the cost of an ECALL, where the cache ends, and the crossover."""

from functools import partial

from enclavelab.core.units import MIB
from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.analysis.crossover import crossovers
from enclavelab.research.suite.papers.paper import Experiment, Paper
from enclavelab.research.suite.papers.port_or_shim_claims import CONCLUSIONS
from enclavelab.research.suite.papers.port_or_shim_plots import PLOTS
from enclavelab.research.suite.papers.runs import BackendRuns, OurFigure, median, over_native

_PARTED = 1.1
_FITTED = "skylake's costs come from this paper, so emulated agreement is no evidence."


def _ecall(view: BackendRuns) -> OurFigure:
    """The time that the calls add between the two ends of the sweep."""
    entries = view.entries("port/ecalls", "ported")
    curve = sorted(
        (median(each, "extra.kernel_calls"), median(each, "seconds")) for each in entries
    )
    (few, quickest), (many, slowest) = curve[0], curve[-1]
    if few == many:
        raise NoFigure(f"The sweep has only one point{view.why_not}.")
    return OurFigure(1e6 * (slowest - quickest) / (many - few), entries[0].basis, _FITTED)


def _parting(view: BackendRuns) -> OurFigure:
    """The last buffer before the slowdown stays a tenth above that of the smallest."""
    entries = view.entries("port/read", access="read")
    view.require_sweep(len(entries))
    curve = sorted((each.footprint_bytes or 0, over_native(each)) for each in entries)
    last = max(size for size, slowdown in curve if slowdown <= _PARTED * curve[0][1])
    if last == curve[-1][0]:
        raise NoFigure("The times had not parted at the largest buffer.")
    return OurFigure(last / MIB, entries[0].basis)


def _crossover(loops: str, rate: bool, view: BackendRuns) -> OurFigure:
    view.entries("port/combined", "ported", outside_loops=loops)
    for each in crossovers(view.measurement):
        if (each.workload, each.on, each.form) == ("port/combined", view.on, "ported") and (
            each.point["outside_loops"] == loops
        ):
            if not each.tie:
                raise NoFigure(each.note)
            value = each.tie.ecalls_per_second if rate else each.tie.ecalls
            return OurFigure(value, each.basis, f"{each.note} {_FITTED}".strip())
    raise NoFigure("No whole program of the same basis was run to set the port against.")


PAPER = Paper(
    "port-or-shim",
    "skylake",
    [
        Experiment(
            ["lmbench", "port/read", "port/split", "port/ecalls", "port/combined", "port/longer"],
            ("whole", "ported"),
        )
    ],
    {
        "ecall": _ecall,
        "parting": _parting,
        "crossover-1000": partial(_crossover, "1000", False),
        "crossover-2000": partial(_crossover, "2000", False),
        "rate": partial(_crossover, "1000", True),
    },
    PLOTS,
    CONCLUSIONS,
)
