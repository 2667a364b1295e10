"""The figures that the SSE paper draws from its simulator."""

from collections.abc import Iterable, Iterator, Mapping

from enclavelab.core.units import KIB
from enclavelab.research.chip.caveats import ahead_of_baseline
from enclavelab.research.chip.study import WORKLOADS, Study
from enclavelab.results.claims import Curve, Plot

_PUBLISHED = {"ex-b": "ex-b", "ex-l": "ex-l", "sse-oncpu": "oncpu", "sse-offcpu": "offcpu"}


def plots(study: Study, thin: Study, published: Mapping[str, float]) -> Iterator[Plot]:
    yield _engine_caches(study, thin)
    for letter, workload in zip("abc", WORKLOADS, strict=True):
        yield _scaling(study, letter, workload)
        yield _slowdowns(study, thin, published, letter, workload)
    yield _transitions(study)
    for letter, workload in zip("abc", WORKLOADS, strict=True):
        yield _breakdown(study, letter, workload)


def _curve(name: str, points: Iterable[tuple[float | str, float]], theirs: bool = False) -> Curve:
    return Curve(name=name, basis="simulated", points=list(points), published=theirs)


def _engine_caches(study: Study, thin: Study) -> Plot:
    def curve(name: str, of: Study) -> Curve:
        series = of.series("l1")
        first = series[0].throughput
        return _curve(
            name, ((e.point["engine.l1d_bytes"] / KIB, e.throughput / first) for e in series)
        )

    return Plot(
        id="engine-l1",
        where="Figure 9",
        title="The size of an engine's caches",
        x="Each L1 cache (KiB)",
        y="Throughput over that with 1 KiB",
        curves=[curve("full syscalls", study), curve("thin syscalls, fitted", thin)],
        log_x=True,
        note="The paper does not name the workload. Ours is sse-oncpu on Server SGX.",
    )


def _scaling(study: Study, letter: str, workload: str) -> Plot:
    results = [each for name in study.designs for each in study.series(name, workload)]
    room = "sse-software runs with as many workers as its responders leave cores for."
    return Plot(
        id=f"scaling-{letter}",
        where=f"Figure 10{letter}",
        title=f"Throughput of {workload}",
        x="Workers asked for",
        y="Requests a second",
        curves=[
            _curve(name, ((e.workers_asked, e.throughput) for e in study.series(name, workload)))
            for name in study.designs
        ],
        note=" ".join([room, *ahead_of_baseline(results)]),
    )


def _slowdowns(
    study: Study, thin: Study, published: Mapping[str, float], letter: str, workload: str
) -> Plot:
    def ours(name: str, of: Study) -> Curve:
        return _curve(name, ((each, of.ratio("bl", each, workload)) for each in of.designs[1:]))

    def theirs(figure: str) -> float:
        """The paper gives some only as gains over EX-L."""
        return published.get(f"{figure}.{workload}") or (
            published[f"ex-l.{workload}"] / published[f"{figure}-gain.{workload}"]
        )

    return Plot(
        id=f"slowdowns-{letter}",
        where=f"Figure 10{letter}",
        title=f"{workload} on a full chip",
        x="Design",
        y="Slowdown from no enclave",
        curves=[
            ours("full syscalls", study),
            ours("thin syscalls, fitted", thin),
            _curve("the paper", ((name, theirs(each)) for name, each in _PUBLISHED.items()), True),
        ],
    )


def _transitions(study: Study) -> Plot:
    def curve(workload: str) -> Curve:
        plain, series = study.full("bl", workload).throughput, study.series("transitions", workload)
        points = ((e.point["enclave.transition_cycles"], plain / e.throughput) for e in series)
        return _curve(workload, points)

    return Plot(
        id="transitions",
        where="Figure 11",
        title="EX-B over the cost of a transition",
        x="Cycles to leave or enter",
        y="Slowdown from no enclave",
        curves=list(map(curve, WORKLOADS)),
    )


def _breakdown(study: Study, letter: str, workload: str) -> Plot:
    plain = study.full("bl", workload)
    times = {name: study.full(name, workload).breakdown for name in study.designs}
    return Plot(
        id=f"breakdown-{letter}",
        where=f"Figure 12{letter}",
        title=f"A worker's time on {workload}",
        x="Design",
        y="Time over the whole of bl's",
        stacked=True,
        curves=[
            _curve(
                part.removeprefix("responder_").replace("_", " "),
                ((name, each[part] / plain.worker_seconds) for name, each in times.items()),
            )
            for part in plain.breakdown
        ],
    )
