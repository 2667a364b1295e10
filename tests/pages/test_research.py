"""docs/research.md, and the table of claims that it sums up."""

import csv
import re

from enclavelab.results import read_result
from manual import DOCS
from validation import papers

CLAIMS = papers.PATH.read_text()


def test_the_suite_and_the_simulator_run_as_shown(run_page, tmp_path):
    swaps = {
        "--csv btree.csv": "--csv btree.csv --quick",
        "--form ported": "--form ported --quick --json ports.json",
        "--workers 4,64": "--workers 4,64 --set server.requests=64 --json chip.json",
    }
    printed = run_page("research", swaps)

    assert "lmbench/syscall" in printed
    with (tmp_path / "btree.csv").open() as file:
        rows = {(row["size"], row["basis"]) for row in csv.DictReader(file)}
    assert rows == {(size, basis) for size in ("low", "high") for basis in ("native", "emulated")}
    ports = read_result(tmp_path / "ports.json").results
    ecalls = {e.form: e.samples[0].counts.get("ecalls", 0) for e in ports if e.basis == "emulated"}
    assert ecalls["whole"] == 0 < ecalls["ported"]
    chip = read_result(tmp_path / "chip.json")
    assert (chip.basis, len(chip.results)) == ("simulated", 8)


def test_the_page_counts_the_claims_that_the_reference_lists():
    page = (DOCS / "research.md").read_text()
    counted = dict(re.findall(r"^\| `([a-z-]+)` \| (\d+) \|", page, re.MULTILINE))
    verdicts = re.findall(
        r"\| `(holds|fails|fitted|needs-hardware)`[^|\n]*\|$",
        CLAIMS.split("\n## ", 1)[1],
        re.MULTILINE,
    )
    assert counted == {verdict: str(verdicts.count(verdict)) for verdict in set(verdicts)}


def test_all_but_the_claims_in_the_reference_is_as_its_generator_writes_it():
    sources = dict(re.findall(r"^## (.+)\n\n(.+)\.$", CLAIMS, re.MULTILINE))
    bare = papers.render({name: papers.Scored(sources[name], []) for name in papers.EXPERIMENTS})

    def without_claims(page):
        return [
            line
            for line in page.splitlines()
            if not re.search(r"\| (`(holds|fails|fitted|needs-hardware)`.*|\d+) \|$", line)
        ]

    assert without_claims(CLAIMS) == without_claims(bare)
