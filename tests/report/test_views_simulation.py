"""What a page shows of `simulate`."""

import pytest

from enclavelab.report import vega
from enclavelab.report.charts import Chart
from enclavelab.report.views import full_view_of
from enclavelab.research.chip import DESIGNS
from enclavelab.results.simulation import Sweep
from views import block, changed, check_sound, data, names, released, spec_text

SIMULATION = released("simulation")
FIRST = SIMULATION.results[0]


def shown(results, **fields):
    view = full_view_of(changed(SIMULATION, results=results, **fields))
    check_sound(view)
    assert {each.basis for each in view.figures} == {"simulated"}
    assert {block(view, name).basis for name in names(view)} == {"simulated"}
    return view


def test_the_curves_are_each_designs_throughput():
    rows = data(shown(SIMULATION.results), "throughput-1")
    assert {(row["series"], row["x"], row["y"]) for row in rows} == {
        (each.design, each.workers_asked, each.throughput) for each in SIMULATION.results
    }


def test_a_stack_is_the_whole_of_a_workers_time_and_of_the_misses():
    view = shown([FIRST])
    assert "worker (ms)" in spec_text(view, "time-1")
    time, misses = (sum(row["value"] for row in data(view, n)) for n in ("time-1", "misses-1"))
    assert time == pytest.approx(1000 * FIRST.worker_seconds)
    assert misses == pytest.approx(1000 * (FIRST.misses.l1i + FIRST.misses.l1d) / FIRST.accesses)


def test_the_best_is_an_enclave():
    results = [
        changed(FIRST, design="bl", throughput=9),
        changed(FIRST, design="ex-b", throughput=4),
    ]
    assert shown(results).figures[0].value == "4"


def test_settings_that_move_together_make_one_line():
    both = ("engine.l1i_bytes", "engine.l1d_bytes")
    results = [changed(FIRST, point=dict.fromkeys(both, 1024 * n), throughput=n) for n in (4, 1)]
    view = shown([FIRST], sweeps=[Sweep(title="Caches", results=results)])
    rows = data(view, "sweep-1")
    assert [(row["x"], row["y"]) for row in rows] == [(1, 1), (4, 4)]
    assert len({row["series"] for row in rows}) == 1
    assert "engine.l1i_bytes (KiB)" in spec_text(view, "sweep-1")


def test_two_thousand_cases_stay_legible():
    view = shown(
        [
            changed(FIRST, point={"enclave.transition_cycles": cycles}, workers=n, workers_asked=n)
            for cycles in range(500)
            for n in (4, 8, 16, 32)
        ]
    )
    assert "9 evenly spaced cases of 500" in block(view, "throughput-1").caption
    assert data(view, "setting-1")[-1]["x"] == 499
    assert len(block(view, "results").rows) == 2000


def test_a_case_that_did_nothing():
    idle = dict.fromkeys(FIRST.breakdown, 0)
    view = shown([changed(FIRST, throughput=0, accesses=0, worker_seconds=0, breakdown=idle)])
    assert not {"throughput-1", "time-1"} & {c.name for c in view.blocks if isinstance(c, Chart)}
    assert len(block(view, "results").rows) == 1


def test_the_legend_names_every_curve():
    picture = vega.svg(vega.specification(block(shown(SIMULATION.results), "throughput-1")))
    assert all(f">{each.design}</text>" in picture for each in SIMULATION.results)


def test_a_changed_bandwidth_reads_as_a_rate():
    simulation = changed(SIMULATION, changed={"dram.bytes_per_second": 10 << 30})
    assert "10 GiB/s" in full_view_of(simulation).subject


def test_every_design_is_explained():
    view = shown([changed(FIRST, design=name) for name in (*DESIGNS, "sse-software")])
    notes = view.blocks[0].items
    assert [note.label for note in notes if note.text] == [*DESIGNS, "sse-software"]
