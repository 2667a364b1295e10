"""Run the quick form of every --paper, and write its claims into docs/papers.md."""

import argparse
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

from enclavelab.core.files import write_text
from enclavelab.report.views.claims import amount
from enclavelab.results import Measurement, read_result
from enclavelab.results.claims import Claim, ClaimVerdict
from enclavelab.results.contest import Contest
from enclavelab.results.simulation import Simulation
from validation.reproduction import BUILD, ROOT
from validation.table import markdown_table, with_tables

COMMANDS = {
    "SGXGauge": "bench --paper sgxgauge --quick",
    "Port or Shim": "bench --paper port-or-shim --quick",
    "Seeds of SEED": "bench --paper enclave-parallelism --quick",
    "SGXTuner": "tune --paper --quick",
    "SSE on real programs": "bench --paper sse --quick",
    "SSE on the simulated chip": "simulate --paper",
}
_VERDICTS: tuple[ClaimVerdict, ...] = get_args(ClaimVerdict)


def render(claims: Mapping[str, Sequence[Claim]]) -> str:
    """By the names in COMMANDS."""
    every = [claim for each in claims.values() for claim in each]
    tallies = [(name, f"`{COMMANDS[name]}`", *_counts(each)) for name, each in claims.items()]
    heads = ("Paper", "Command", *(f"`{verdict}`" for verdict in _VERDICTS))
    parts = [markdown_table(heads, [*tallies, ("All", "", *_counts(every))])]
    for name, each in claims.items():
        heads = ("Claim", "Test", "Paper", "Ours", "Verdict")
        parts += [f"### {name}", markdown_table(heads, map(_cells, each))]
    return "\n\n".join(parts)


def _counts(claims: Sequence[Claim]) -> list[str]:
    counts = Counter(claim.verdict for claim in claims)
    return [str(counts[verdict]) for verdict in _VERDICTS]


def _cells(claim: Claim) -> list[str]:
    ours = "" if claim.ours is None else f"{amount(claim.ours, claim.unit)} ({claim.basis})"
    ours += f", on {claim.case}" if claim.case else ""
    note = "" if claim.verdict == "holds" else f" {claim.note}"
    cells = [f"{claim.claim} ({claim.where})", claim.test, amount(claim.paper, claim.unit), ours]
    return [each.replace("|", r"\|") for each in [*cells, f"`{claim.verdict}`{note}".strip()]]


def _claims(path: Path) -> list[Claim]:
    result = read_result(path)
    if not (isinstance(result, Measurement | Contest | Simulation) and result.paper):
        sys.exit(f"{path} is not the result of a --paper. Use --fresh.")
    if result.paper.untested:
        sys.exit(f"{path} leaves claims untested: {' '.join(result.paper.untested)}")
    return result.claims


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation.papers", description=__doc__)
    parser.add_argument("--fresh", action="store_true", help="run even those that have a result")
    fresh, folder = parser.parse_args().fresh, BUILD / "papers"
    folder.mkdir(parents=True, exist_ok=True)
    paths = {name: folder / f"{name.lower().replace(' ', '-')}.json" for name in COMMANDS}
    for name, path in paths.items():
        if fresh or not path.exists():
            words, start = [*COMMANDS[name].split(), "--json", str(path)], time.monotonic()
            subprocess.run([sys.executable, "-m", "enclavelab", *words], cwd=folder, check=True)
            print(f"{COMMANDS[name]}: {time.monotonic() - start:.0f} s", file=sys.stderr)
    tables = render({name: _claims(path) for name, path in paths.items()})
    page = ROOT / "docs" / "papers.md"
    write_text(page, with_tables(page.read_text(encoding="utf-8"), tables))


if __name__ == "__main__":
    main()
