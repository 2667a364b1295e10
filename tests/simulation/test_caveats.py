"""What the screen of `simulate` says about its own figures."""

import sys

import pytest

from enclavelab.report.terminal import screen as lines_of
from enclavelab.report.views.paper import paper_blocks
from enclavelab.research.chip import simulate
from enclavelab.research.chip.caveats import untimed_queues
from enclavelab.research.chip.settings import CHIP
from enclavelab.research.suite.papers import published
from enclavelab.results.analysis import PaperComparison
from screens import screen_of
from support import enclavelab


def small(design, **options):
    return simulate(
        "database", designs=[design], cores=8, overrides=["database.requests=16"], **options
    )


def screen(simulation):
    return " ".join(word for line in screen_of(simulation) for word in line.plain.split())


@pytest.mark.parametrize(("key", "name"), [("mesh", "the mesh"), ("dram", "DRAM")])
def test_requests_that_did_not_queue_are_noted(key, name):
    simulation = small("ex-l")
    assert simulation.notes == []
    simulation.results[0].memory[key]["untimed"] = 3
    [note] = untimed_queues(simulation.results)
    assert note.startswith(f"Queueing for {name} is understated in 1 case (ex-l)")


def test_a_recordings_syscall_code_is_said_to_be_assumed(tmp_path):
    profile = tmp_path / "python.profile"
    enclavelab("record", "-o", profile, "--", sys.executable, "-S", "-c", "pass", check=True)
    options = {"designs": ["bl"], "cores": 4, "overrides": ["profile.sample_ns=1ms"]}
    advice = "assumed to be 4 KiB. Try --sweep profile.syscall_code_bytes="
    assert advice in screen(simulate(profile=profile, **options))
    swept = simulate(profile=profile, sweep={"profile.syscall_code_bytes": ["1K"]}, **options)
    assert "is an assumption" in screen(swept)


@pytest.mark.parametrize(("design", "noted"), [("sse-software-3-1", True), ("sse-software", False)])
def test_a_cluster_that_no_design_reads_is_noted(design, noted):
    shown = screen(small(design, sweep={"software.cluster": [1, 7]}))
    assert ("software.cluster has no effect" in shown) == noted


def test_the_headline_says_when_fewer_workers_ran():
    assert "sse-software-3-1 (with room for 6) has" in screen(small("sse-software-3-1"))


def test_a_swept_setting_is_not_shown_as_fixed():
    shown = screen(small("bl", sweep={"cores": [4], "core.clock_hz": ["2GHz"]}))
    assert "with database.requests = 16, cores swept, core.clock_hz swept." in shown
    assert "core.clock_hz = 2000 MHz" in shown


def test_an_error_that_rounds_to_zero_has_no_sign_and_a_missing_one_is_blank():
    paper = published(CHIP.with_name("paper.toml"))
    figures = [
        each.model_copy(update={"ours": 2.0, "basis": "simulated"}) for each in paper.figures[:4]
    ]
    shown = PaperComparison(name="sse", source="", machine="", figures=figures, notes=[])
    errors = dict(zip((each.id for each in figures), (-0.004, 0.004, -0.04), strict=False))
    rows = [line.plain.split() for line in lines_of(list(paper_blocks(shown, errors)))][-4:]
    assert [row[-2] for row in rows] == ["0%", "0%", "-4%", "2.00x"]
