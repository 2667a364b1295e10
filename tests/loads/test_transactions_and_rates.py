"""What is particular to pgbench, sysbench, hey, oha, k6 and wrk2."""

import json

import pytest

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.loads.metrics import LoadMetrics
from enclavelab.jobs.loads.reader import LoadReader
from load_samples import COMMANDS, output

# Not real output: it follows print_summary in printer.rs of oha 1.15.
OHA = """\
Summary:
  Success rate:\t100.00%
  Total:\t2000.0000 {unit}
  Average:\t1.5000 {unit}
  Requests/sec:\t502.0000

Response time distribution:
  50.00% in 1.0000 {unit}
  99.90% in 8.0000 {unit}

Response time distribution (2xx only):
  50.00% in 3.0000 {unit}

Status code distribution:
  [{status}] 1000 responses

Error distribution:
  [4] {error}
"""
DEADLINE = "aborted due to deadline"
# Not real output: it follows main and print_hdr_latency in wrk.c of wrk2.
WRK2 = """\
Running 2s test @ http://127.0.0.1:8080/
  2 threads and 8 connections
  Thread Stats   Avg      Stdev     Max   +/- Stdev
    Latency     6.46ms    1.93ms  12.34ms   67.66%
    Req/Sec       -nan      -nan   0.00      0.00%
  Latency Distribution (HdrHistogram - Recorded Latency)
 50.000%    6.67ms
 99.000%   11.00ms
100.000%    1.20s

  Latency Distribution (HdrHistogram - Uncorrected Latency (measured without taking delayed \
starts into account))
 50.000%  500.00us
 99.000%    1.00ms
100.000%    2.00ms
  4000 requests in 2.00s, 1.00MB read
Requests/sec:   2000.00
"""


def read(command, stdout):
    return LoadReader(command.split()).read(stdout, "", 1)


def oha_text(unit="ms", status=200, error=DEADLINE):
    return OHA.format(unit=unit, status=status, error=error)


def oha_json(status=200, error=DEADLINE):
    report = {
        "summary": {"successRate": 1.0, "average": 0.0015, "requestsPerSec": 502.0},
        "latencyPercentiles": {"p50": 0.001, "p99.9": 0.008},
        "statusCodeDistribution": {status: 1000},
        "errorDistribution": {error: 4},
    }
    return json.dumps(report, indent=2)


@pytest.mark.parametrize("command", ["oha -z 2s -c 4", "./wrapper.sh"])
@pytest.mark.parametrize("report", [oha_text, oha_json])
def test_oha_counts_only_finished_requests(command, report):
    metrics = read(command, report())
    assert (metrics.generator, metrics.operations, metrics.throughput) == ("oha", 1000, 500)
    assert metrics.latency.percentiles == pytest.approx({"p50": 1e-3, "p99.9": 8e-3})
    with pytest.raises(JobFailed, match="503"):
        read(command, report(status=503))
    with pytest.raises(JobFailed, match="4 requests: timeout"):
        read(command, report(error="timeout"))


def hey_text(status):
    return output("hey-few")[0].replace("[200]", f"[{status}]")


@pytest.mark.parametrize("report", [oha_text, oha_json, hey_text])
def test_a_redirect_counts_only_if_the_job_allows_it(report):
    allowing = LoadReader(["./wrapper.sh"], redirects=True)
    assert allowing.read(report(status=302), "", 1) == read("./wrapper.sh", report(status=200))
    with pytest.raises(JobFailed, match="'redirects = true'"):
        read("./wrapper.sh", report(status=302))
    with pytest.raises(JobFailed, match=r"HTTP error \(404\)"):
        allowing.read(report(status=404), "", 1)


@pytest.mark.parametrize(
    ("codes", "message"), [([302] * 499, "too long"), ([302] * 499 + [500], "for 1 of 500")]
)
def test_ab_must_show_that_every_other_reply_was_a_redirect(codes, message):
    log = "".join(f"WARNING: Response code not 2xx ({code})\n" for code in codes)
    with pytest.raises(JobFailed, match=message):
        LoadReader(["ab"], redirects=True).read(log + output("ab-non2xx")[0], "", 1)


