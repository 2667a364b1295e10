import csv
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from enclavelab.core.errors import BadInput
from enclavelab.core.machine import this_machine
from enclavelab.measure.entries import figures
from enclavelab.measure.timeline import MOST_READINGS, Readings
from enclavelab.platforms import SettingOptions, resolve_settings
from enclavelab.report.csv import write_records
from enclavelab.report.terminal import screen as lines_of
from enclavelab.report.views.analysis import RECORD_COLUMNS, analysis_blocks, analysis_records
from enclavelab.research.suite.analysis import analyze
from enclavelab.research.suite.analysis.overheads import overheads
from enclavelab.research.suite.analysis.paging import in_steps
from enclavelab.research.suite.analysis.regression import regress
from enclavelab.research.suite.papers import compare_with_paper, find_paper, paper_names
from enclavelab.research.suite.running import bench, planned
from enclavelab.results import read_result, write_result
from enclavelab.results.measurement import (
    Comparison,
    Entry,
    Measurement,
    Ratio,
    Sample,
    Skipped,
    Summary,
    Timeline,
)

BASES = {"native": "native", "emulator": "emulated", "sgx-sdk": "hardware"}
seeded = settings(derandomize=True, deadline=None, max_examples=30)


def entry(workload, on, seconds=1, form="whole", size=None, point=None, slowdown=None, **fields):
    sample = Sample(order=0, seconds=seconds, cpu_seconds=seconds, **fields)
    ratio = slowdown and Ratio(estimate=slowdown, low=None, high=None)
    return Entry(
        name=f"{workload} on {on}",
        on=on,
        basis=BASES[on],
        workload=workload,
        form=form,
        size=size,
        point=point or {},
        command=[],
        target_processors=[0],
        load_processors=[0],
        samples=[sample],
        comparison=ratio
        and Comparison(against="it on native", metric="seconds", slowdown=ratio, cpu=None),
        summary={
            name: Summary(median=n, trimmed_mean=n, min=n, max=n, spread=None)
            for name, n in figures(sample).items()
        },
    )


def measurement(*entries, **fields):
    given = {"machine": this_machine(), "settings": resolve_settings(), "command": []}
    return Measurement(results=entries, **given, **fields)


def ours(paper, *entries):
    return {f.id: f.ours for f in compare_with_paper(paper, measurement(*entries)).figures}


def gauge(name, ported, whole, evictions):
    def case(on, seconds, form="whole", **counts):
        misses = {"llc_misses": 10 * seconds**2}
        return entry(f"gauge/{name}", on, seconds, form, "low", counts=counts, counters=misses)

    return [
        case("native", 1),
        case("native", 99, "ported"),
        case("emulator", ported, "ported", epc_evictions=evictions),
        case("emulator", whole, epc_evictions=3 * evictions),
    ]


def test_overheads_are_geometric_means_against_vanilla():
    rows = overheads(measurement(*gauge("bfs", 2, 4, 0), *gauge("btree", 8, 9, 100)))
    assert [row.run_time for row in rows] == pytest.approx([4, 6, 1.5])
    assert [row.counters["llc_misses"] for row in rows] == pytest.approx([16, 36, 2.25])
    assert [row.evictions for row in rows] == [50, 150, 150]
    assert [row.eviction_ratio for row in rows] == [None, None, 3]
    assert {row.basis for row in rows} == {"emulated"}


def test_a_server_is_compared_by_throughput_and_bases_never_mix():
    (row,) = overheads(
        measurement(
            entry("a/server", "native", size="low", throughput=300),
            entry("a/server", "emulator", size="low", throughput=100),
            entry("a/other", "emulator", size="low"),
            entry("a/other", "sgx-sdk", form="ported", size="low"),
        )
    )
    assert (row.contrast, row.workloads) == ("LibOS over vanilla", {"a/server": 3})


@seeded
@given(st.floats(0.1, 10), st.floats(-10, -0.1), st.floats(1, 1e9))
def test_regression_recovers_known_weights_in_any_unit(up, down, unit):
    a, b = [1, 1, -1, -1] * 2, [1, -1] * 4
    seconds = [50 + up * x + down * y for x, y in zip(a, b, strict=True)]
    fit = regress(seconds, {"a": [unit * x for x in a], "b": b, "constant": [7] * 8})
    spread = (up**2 + down**2) ** 0.5
    found = {factor.counters[0]: factor.coefficient for factor in fit.factors}
    assert found == pytest.approx({"a": up / spread, "b": down / spread})
    assert fit.r_squared == pytest.approx(1)
    assert not fit.notes


def test_regression_says_what_it_cannot_tell():
    draw = random.Random(0)
    a, b = ([draw.random() for _ in range(12)] for _ in range(2))
    fit = regress(a, {"a": a, "twice": [2 * x for x in a], "b": b})
    assert fit.factors[0].counters == ["a", "twice"]
    assert "collinear" in fit.notes[0]
    both = [x + y for x, y in zip(a, b, strict=True)]
    assert "uncertain" in regress(a, {"a": a, "b": b, "sum": both}).notes[0]
    assert regress(a[:3], {"a": a[:3]}) == (
        [],
        None,
        ["Too few samples: it takes at least 4 runs over all sizes."],
    )
    assert regress(a, {"a": [1] * 12}).notes == ["No counter varied."]


