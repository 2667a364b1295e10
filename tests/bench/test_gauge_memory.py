"""SGXGauge's memory workloads: their answers, their footprints and their paging."""

import json
import subprocess
from pathlib import Path

import pytest

from emulation import emulate, quick
from enclavelab.core.units import MIB
from enclavelab.research.suite.kernels import kernel_command
from enclavelab.research.suite.selection import all_workloads
from enclavelab.research.suite.workload import SIZES, Case, CaseRequest, Form
from enclavelab.research.suite.workloads.gauge_memory import data_bytes
from support import need

NAMES = [f"gauge/{name}" for name in ("btree", "hashjoin", "bfs", "pagerank", "xsbench")]
FORMS = [(name, form) for name in NAMES for form in all_workloads()[name].forms]


def case_of(name: str, size: str, epc_bytes: int, form: Form = "whole", seed: int = 0) -> Case:
    (case,) = all_workloads()[name].cases(
        CaseRequest(size, epc_bytes, Path(), form, True, seed=seed)
    )
    return case


def run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def peak_resident_bytes(command: list[str]) -> tuple[int, dict[str, float]]:
    """By GNU time: a child of Python itself would inherit Python's peak."""
    done = run(need("time", "time"), "-f", "%M", *command)
    assert done.returncode == 0, done.stderr
    return int(done.stderr.split()[-1]) * 1024, json.loads(done.stdout)


@pytest.mark.parametrize(("name", "form"), FORMS)
def test_any_seed_and_size_verifies(name: str, form: Form) -> None:
    for seed, epc_bytes in enumerate([1, 20_000, 77_777, 300_000, MIB]):
        done = run(*case_of(name, "high", epc_bytes, form, seed).job.target.command)
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["operations"] > 0


@pytest.mark.parametrize(("name", "form"), FORMS)
def test_a_wrong_answer_fails_the_run(name: str, form: Form) -> None:
    done = run(*case_of(name, "low", MIB, form).job.target.command, "damage=true")
    assert (done.returncode, done.stdout) == (1, "")
    assert "wrong answer" in done.stderr


@pytest.mark.parametrize(
    ("name", "arguments", "complaint"),
    [
        ("gauge/btree", {"elements": 0}, "elements must be from 1"),
        ("gauge/hashjoin", {"rows": 2**32}, "rows must be from 1"),
        ("gauge/bfs", {"nodes": 3}, "nodes must be from 16"),
        ("gauge/pagerank", {"nodes": 40, "edges_per_node": 40}, "less than nodes"),
        ("gauge/xsbench", {"form": "ported"}, "no argument 'form'"),
    ],
)
def test_impossible_input_is_refused(name: str, arguments: dict, complaint: str) -> None:
    done = run(*kernel_command(name, arguments))
    assert done.returncode == 1
    assert complaint in done.stderr


@pytest.mark.parametrize("size", ["low", "high"])
@pytest.mark.parametrize("name", NAMES)
def test_the_measured_footprint_is_what_the_size_asks_for(name: str, size: str) -> None:
    asked = CaseRequest(size, 16 * MIB, Path()).footprint_bytes
    case = case_of(name, size, 16 * MIB)
    peak, figures = peak_resident_bytes(list(case.job.target.command))
    assert peak == pytest.approx(asked, rel=0.1)
    assert figures["footprint_bytes"] == pytest.approx(data_bytes(asked), rel=0.02)
    assert case.footprint_bytes == pytest.approx(asked, rel=0.01)


@pytest.mark.parametrize("name", NAMES)
def test_evictions_jump_as_the_footprint_crosses_the_epc(name: str) -> None:
    epc_bytes = 16 * MIB
    settings = quick("paging", epc_bytes=epc_bytes)
    counts = {}
    for size in ("low", "high"):
        done = emulate(settings, *case_of(name, size, epc_bytes).job.target.command)
        assert done.status == 0, done.output
        counts[size] = done.totals.counts
    pages_over = epc_bytes / 3 / 4096
    assert counts["low"]["epc_load_backs"] - counts["low"]["epc_first_uses"] < pages_over / 10
    assert counts["low"]["epc_evictions"] >= counts["low"]["epc_first_uses"]
    # Building the enclave evicted nearly all of it, so nearly every page of data faults once.
    data_pages = data_bytes(CaseRequest("low", epc_bytes, Path()).footprint_bytes) / 4096
    assert counts["low"]["epc_first_uses"] == pytest.approx(data_pages, rel=0.3)
    assert counts["high"]["epc_evictions"] > counts["low"]["epc_evictions"] + pages_over
    assert counts["high"]["epc_load_backs"] > counts["high"]["epc_first_uses"]


@pytest.mark.parametrize("form", ["whole", "ported"])
def test_a_join_that_keeps_its_second_table_probes_with_it_in_each_pass(form: Form) -> None:
    arguments = {"rows": 1000, "probes": 5000, "passes": 3, "form": form}
    command = kernel_command("gauge/hashjoin", arguments)
    figures = json.loads(run(*command).stdout)
    assert (figures["operations"], figures["footprint_bytes"]) == (16_000, 28_000 + 5000 * 128)
    assert "wrong answer" in run(*command, "damage=true").stderr


@pytest.mark.parametrize("form", ["whole", "ported"])
def test_a_btree_with_one_key_is_its_table_and_one_leaf(form: Form) -> None:
    arguments = {"elements": 500, "lookups": 5000, "one_key": True, "form": form}
    command = kernel_command("gauge/btree", arguments)
    figures = json.loads(run(*command).stdout)
    assert (figures["operations"], figures["footprint_bytes"]) == (5500, 500 * 64 + 608)
    assert "wrong answer" in run(*command, "damage=true").stderr


def test_the_papers_sizes_are_those_of_its_table_2() -> None:
    def given(name: str, argument: str) -> list[int]:
        commands = (case_of(name, f"paper-{size}", MIB).job.target.command for size in SIZES)
        return [int(dict(word.split("=") for word in each[3:])[argument]) for each in commands]

    assert given("gauge/btree", "elements") == [1_000_000, 1_500_000, 2_000_000]
    assert [rows * 128 // MIB for rows in given("gauge/hashjoin", "probes")] == [61, 91, 122]
    assert given("gauge/bfs", "nodes") == [70_000, 100_000, 150_000]
    assert given("gauge/pagerank", "nodes") == [4500, 4750, 5000]
    assert given("gauge/pagerank", "edges_per_node") == [2244, 2358, 2500]
    assert given("gauge/xsbench", "points") == [53_000, 88_000, 768_000]
    assert given("gauge/xsbench", "lookups") == [100] * 3
