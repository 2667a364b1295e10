import pytest
from hypothesis import given
from hypothesis import strategies as st

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.loads.custom import Metric
from enclavelab.jobs.loads.metrics import LoadMetrics
from enclavelab.jobs.loads.reader import LoadReader


def read(stdout, stderr="", **metrics):
    custom = {name: Metric.model_validate(source) for name, source in metrics.items()}
    return LoadReader(["./client"]).read(stdout, stderr, 2.0, custom)


def test_an_unknown_load_gives_no_figures():
    assert read("sent 5 requests") == LoadMetrics()


def test_the_last_match_counts_and_throughput_follows():
    metrics = read("done 10\ndone 12,000\n", operations=r"done (\S+)")
    assert (metrics.operations, metrics.throughput) == (12000, 6000)


def test_json_among_other_output():
    metrics = read(
        '[info] starting\n{\n "all": {"rate": 50, "p99.9": 4},\n "runs": [\n{"s": 3}]}\nbye',
        throughput="json:all.rate",
        seconds="json:runs.0.s",
        score="json:all.rate",
        **{"p99.9": {"json": "all.p99.9", "unit": "ms"}},
    )
    assert (metrics.operations, metrics.extra) == (150, {"score": 50})
    assert metrics.latency.percentiles == {"p99.9": 0.004}


@given(st.floats(1e-9, 1e18))
def test_any_printed_number_reads_back(number):
    assert read("", f"rate={number}", throughput=r"rate=(\S+)").throughput == number


@pytest.mark.parametrize(
    ("stdout", "metrics", "message"),
    [
        ("nothing", {"operations": r"n=(\d+)"}, "Nothing in the load's output matches"),
        ("n=1,5", {"throughput": r"n=(\S+)"}, "not a number"),
        ("n=nan", {"throughput": r"n=(\S+)"}, "not a number"),
        ("n=0", {"operations": r"n=(\d+)"}, "no operations"),
        ("bad=3", {"errors": r"bad=(\d+)"}, "3 errors"),
        ("text", {"operations": "json:n"}, "no JSON"),
        ('{"count": 1}', {"operations": "json:cuont"}, "Did you mean 'count'"),
    ],
)
def test_failures(stdout, metrics, message):
    with pytest.raises(JobFailed, match=message):
        read(stdout, **metrics)