@seeded
@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=100))
def test_steps_lose_no_page(fresh):
    totals = [sum(fresh[: n + 1]) for n in range(len(fresh))]
    seconds = [0.03 * (n + 1) for n in range(len(fresh))]
    steps = in_steps(Timeline(seconds=seconds, totals={"epc_evictions": totals}))["evictions"]
    assert sum(steps) == sum(fresh)
    assert min(steps) >= 0


def test_a_long_run_is_read_rarely_and_evenly():
    readings, taken = Readings(), 0
    for tick in range(72_000):
        if readings.due(tick / 20):
            readings.add(tick / 20, {"n": tick})
            taken += 1
    seconds = readings.timeline().seconds
    assert MOST_READINGS / 2 <= len(seconds) <= MOST_READINGS
    assert taken < 500
    assert 1500 < seconds[len(seconds) // 2] < 2100


@pytest.mark.parametrize("name", paper_names())
def test_every_figure_has_a_rule_and_says_why_it_is_missing(name):
    beside = compare_with_paper(name, measurement(), ["native", "emulator"])
    assert {figure.id for figure in beside.figures} == set(find_paper(name).figures)
    assert all(figure.ours is None and figure.note for figure in beside.figures)
    with planned(paper=name, quick=True) as plan:
        assert plan.settings.platform == find_paper(name).platform


def test_table_4_names_the_workloads_that_it_lacks():
    skipped = Skipped(workload="gauge/lighttpd-latency", reason="ab is not installed")
    result = measurement(*gauge("bfs", 2, 4, 5), skipped=[skipped])
    found = {figure.id: figure for figure in compare_with_paper("sgxgauge", result).figures}
    time = found["ported.time.low"]
    assert (time.published, time.ours, time.basis) == (2, 2, "emulated")
    assert "btree" in time.note
    assert "ab is not installed" in found["switchless"].note


def test_figures_of_sweeps():
    def server(name, calling, rates):
        points = ({"threads": str(n), "calling": calling} for n in range(1, 9))
        pairs = zip(points, rates, strict=False)
        return [entry(name, "emulator", point=point, throughput=rate) for point, rate in pairs]

    found = ours(
        "enclave-parallelism",
        *server("parallel/memcached", "exit", [1, 2, 3, 4]),
        *server("parallel/memcached", "exitless", [3, 5, 3, 2]),
    )
    assert [found[id] for id in ("memcached.exit", "memcached.exitless", "fallen")] == [4, 2, 3]
    assert ours("sse", *server("sse/lighttpd", "exitless", [1, 2, 1.9, 1]))["overloaded"] == 4
    calls = [
        entry("port/ecalls", "emulator", 1 + n * 5e-6, "ported", extra={"kernel_calls": n})
        for n in (10, 10**6)
    ]
    reads = [
        entry("port/read", "emulator", slowdown=ratio).model_copy(
            update={"footprint_bytes": n << 20}
        )
        for n, ratio in {1: 1.05, 4: 1.1, 8: 1.5, 16: 2}.items()
    ]
    found = ours("port-or-shim", *calls, *reads)
    assert (found["ecall"], found["parting"]) == (pytest.approx(5), 4)


def test_a_paper_yields_to_the_user_and_refuses_what_is_not_its_own():
    with planned(["gauge/bfs"], SettingOptions("skylake"), paper="sgxgauge", quick=True) as plan:
        assert plan.settings.platform == "skylake"
        assert [len(stage.steps) for stage in plan.stages] == [2 * 2]
    with pytest.raises(BadInput, match="sgxgauge"):
        bench(paper="sgxguage")
    with pytest.raises(BadInput, match="not one of the experiments"):
        bench(["gauge/bfs"], paper="sse")


def test_a_real_run_is_analysed_shown_and_exported(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    result = bench(["gauge/bfs"], paper="sgxgauge", quick=True, sizes=["high"])
    result.raise_if_failed()
    verdicts = {claim.id: claim.verdict for claim in result.claims}
    assert verdicts["bfs-flat"] == "holds"
    assert "ported-jump" not in verdicts
    assert "ported-jump" in " ".join(result.paper.untested)
    whole = next(e for e in result.results if (e.on, e.form) == ("emulator", "whole"))
    (course,) = [each for each in result.analysis.paging if each.name == whole.name]
    assert sum(course.pages["evictions"]) == whole.samples[0].counts["epc_evictions"] > 0
    assert sum(course.pages["allocations"]) >= 0.9 * whole.footprint_bytes / 4096
    write_result(result, tmp_path / "result.json")
    assert analyze(read_result(tmp_path / "result.json")) == result.analysis
    screen = [line.plain for line in lines_of(list(analysis_blocks(result, details=True)))]
    assert max(map(len, screen)) <= 80
    assert any(
        "run time, high" in line and "3.70x" in line and "emulated" in line for line in screen
    )
    write_records(analysis_records(result), tmp_path / "analysis.csv", RECORD_COLUMNS)
    rows = list(csv.DictReader((tmp_path / "analysis.csv").read_text().splitlines()))
    assert {row["table"] for row in rows} == {"overhead", "regression", "paging", "paper"}
    assert all(row["basis"] == "emulated" for row in rows if row["value"])
