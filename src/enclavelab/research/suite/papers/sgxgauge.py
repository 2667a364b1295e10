"""SGXGauge: the experiments, and the figures that come from running them."""

from functools import partial
from itertools import product

from enclavelab.core.units import format_size
from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.analysis.overheads import overheads
from enclavelab.research.suite.papers.paper import Experiment, Paper
from enclavelab.research.suite.papers.runs import BackendRuns, OurFigure, median
from enclavelab.research.suite.papers.sgxgauge_claims import CONCLUSIONS
from enclavelab.research.suite.papers.sgxgauge_plots import PLOTS
from enclavelab.research.suite.papers.sgxgauge_replays import ONLY_WHOLE, PORTED
from enclavelab.research.suite.workload import PAPER_SIZES, QUICK_SIZES, SIZES
from enclavelab.results.analysis import Contrast

_SWITCHLESS_PROCESSORS = 9
_CONTRASTS: dict[str, Contrast] = {
    "ported": "ported over vanilla",
    "libos": "LibOS over vanilla",
    "libos-ported": "LibOS over ported",
}
_COUNTERS = ("dtlb_misses", "page_walk_cycles", "stall_cycles", "llc_misses")


def _table_4(contrast: Contrast, column: str, size: str, view: BackendRuns) -> OurFigure:
    rows = [
        row
        for row in overheads(view.measurement)
        if (row.on.partition("/")[0], row.contrast) == (view.on, contrast)
        and row.size.removeprefix("paper-") == size
    ]
    if not rows:
        raise NoFigure(f"No workload has both sides of this ratio at this size{view.why_not}.")
    row = rows[0]
    evictions = row.eviction_ratio if contrast == "LibOS over ported" else row.evictions
    value = {"time": row.run_time, "evictions": evictions, **row.counters}.get(column)
    if value is None and column in _COUNTERS:
        raise NoFigure("This machine gave no such hardware counter.")
    if value is None:
        raise NoFigure(f"{view.on} counted no evictions to compare.")
    wanted = PORTED + ONLY_WHOLE if contrast == "LibOS over vanilla" else PORTED
    lacking = [name for name in wanted if f"gauge/{name}" not in row.workloads]
    return OurFigure(value, row.basis, f"Without {', '.join(lacking)}." if lacking else "")


def _switchless_gain(view: BackendRuns) -> OurFigure:
    exits, exitless = (
        view.entries("gauge/lighttpd-latency", connections="16", calling=calling)[0]
        for calling in ("exit", "exitless")
    )
    if len(exitless.target_processors) < _SWITCHLESS_PROCESSORS:
        raise NoFigure("Its 8 responders need more processors. Fig. 6d replays it with them.")
    gain = 1 - median(exitless, "latency.mean") / median(exits, "latency.mean")
    return OurFigure(100 * gain, exitless.basis)


def _file_overhead(files: str, phase: str, view: BackendRuns) -> OurFigure:
    """The share of native bandwidth that is lost."""
    inside, native = (view.entries("gauge/io", native=n, files=files)[0] for n in (False, True))
    name = f"extra.{phase}_bytes_per_second"
    return OurFigure(100 * (1 - median(inside, name) / median(native, name)), inside.basis)


def _empty(count: str, view: BackendRuns) -> OurFigure:
    entry = view.entries("gauge/empty")[0]
    names = (f"counts.{count}", f"counts.startup_{count}")
    at_start = median(entry, names[1]) if names[1] in entry.summary else 0
    size = entry.samples[0].enclave_bytes
    note = f"Our enclave had {format_size(size)}, and the paper's 4 GiB." if size else ""
    if not at_start:
        note = "Ours leaves out start-up. Fig. 6a has it."
    return OurFigure(median(entry, names[0]) + at_start, entry.basis, note)


def _eviction_cycles(view: BackendRuns) -> OurFigure:
    name, mhz = "event_latency_seconds.epc_evictions", view.measurement.machine.mhz
    for entry in view.measurement.results:
        if entry.on == view.on and name in entry.summary and mhz:
            return OurFigure(median(entry, name) * mhz * 1e6, entry.basis)
    raise NoFigure("Only probes in a real SGX driver can time an eviction.")


PAPER = Paper(
    "sgxgauge",
    "coffee-lake",
    [
        Experiment(
            [f"gauge/{name}" for name in PORTED],
            ("whole", "ported"),
            PAPER_SIZES,
            quick_sizes=QUICK_SIZES,
        ),
        Experiment(
            [f"gauge/{name}" for name in ONLY_WHOLE],
            ("whole",),
            PAPER_SIZES,
            quick_sizes=QUICK_SIZES,
        ),
        Experiment(["gauge/lighttpd-latency", "gauge/io", "gauge/empty"]),
    ],
    {
        **{
            f"{key}.{column}.{size}": partial(_table_4, _CONTRASTS[key], column, size)
            for key, column, size in product(_CONTRASTS, ("time", "evictions", *_COUNTERS), SIZES)
        },
        "switchless": _switchless_gain,
        **{
            f"{files}.{phase}": partial(_file_overhead, files, phase)
            for files, phase in product(("plain", "encrypted"), ("read", "write"))
        },
        "empty.ocalls": partial(_empty, "ocalls"),
        "empty.evictions": partial(_empty, "epc_evictions"),
        "eviction": _eviction_cycles,
    },
    PLOTS,
    CONCLUSIONS,
)
