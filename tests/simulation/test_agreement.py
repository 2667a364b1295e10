"""The simulated chip at 64 workers, against the SSE paper's figures."""

from statistics import fmean

import pytest

from enclavelab.research.chip import simulate
from enclavelab.research.chip.settings import THIN
from enclavelab.research.chip.study import in_syscalls

# Sections VII-B and VII-C. Each is the first design's throughput over the second's.
PUBLISHED = {
    ("server", "sgx"): {
        ("bl", "ex-l"): 1.9,
        ("bl", "free-switches"): 1.7,
        ("sse-oncpu", "ex-l"): 1.681,
        ("sse-offcpu", "ex-l"): 1.418,
    },
    ("server", "sev"): {
        ("bl", "ex-l"): 1.5,
        ("bl", "free-switches"): 1.4,
        ("sse-oncpu", "ex-l"): 1.398,
        ("sse-offcpu", "ex-l"): 1.25,
    },
    ("database", "sgx"): {
        ("bl", "ex-l"): 1.9,
        ("sse-oncpu", "ex-l"): 1.468,
        ("bl", "sse-oncpu"): 1.313,
        ("bl", "sse-offcpu"): 1.606,
    },
}
RANKING = ["bl", "sse-oncpu", "sse-offcpu", "ex-l"]


def throughputs(workload: str, boundary: str) -> dict[str, float]:
    common = {"boundary": boundary, "workers": [64], "chip": THIN}
    results = simulate(workload, designs=RANKING, **common).results
    rates = {each.design: each.throughput for each in results}
    if ("bl", "free-switches") in PUBLISHED[workload, boundary]:
        free = {"enclave.context_switch_ns": 0}
        [result] = simulate(workload, designs=["ex-l"], overrides=free, **common).results
        rates["free-switches"] = result.throughput
    return rates


def test_with_thin_syscalls_the_ranking_and_the_figures_at_64_workers_are_the_papers():
    errors = {}
    for workload, figures in PUBLISHED.items():
        rates = throughputs(*workload)
        assert sorted(RANKING, key=rates.get, reverse=True) == RANKING, workload
        for (over, under), published in figures.items():
            errors[*workload, over, under] = rates[over] / rates[under] / published - 1
    assert errors == pytest.approx(dict.fromkeys(errors, 0), abs=0.2)
    assert fmean(map(abs, errors.values())) <= 0.09


@pytest.mark.parametrize(
    ("workload", "requests", "measured"), [("server", 128, 0.91), ("database", 512, 0.89)]
)
def test_linuxs_syscalls_take_their_measured_share_and_overload_slow_or_few_responders(
    workload, requests, measured
):
    designs = ["bl", "ex-l", "sse-offcpu", "sse-software-3-1", "sse-software-7-1"]
    overrides = {f"{workload}.requests": requests}
    plain, exitless, offcpu = simulate(
        workload, designs=designs[:3], workers=[64], overrides=overrides
    ).results
    three, seven = (
        simulate(workload, designs=[design], workers=[workers], overrides=overrides).results[0]
        for design, workers in zip(designs[3:], (48, 56), strict=True)
    )
    assert in_syscalls(plain) / plain.worker_seconds == pytest.approx(measured, abs=0.03)
    assert offcpu.throughput < exitless.throughput
    assert seven.throughput < three.throughput
