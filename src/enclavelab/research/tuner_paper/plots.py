"""The paper's Figures 4 to 7, and its gains, from our searches."""

from collections.abc import Iterator, Sequence

from enclavelab.research.tuner_paper.conclusions import gain_of
from enclavelab.research.tuner_paper.published import PARAMETERS, paper_gain
from enclavelab.research.tuner_paper.searching import Replayed
from enclavelab.results.claims import Curve, Plot
from enclavelab.results.contest import Tuned

_LOAD_FIGURES = {"memcached": "4a", "Apache": "4b", "redis": "4c"}
_STATE_FIGURES = {"memcached": "5", "Apache": "6"}
_MOST_POINTS = 100


def load_plot(server: Replayed, tuned: Tuned) -> Plot:
    configs = {"expert": tuned.start} | {each.strategy: each.winner for each in tuned.searches}
    levels, curves = server.program.levels, []
    for name, config in configs.items():
        rates = {level: server.throughput(config, level, shortened=2) for level in levels}
        points = [(rate / 1e3, 1e3 * level / rate) for level, rate in rates.items() if rate]
        curves.append(Curve(name=name, basis=tuned.basis, points=[*points]))
    return Plot(
        id=f"load-{tuned.program.lower()}",
        where=f"Figure {_LOAD_FIGURES[tuned.program]}",
        title=f"{tuned.program}'s latency against its throughput",
        x="Throughput (thousands a second)",
        y="Mean latency (ms)",
        curves=curves,
        note=f"With {levels[0]} to {levels[-1]} connections. The latency is the connections over "
        "the throughput, so it includes the client's own time.",
    )


def search_plots(programs: Sequence[Tuned]) -> Iterator[Plot]:
    for tuned in programs:
        if tuned.program in _STATE_FIGURES:
            yield _states(tuned)
    yield Plot(
        id="weights",
        where="Figure 7",
        title="Which parameters matter",
        x="Parameter",
        y="Share of the weight by NCA (%)",
        curves=[
            Curve(
                name=tuned.program,
                basis=tuned.basis,
                points=[(name, 100 * tuned.weights.get(name, 0)) for name in PARAMETERS],
            )
            for tuned in programs
        ],
        note="The paper's text gives no numbers. Its heaviest: "
        + "; ".join(f"for {each.program}, {each.paper_heaviest}" for each in programs)
        + ".",
    )
    cases = [(f"{t.program}, {o}", t, o) for o in ("expert", "random") for t in programs]
    theirs = [(label, paper_gain(origin, tuned.program)) for label, tuned, origin in cases]
    ours = [(label, gain_of(tuned, origin)) for label, tuned, origin in cases if tuned.random_gain]
    yield Plot(
        id="gains",
        where="Section 7.3",
        title="What the best winner gains over each start",
        x="Program and start",
        y="Gain in throughput (%)",
        curves=[
            Curve(name="The paper", basis="hardware", points=[*theirs], published=True),
            Curve(name="Ours", basis="predicted", points=[*ours]),
        ],
    )


def _states(tuned: Tuned) -> Plot:
    curves = []
    for search in tuned.searches:
        points = list(enumerate(search.held, 1))[:: len(search.held) // _MOST_POINTS + 1]
        curves.append(Curve(name=search.strategy, basis=tuned.basis, points=[*points]))
    return Plot(
        id=f"states-{tuned.program.lower()}",
        where=f"Figure {_STATE_FIGURES[tuned.program]}",
        title=f"The state that each annealer holds for {tuned.program}",
        x="Time on three nodes (trials)",
        y="Throughput over the expert's (times)",
        curves=curves,
        note="Where an annealer holds several states, this is the best of them.",
    )
