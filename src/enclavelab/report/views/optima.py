"""SGXTuner's optima and weights beside ours, as in its Table 2 and Figure 7."""

from collections.abc import Iterator, Sequence

from enclavelab.jobs.fields import as_text
from enclavelab.report.notes import Note, Notes
from enclavelab.report.tables import Cell, Column, Table, Worded
from enclavelab.report.view import Shown
from enclavelab.results.contest import Tuned
from enclavelab.results.study import Values


def percent(gain: float) -> str:
    return f"{gain - 1:+.1%}"


def optima_blocks(programs: Sequence[Tuned]) -> Iterator[Shown]:
    if programs:
        text = "Ours beside the paper's. The last column is what each gains here, over the expert."
        yield Notes("", [Note("Optima", text)], brief=True)
    for tuned in programs:
        yield _optima(tuned)
        shares = sorted(tuned.weights.items(), key=lambda pair: -pair[1])
        ours = ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= 0.005)
        text = f"Ours: {ours or 'none explains the scores'}. The paper's heaviest: "
        yield Notes("", [Note("Weights", f"{text}{tuned.paper_heaviest}.")])


def _optima(tuned: Tuned) -> Table:
    def row(label: str, config: Values, gain: float | None) -> list[Cell | Worded]:
        cell = None if gain is None else Worded(100 * (gain - 1), percent(gain))
        return [label, *(as_text(config[name]) for name in tuned.start), cell]

    rows = [row("expert", tuned.start, None)]
    for each in tuned.searches:
        rows.append(row(f"{each.strategy}, ours", each.winner, each.gain))
        if each.paper_winner:
            rows.append(row(f"{each.strategy}, paper", each.paper_winner, each.paper_winner_gain))
    columns: list[Column | str] = [Column("Optimum", tuned.program), *tuned.start]
    return Table(
        f"optima-{tuned.program.lower()}",
        f"Table 2: the optima for {tuned.program}",
        [*columns, Column("Our gain (%)", f"{tuned.basis}")],
        rows,
        f"Each gain is ours, and is {tuned.basis}, also beside an optimum of the paper's.",
        basis=tuned.basis,
    )
