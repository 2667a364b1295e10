"""Run the quick form of every --paper, and write docs/reference/papers.md from its claims.

Without --fresh, an experiment that has a result under build/ is not run again.
"""

import argparse
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from enclavelab.core.files import write_text
from enclavelab.report.views.claims import amount
from enclavelab.results import Measurement, read_result
from enclavelab.results.claims import Claim, ClaimVerdict
from enclavelab.results.contest import Contest
from enclavelab.results.simulation import Simulation
from validation.reproduction import BUILD, ROOT
from validation.table import markdown_table

PATH = ROOT / "docs" / "reference" / "papers.md"
_OPENING = """\
# The five papers: every claim

<!-- Written by `python -m validation.papers --fresh`. Do not edit it. -->

The papers' figures are from SGX hardware, or from their own simulator. **Ours are not**, and each
has its basis beside it. [Research](../research.md#the-five-papers) explains the verdicts. Python
paths are under `src/enclavelab/`."""
_VERDICTS: tuple[ClaimVerdict, ...] = get_args(ClaimVerdict)


class Idea(NamedTuple):
    """A part of a paper, and where it is implemented."""

    what: str
    command: str
    paths: str
    """With a space between them."""


class Experiment(NamedTuple):
    command: str
    ideas: Sequence[Idea]


class Scored(NamedTuple):
    source: str
    """The paper's authors and title."""
    claims: Sequence[Claim]


EXPERIMENTS = {
    "SGXGauge": Experiment(
        "bench --paper sgxgauge --quick",
        [
            Idea(
                "The ten workloads",
                "bench gauge",
                "crates/workloads/src/gauge/ research/suite/workloads/",
            ),
            Idea(
                "Whole and ported forms",
                "bench --form",
                "crates/workloads/src/kernel.rs ports/sgx-sdk/",
            ),
            Idea("Overheads, regression and paging", "bench", "research/suite/analysis/"),
            Idea("Its evaluation", "bench --paper", "research/suite/papers/sgxgauge.py"),
        ],
    ),
    "Port or Shim": Experiment(
        "bench --paper port-or-shim --quick",
        [
            Idea("The LMbench tests", "bench lmbench", "crates/workloads/src/lmbench/"),
            Idea("Algorithms 1 to 4", "bench port", "crates/workloads/src/port/"),
            Idea("The tie", "bench port/crossover", "research/suite/analysis/crossover.py"),
            Idea("When to port", "advise --sensitive-bytes", "predict/advice/porting/"),
            Idea("Its evaluation", "bench --paper", "research/suite/papers/port_or_shim.py"),
        ],
    ),
    "Seeds of SEED": Experiment(
        "bench --paper enclave-parallelism --quick",
        [
            Idea("The copy and servers", "bench parallel", "research/suite/workloads/parallel.py"),
            Idea("Calling mode by threads", "advise", "predict/advice/ crates/replay/src/calling/"),
            Idea("Its evaluation", "bench --paper", "research/suite/papers/enclave_parallelism.py"),
        ],
    ),
    "SGXTuner": Experiment(
        "tune --paper --quick",
        [
            Idea("The four annealers", "tune --strategy", "tuning/strategies/"),
            Idea(
                "Table 1's six parameters", "tune --space scone", "runtimes/scone/scone.space.toml"
            ),
            Idea(
                "The threads that they steer",
                "--calling mn",
                "crates/interposer/src/observers/emulator/calling/mn.rs",
            ),
            Idea("Parameter weights", "tune", "tuning/weights.py"),
            Idea("Target and load nodes", "tune --cluster", "tuning/cluster/"),
            Idea("The tool's own files", "tune --import", "research/sgxtuner/"),
            Idea("Its evaluation", "tune --paper", "research/tuner_paper/ research/contest.py"),
        ],
    ),
    "SSE on real programs": Experiment(
        "bench --paper sse --quick",
        [
            Idea("Server and Database", "bench sse", "research/suite/workloads/sse.py"),
            Idea(
                "Responders on cores of their own",
                "--calling sse-software",
                "crates/replay/src/calling/sse_software.rs",
            ),
            Idea("Its measurements", "bench --paper", "research/suite/papers/sse.py"),
        ],
    ),
    "SSE on the simulated chip": Experiment(
        "simulate --paper",
        [
            Idea("The chip, its designs and its memory", "simulate", "crates/chip/ crates/tiles/"),
            Idea("Server and Database", "simulate --workload", "crates/chip/src/workloads/"),
            Idea("Its evaluation", "simulate --paper", "research/chip/paper.py"),
        ],
    ),
}


def render(scored: Mapping[str, Scored]) -> str:
    """The whole page, from a result for each of EXPERIMENTS."""
    every = [claim for each in scored.values() for claim in each.claims]
    tallies = [
        (name, f"`{EXPERIMENTS[name].command}`", *_counts(each.claims))
        for name, each in scored.items()
    ]
    heads = ("Paper", "Command", *(f"`{verdict}`" for verdict in _VERDICTS))
    parts = [_OPENING, markdown_table(heads, [*tallies, ("All", "", *_counts(every))])]
    for name, each in scored.items():
        ideas = map(_idea_cells, EXPERIMENTS[name].ideas)
        parts += [
            f"## {name}",
            f"{each.source}.",
            markdown_table(("Part", "Use it with", "Code"), ideas),
            markdown_table(("Claim", "Test", "Paper", "Ours", "Verdict"), map(_cells, each.claims)),
        ]
    return "\n\n".join(parts) + "\n"


def _idea_cells(idea: Idea) -> list[str]:
    return [idea.what, f"`{idea.command}`", ", ".join(f"`{path}`" for path in idea.paths.split())]


def _counts(claims: Sequence[Claim]) -> list[str]:
    counts = Counter(claim.verdict for claim in claims)
    return [str(counts[verdict]) for verdict in _VERDICTS]


def _cells(claim: Claim) -> list[str]:
    ours = "" if claim.ours is None else f"{amount(claim.ours, claim.unit)} ({claim.basis})"
    ours += f", on {claim.case}" if claim.case else ""
    note = "" if claim.verdict == "holds" else f" {claim.note}"
    cells = [f"{claim.claim} ({claim.where})", claim.test, amount(claim.paper, claim.unit), ours]
    return [each.replace("|", r"\|") for each in [*cells, f"`{claim.verdict}`{note}".strip()]]


def _scored(path: Path) -> Scored:
    result = read_result(path)
    if not (isinstance(result, Measurement | Contest | Simulation) and result.paper):
        sys.exit(f"{path} is not the result of a --paper. Use --fresh.")
    if result.paper.untested:
        sys.exit(f"{path} leaves claims untested: {' '.join(result.paper.untested)}")
    return Scored(result.paper.source, result.claims)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation.papers", description=__doc__)
    parser.add_argument("--fresh", action="store_true", help="run even those that have a result")
    fresh, folder = parser.parse_args().fresh, BUILD / "papers"
    folder.mkdir(parents=True, exist_ok=True)
    paths = {name: folder / f"{name.lower().replace(' ', '-')}.json" for name in EXPERIMENTS}
    for name, path in paths.items():
        if fresh or not path.exists():
            command = EXPERIMENTS[name].command
            words, start = [*command.split(), "--json", str(path)], time.monotonic()
            subprocess.run([sys.executable, "-m", "enclavelab", *words], cwd=folder, check=True)
            print(f"{command}: {time.monotonic() - start:.0f} s", file=sys.stderr)
    write_text(PATH, render({name: _scored(path) for name, path in paths.items()}))


if __name__ == "__main__":
    main()
