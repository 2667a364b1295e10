"""The samples are real output. INDEX.tsv has the command behind each."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from enclavelab.core.errors import JobFailed
from enclavelab.jobs.loads.generator import Arguments
from enclavelab.jobs.loads.reader import LoadReader
from load_samples import COMMANDS, output

# operations, throughput, mean and 99th percentile in ms, connections, threads
RESULTS = {
    "wrk-ok": (26288, 13008.14, 0.82736, 5.44, 8, 1),
    "wrk-ok-nolatency": (15909, 14463.65, 0.79078, None, 8, 2),
    "wrk-seconds": (4, 1.33, 1220, 1240, 2, 1),
    "ab-ok": (5000, 16955.47, 0.472, 3, 8, 1),
    "redis-benchmark-csv": (40000, 22371.36, 1.471, 6.583, 50, 1),
    "redis-benchmark-default": (40000, 24829.30, 1.293, 5.167, 50, 1),
    "redis-benchmark-threads": (2000, 7843.14, 1.884, 8.207, 50, 2),
    "memcaslap-ok": (43026, 21498, None, None, 8, 1),
    "memcaslap-binary": (62190, 30905, None, None, 8, 1),
    "memcaslap-count": (20000, 30113, None, None, 8, 1),
    "memcaslap-stats": (72717, 36355, 0.219, None, 8, 1),
    "memtier-ok": (29047, 14464.17, 0.27468, 4.127, 4, 1),
    "memtier-memcache": (8000, 9488.10, 0.42009, 4.991, 4, 1),
    "memtier-3runs": (6000, 10290.64, 0.39313, 5.247, 4, 1),
    "ycsb-load": (1000, 1022.49, 0.812403, 10.959, 1, 1),
    "ycsb-run": (5000, 4142.50, 0.384908, 5.163, 2, 2),
    "pgbench-ok": (200, 1632.613079, 2.45, None, 4, 2),
    "pgbench-scripts": (100, 4104.247897, 0.487, None, 2, 1),
    "pgbench-rate": (40, 396.329984, 0.58, None, 2, 1),
    "sysbench-ok": (100, 578.66, 3.16, 14.21, 2, 2),
    "hey-few": (20, 2776.4636, 1.3, None, 4, None),
    "k6-ok": (40, 2169.857533, 1.64, None, 4, None),
    "k6-quiet": (40, 3258.906163, 1.06, 3.99, 4, None),
    "k6-legacy": (40, 2164.167, 1.68, None, 4, None),
}
FAILURES = {
    "pgbench-failed": "56 transactions fail",
    "pgbench-skipped": "skipped 398",
    "pgbench-aborted": "division by zero",
    "sysbench-no-table": '"sbtest1" does not exist',
    "hey-500": r"\(500\) for 20 of 20",
    "hey-dropped": "no reply to 8 requests",
    "k6-500": "40 requests fail",
    "k6-check": "40 checks fail",
    "k6-throw": "threw 'Error: broken'",
    "wrk-non2xx": "HTTP error for 26,655 of 26,655",
    "wrk-socket-errors": "read 7439",
    "wrk-timeouts": "timeout 8",
    "wrk-hang": "completed no operations",
    "ab-non2xx": "500 of 500",
    "ab-length": "add -l",
    "ab-dropped": "received nothing",
    "redis-benchmark-error": "OOM command not allowed",
    "redis-benchmark-badtest": "ran no test",
    "memcaslap-refused": "printed no result",
    "memtier-error": "20 errors",
    "ycsb-failed-reads": "1,000 failed operations",
    "ycsb-refused": "Connection refused",
}


def read(sample, command=None):
    return LoadReader(command or COMMANDS[sample]).read(*output(sample), seconds=1)


@pytest.mark.parametrize("sample", RESULTS)
def test_figures(sample):
    metrics = read(sample)
    times = (metrics.latency.mean, metrics.latency.percentiles.get("p99"))
    milliseconds = (time and time * 1e3 for time in times)
    assert metrics.operations == RESULTS[sample][0]
    figures = (metrics.throughput, *milliseconds, metrics.connections, metrics.threads)
    assert [*figures] == [each and pytest.approx(each, rel=1e-5) for each in RESULTS[sample][1:]]
    assert metrics.seconds == pytest.approx(metrics.operations / metrics.throughput)
    assert metrics.pipeline == 1


def test_quiet_redis_benchmark_ignores_its_progress_lines():
    metrics = read("redis-benchmark-quiet")
    assert (metrics.operations, list(metrics.latency.percentiles)) == (40000, ["p50"])


# Not real output: it follows showLatencyReport in redis-benchmark.c of Redis 6.0.
REDIS_6 = """\
SET: 0.00\rSET: 9000.00\r====== {name} ======
  1000 requests completed in 0.10 seconds
  50 parallel clients
  3 bytes payload
  keep alive: 1
  host configuration "save": 900 1
  host configuration "appendonly": no
  multi-thread: no

