"""What a page shows of `run` and `bench`."""

import pytest

from enclavelab.core.units import MIB, format_times
from enclavelab.report.views import full_view_of
from enclavelab.results.analysis import Analysis, PagingCourse, PaperComparison, PaperFigure
from enclavelab.results.measurement import Failure, Ratio
from views import block, changed, check_sound, data, names, note_texts, records, released, spec_text

RUN, BENCH = released("measurement"), released("bench")
NATIVE = next(entry for entry in RUN.results if entry.basis == "native")
EMULATED = next(entry for entry in RUN.results if entry.comparison)


def case(name, slowdown, **fields):
    ratio = Ratio(estimate=slowdown, low=slowdown * 0.9, high=slowdown * 1.1)
    comparison = changed(EMULATED.comparison, slowdown=ratio)
    return changed(EMULATED, **{"name": name, "comparison": comparison, "point": {}} | fields)


def shown(*entries, **fields):
    view = full_view_of(changed(RUN, results=list(entries), **fields))
    check_sound(view)
    return view


def test_a_run_leads_with_its_slowdown_and_says_that_it_is_emulated():
    view, ratio = shown(NATIVE, EMULATED), EMULATED.comparison.slowdown
    assert format_times(ratio.estimate) in view.conclusion
    assert "not measured on SGX" in view.conclusion
    assert (view.figures[0].value, view.figures[0].basis) == (
        format_times(ratio.estimate),
        "emulated",
    )
    (bar,) = (row for row in data(view, "slowdown") if "value" in row)
    assert (bar["value"], bar["low"], bar["high"]) == (ratio.estimate, ratio.low, ratio.high)
    assert [(row["Basis"], row["Time (s)"]) for row in records(view, "results")] == [
        (entry.basis, entry.summary["seconds"].median) for entry in (NATIVE, EMULATED)
    ]


def test_latencies_are_in_the_unit_that_the_axis_names():
    view = shown(NATIVE, EMULATED)
    assert "Latency (ms)" in spec_text(view, "latency")
    assert [
        row["value"] for row in data(view, "latency") if row["label"] == "p99"
    ] == pytest.approx([1000 * entry.summary["latency.p99"].median for entry in (NATIVE, EMULATED)])
    assert block(view, "latency").basis == "native, emulated"


def test_a_ratio_over_an_emulated_baseline_does_not_read_as_hardware():
    real = case("gramine-sgx", 2, basis="hardware", on="gramine-sgx")
    view = shown(changed(NATIVE, basis="emulated"), real)
    assert view.figures[0].basis == block(view, "slowdown").basis == "hardware, emulated"


def test_the_heat_map_holds_every_count_above_zero():
    tiles = data(full_view_of(BENCH), "counters")
    counts = [
        (entry.name, summary.median)
        for entry in BENCH.results
        for name, summary in entry.summary.items()
        if name.startswith(("counts.", "counters.")) and summary.median
    ]
    assert counts
    assert [(tile["label"], tile["value"]) for tile in tiles] == counts


def test_the_cliff_sets_slowdown_against_memory_and_marks_the_epc():
    settings = changed(EMULATED.settings, values=EMULATED.settings.values | {"epc_bytes": 92 * MIB})
    sizes = {"high": (150, 9.0), "low": (60, 1.1), "medium": (92, 1.5)}
    view = shown(
        *(
            case(size, times, workload="w", size=size, footprint_bytes=mib * MIB, settings=settings)
            for size, (mib, times) in sizes.items()
        )
    )
    rows = data(view, "epc-cliff")
    assert [(row["x"], row["y"]) for row in rows if "x" in row] == sorted(sizes.values())
    assert [(row["label"], row["at"]) for row in rows if "at" in row] == [("EPC: 92 MiB", 92)]


@pytest.mark.parametrize(
    ("values", "places", "title"),
    [
        (["16", "2", "4"], [2, 4, 16], '"n"'),
        (["1G", "512M"], [512, 1024], '"n (MiB)"'),
        (["50%", "0%"], [0, 50], '"n (%)"'),
    ],
)
def test_a_sweep_is_in_the_order_of_its_numbers(values, places, title):
    view = shown(NATIVE, *(case(value, 2, point={"n": value}) for value in values))
    assert [row["x"] for row in data(view, "sweep-1")] == places
    assert {row["y"] for row in data(view, "sweep-1")} == {EMULATED.summary["throughput"].median}
    assert title in spec_text(view, "sweep-1")


@pytest.mark.parametrize("values", [["exit", "exitless"], ["nan", "inf"], ["1", "9" * 400]])
def test_a_sweep_of_words_has_bars_and_no_curve(values):
    view = shown(NATIVE, *(case(value, 2, point={"n": value}) for value in values))
    assert "sweep-1" not in names(view)
    assert "throughput" in names(view)


def test_two_thousand_cases_show_the_slowest_and_list_them_all():
    view = shown(
        *(
            case(f"w{w} {n}", 1 + w + n / 100, workload=f"w{w}", point={"n": str(n)})
            for w in range(40)
            for n in range(50)
        )
    )
    assert data(view, "slowdown")[0]["label"] == "w39 49"
    assert "30 slowest of 2,000" in block(view, "slowdown").caption
    assert "10 first sweeps of 40" in block(view, "sweep-10").caption
    assert len(block(view, "results").rows) == 2000


def test_runs_that_all_failed_give_their_cause_and_no_figure():
    failure = Failure(order=0, warmup=False, cause="It ran out of memory.", fix="", output="")
    view = shown(changed(EMULATED, samples=[], summary={}, comparison=None, failures=[failure]))
    assert view.conclusion.startswith("No run finished")
    assert "1 run failed" in view.conclusion
    assert (view.figures, names(view)) == ([], ["results"])
    assert "It ran out of memory." in note_texts(view)


def test_zeros_and_no_entries_at_all_are_shown():
    zeros = {name: changed(s, median=0, min=0, max=0) for name, s in EMULATED.summary.items()}
    assert "counters" not in names(shown(case("zero", 0, summary=zeros)))
    assert names(shown()) == []


def test_the_quick_suite_is_not_to_be_quoted():
    assert "Do not quote" in shown(NATIVE, EMULATED, quick=True).conclusion


def test_the_suites_analysis():
    course = PagingCourse(name="w", basis="emulated", seconds=4, pages={"evictions": [0, 7]})
    overheads = BENCH.analysis.overheads
    view = shown(EMULATED, analysis=Analysis(overheads=overheads, paging=[course]))
    drawn = [row["value"] for row in data(view, "overheads") if "value" in row]
    assert drawn == [row.run_time for row in overheads]
    assert [(row["x"], row["y"]) for row in data(view, "paging-1")] == [(2, 0), (4, 7)]


def test_a_papers_hardware_is_never_the_basis_of_ours():
    theirs = PaperFigure(
        id="a", label="A", where="", unit="x", published=3, published_basis="hardware"
    )
    figures = [
        changed(theirs, ours=2.5, basis="emulated", on="emulator", note="Fitted."),
        changed(theirs, label="B", note="It needs SGX."),
    ]
    view = shown(
        EMULATED, paper=PaperComparison(name="p", source="S", machine="M", figures=figures)
    )
    assert block(view, "paper").basis == block(view, "paper-figures").basis == "emulated"
    assert [(row["label"], row["series"], row["value"]) for row in data(view, "paper")] == [
        ("A [1]", "published (hardware)", 3),
        ("A [1]", "ours on emulator (emulated)", 2.5),
    ]
    assert "[1] Fitted." in note_texts(view)
    assert "B. It needs SGX." in note_texts(view)
