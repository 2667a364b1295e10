"""The claims of Port or Shim and of the parallelism study, and the replays behind them."""

import pytest

from enclavelab.research import claims
from enclavelab.research.suite import planning
from enclavelab.research.suite.papers import find_paper
from enclavelab.research.suite.running import bench, planned
from enclavelab.results.analysis import PaperComparison
from enclavelab.results.claims import Curve, Plot


def verdicts(paper, plot, curves):
    lines = [
        Curve(name=name, basis="predicted", points=list(points.items()))
        for name, points in curves.items()
    ]
    drawn = Plot(id=plot, where="", title="", x="", y="", curves=lines)
    evidence = PaperComparison(name=paper, source="", machine="", figures=[], plots=[drawn])
    scored = claims.score(find_paper(paper).conclusions, evidence).claims
    return {each.id: each.verdict for each in scored if each.verdict != "needs-hardware"}


def by_threads(*rates):
    return dict(enumerate(rates, 1))


def test_memcached_as_the_paper_describes_it_holds_and_with_the_modes_swapped_fails():
    native = by_threads(100, 180, 200, 200, 200, 200, 200, 200)
    exits = by_threads(50, 90, 115, 130, 150, 145, 140, 135)
    exitless = by_threads(98, 155, 130, 128, 100, 80, 60, 40)

    def judged(one, other):
        curves = {"native": native, "exit": one, "exitless": other}
        return verdicts("enclave-parallelism", "memcached", curves)

    assert list(judged(exits, exitless).values()) == ["holds"] * 5
    swapped = judged(exitless, exits)
    assert [name for name in swapped if swapped[name] == "holds"] == ["same-peaks"]


def test_one_stray_rate_fails_the_claim_of_a_steady_tie():
    rates = dict.fromkeys(range(1000, 7001, 1000), 115_000)
    assert verdicts("port-or-shim", "rates", {"tie": rates}) == {"rate": "fitted"}
    assert verdicts("port-or-shim", "rates", {"tie": rates | {5000: 80_000}}) == {"rate": "fails"}


@pytest.mark.parametrize(("gain", "shown"), [(-11_282, None), (-40, -40), (395, 395)])
def test_a_loss_beyond_the_whole_is_a_factor_and_not_a_percentage(gain, shown):
    tested = claims.Tested(gain, False, "emulated")
    conclusion = claims.Conclusion("gain", "", "", "", lambda _: tested, 30, "%")
    (claim,) = claims.score([conclusion], None).claims
    assert (claim.verdict, claim.ours) == ("fails", shown)
    assert ("a factor of 113.8" in claim.note) == (shown is None)


@pytest.mark.parametrize("processors", [2, 8])
def test_a_sweep_of_threads_is_run_only_on_enough_processors(monkeypatch, processors):
    monkeypatch.setattr(planning, "usable", lambda _: list(range(processors)))
    with planned(["parallel/copy"], paper="enclave-parallelism") as plan:
        points = [step.case.point for step in plan.stages[0].steps]
        threads = [each["threads"] for each in points if each["configuration"] == "compute-heavy"]
        assert max(threads) == str(processors)
        assert any("replayed" in each.reason for each in plan.skipped) == (processors < 8)


def test_syscalls_are_recorded_and_priced_for_each_side(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    result = bench(
        ["lmbench/syscall"], paper="port-or-shim", quick=True, on=["native"], forms=["whole"]
    )
    (plot,) = result.paper.plots
    times = {curve.name: dict(curve.points) for curve in plot.curves}
    ocall_us = result.settings.values["ocall_ns"] / 1e3
    saved = {name: us - times["shim of 2020"][name] for name, us in times["shim"].items()}
    assert saved == pytest.approx(dict.fromkeys(saved, 0) | {"open-close": ocall_us})
    assert min(times["port"].values()) > result.settings.values["sdk_ocall_ns"] / 1e3
    judged = {claim.id: (claim.verdict, claim.basis) for claim in result.claims}
    assert judged["getppid"] == ("holds", "predicted")
    assert "slow-rand" not in judged