@pytest.mark.parametrize(("unit", "seconds"), [("us", 1e-6), ("10 ms", 1e-2), ("sec", 1)])
def test_the_units_of_oha(unit, seconds):
    assert read("oha", oha_text(unit)).latency.mean == pytest.approx(1.5 * seconds)


@pytest.mark.parametrize("command", ["wrk2 -R 2000 -U", "wrk -R 2000 -U", "./wrapper.sh"])
def test_wrk2_gives_its_corrected_latency(command):
    metrics = read(command, WRK2)
    assert (metrics.operations, metrics.connections) == (4000, 8)
    assert metrics.latency.percentiles == pytest.approx({"p50": 6.67e-3, "p99": 0.011, "p100": 1.2})


def test_hey_counts_past_the_million_replies_that_it_keeps():
    report = output("hey-few")[0].replace("20 responses", "1000000 responses")
    metrics = read("hey", report.replace("0.0072 secs", "1000.0000 secs"))
    assert (metrics.operations, metrics.latency.mean) == (2_776_464, None)


def test_a_transaction_that_sysbench_retried_counts_once():
    assert read("sysbench", output("sysbench-ignored")[0]).operations == 40


def test_k6_takes_its_users_from_a_quiet_summary():
    assert read("./wrapper.sh", output("k6-timed")[0]).connections == 2


def test_a_failed_check_in_the_legacy_summary_of_k6():
    with pytest.raises(JobFailed, match="3 checks fail"):
        read("k6", output("k6-legacy")[0].replace("100.00% 40 out", "92.50% 37 out"))


@pytest.mark.parametrize(
    ("command", "connections", "with_nine"),
    [
        ("hey -c=4 -cpus 2 URL", 4, "hey -c 9 --cpus 2 URL"),
        ("sysbench oltp_read_only --threads=4 run", 4, "sysbench --threads=9 oltp_read_only run"),
        ("pgbench --client=4 -T 5", 4, "pgbench -c 9 -T 5"),
    ],
)
def test_changing_the_connections(command, connections, with_nine):
    reader = LoadReader(command.split())
    assert reader.connections() == (connections, 1)
    assert reader.with_connections(9) == with_nine.split()


def test_ports():
    ports = [LoadReader(COMMANDS[name]).port() for name in ("pgbench-ok", "sysbench-ok", "hey-ok")]
    assert ports == [21802, 21802, 21801]
    assert LoadReader(["pgbench", "-p", "1", "postgres://127.0.0.1:2/db"]).port() is None


@pytest.mark.parametrize(
    ("command", "pace"),
    [
        ("hey -c 4 -q 500 URL", 2000),
        ("hey --q=500 -c 4 URL", 2000),
        ("memtier_benchmark -t 2 -c 2 --rate-limiting=500", 2000),
        ("pgbench -R2000.5", 2000.5),
        ("taskset -c 0 pgbench --rate 2e3", 2000),
        ("sysbench oltp_read_only --rate=2000 run", 2000),
        ("oha -q 2000 URL", 2000),
        ("wrk -R 2k URL", 2000),
        ("wrk2 -R 1 --rate=2K URL", 2000),
        ("ycsb run redis -threads 4 -target 2000", 2000),
        ("pgbench -R 5000", None),  # The server, not the limit, set the pace.
        ("sysbench --rate=0 run", None),
        ("pgbench -R soon", None),
        ("redis-benchmark -q -n 2000", None),
        ("./wrapper.sh -R 2000", None),
    ],
)
def test_the_rate_that_a_load_held_itself_to(command, pace):
    assert LoadReader(command.split()).pace(LoadMetrics(throughput=1950, connections=4)) == pace


def test_a_preparing_step_needs_no_result_but_its_errors_count():
    reader = LoadReader(["sysbench", "oltp_read_only", "prepare"], needs_result=False)
    assert reader.read("Creating table 'sbtest1'...\n", "", 1).operations is None
    with pytest.raises(JobFailed, match="no database"):
        reader.read("FATAL: no database\n", "", 1)
    with pytest.raises(JobFailed, match="printed no result"):
        read("pgbench -i", "")