0.10% <= 0.1 milliseconds
20.00% <= 0.2 milliseconds
60.00% <= 0.3 milliseconds
98.00% <= 2 milliseconds
100.00% <= 5 milliseconds
{rate} requests per second

"""


@pytest.mark.parametrize("command", ["redis-benchmark -n 1000", "./wrapper.sh"])
def test_the_reports_of_redis_benchmark_6_0(command):
    reader, tests = LoadReader(command.split()), {"SET": "10000.00", "GET": "40000.00"}
    full = "".join(REDIS_6.format(name=name, rate=rate) for name, rate in tests.items())
    metrics = reader.read(full, "", 1)
    assert (metrics.operations, metrics.throughput) == (2000, pytest.approx(16000))
    assert metrics.latency.percentiles == pytest.approx({"p50": 2e-4, "p95": 3e-4, "p99": 2e-3})
    rows = "".join(f'"{name}","{rate}"\n' for name, rate in tests.items())
    assert reader.read(rows, "", 1).throughput == pytest.approx(16000)
    assert reader.read(rows.split()[0], "", 1).throughput == pytest.approx(10000)


@pytest.mark.parametrize("command", [None, ["./wrapper.sh"]], ids=["direct", "wrapped"])
@pytest.mark.parametrize("sample", FAILURES)
def test_errors_are_never_throughput(sample, command):
    with pytest.raises(JobFailed, match=FAILURES[sample]):
        read(sample, command)


@pytest.mark.parametrize("sample", [*RESULTS, "redis-benchmark-quiet"])
def test_a_wrapped_generator_is_known_by_its_report(sample):
    wrapped, direct = read(sample, ["./wrapper.sh"]), read(sample)
    assert (wrapped.generator, wrapped.throughput) == (direct.generator, direct.throughput)
    assert wrapped.operations in (direct.operations, None)


def test_defaults_are_not_assumed_behind_a_script():
    metrics = read("redis-benchmark-csv", ["./wrapper.sh"])
    assert (metrics.operations, metrics.connections, metrics.pipeline) == (None, None, None)


def test_options_are_read_behind_taskset():
    command = shlex.split("taskset -c 1 /usr/bin/redis-benchmark -P 16 --csv")
    metrics = read("redis-benchmark-csv", command)
    assert (metrics.operations, metrics.connections, metrics.pipeline) == (200_000, 50, 16)


def test_two_reports_are_refused():
    with pytest.raises(JobFailed, match="2 wrk reports"):
        LoadReader(["./twice.sh"]).read(output("wrk-ok")[0] * 2, "", 1)


@pytest.mark.parametrize("sample", ["redis-benchmark-refused", "memtier-refused"])
def test_a_load_that_would_retry_for_ever_is_noticed(sample):
    assert "Connection refused" in LoadReader(COMMANDS[sample]).stuck(output(sample)[1])


@given(st.sampled_from(list(RESULTS)), st.floats(0, 1))
def test_a_cut_report_is_a_failure_or_a_result_never_a_crash(sample, share):
    stdout, stderr = output(sample)
    try:
        metrics = LoadReader(COMMANDS[sample]).read(stdout[: int(len(stdout) * share)], stderr, 1)
    except JobFailed:
        return
    assert metrics.throughput > 0


@pytest.mark.parametrize("words", ["-c 8", "-c8", "--clients 8", "--clients=8", "-c 1 --csv -c 8"])
def test_spellings_of_an_option(words):
    assert Arguments(words.split()).integer("-c", "--clients", default=50) == 8
