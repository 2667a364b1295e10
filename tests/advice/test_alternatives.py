"""The table that advice opens with."""

import csv
import io
import re
import shlex

import pytest
from rich.cells import cell_len

from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.predict.advice import advise
from enclavelab.report.csv import table_csv
from enclavelab.report.terminal import screen
from enclavelab.report.views import full_view_of, view_of
from enclavelab.results import Finding, read_result, write_result
from enclavelab.results.prediction import Slowdown
from enclavelab.runtimes.judging import Judgement, judge
from stored import stored

NAMES = {"SGX with Gramine", "SGX with Occlum", "TDX", "SEV-SNP"}
SHARES = Finding(
    id="shared-memory", severity="error", message="Enclaves share none. More.", fix="Use threads."
)


def lines_of(advice, verbose=False, **asked):
    return [line.plain for line in screen(view_of(advice, **asked), verbose)]


def text_of(advice):
    return " ".join(" ".join(lines_of(advice, verbose=True)).split())


def rows_of(advice):
    return {row.name: row for row in advice.alternatives}


def exported(advice):
    table = full_view_of(advice).blocks[0]
    return {row["Technology"]: row for row in csv.DictReader(io.StringIO(table_csv(table)))}


@pytest.fixture(scope="module")
def redis():
    return stored("redis")


@pytest.fixture(scope="module")
def advice(redis):
    return advise(redis, resolve_settings(cores=2))


@pytest.fixture
def only_in_a_vm(monkeypatch):
    def refusing(profiles, settings, *more):
        if settings.technology.has_enclave:
            return Judgement("cannot-run", [SHARES])
        return judge(profiles, settings, *more)

    monkeypatch.setattr("enclavelab.predict.prediction.judge", refusing)
    monkeypatch.setattr("enclavelab.predict.advice.alternatives.judge", refusing)


def test_each_row_is_what_predict_says_of_it(advice, redis):
    assert set(rows_of(advice)) == NAMES
    assert [row.name for row in advice.alternatives if row.is_target] == ["SGX with Gramine"]
    for row in advice.alternatives:
        alone = predict(
            redis, resolve_settings(platform=row.platform, runtime=row.runtime, cores=2)
        )
        assert (row.verdict, row.slowdown) == (alone.verdict, alone.slowdown)
        assert row.p99_seconds == alone.server.latency.enclave.p99_seconds
        assert row.startup_seconds > alone.enclave.startup_seconds
        assert row.machines == round(100 * row.slowdown.estimate)


def test_it_comes_first_and_says_what_is_trusted_compared_and_unproven(advice):
    lines = lines_of(advice, verbose=True)
    start = lines.index("") + 4
    assert lines[start].startswith("Technology")
    assert max(map(cell_len, lines[start:])) <= 80
    below = {name: lines[n + 1] for name in NAMES for n in range(30) if lines[n].startswith(name)}
    assert "the process and Gramine. Against native." in below["SGX with Gramine"]
    assert "whole guest" in below["TDX"]
    assert "Against a plain VM." in below["SEV-SNP"]
    assert [row.name for row in advice.alternatives if row.doubts] == ["SGX with Occlum"]
    assert text_of(advice).lower().count("no published case validates") == 1


def test_the_csv_and_the_json_hold_the_same(advice, tmp_path):
    write_result(advice, tmp_path / "advice.json")
    assert read_result(tmp_path / "advice.json").alternatives == advice.alternatives
    for row in advice.alternatives:
        cells = exported(advice)[row.name]
        assert float(cells["High (x)"]) == row.slowdown.high
        assert (cells["Trusts"], cells["Against"]) == (row.trusts, row.baseline)
        assert (int(cells["Machines"]), cells["Basis"]) == (row.machines, "predicted")


def test_a_plan_for_a_rate_gives_the_replicas_behind_each_p99(redis):
    planned = advise(redis, resolve_settings(platform="tdx", cores=2), rate=1000)
    assert "Against a plain VM. 1 replica." in text_of(planned)


def test_only_ranges_that_overlap_are_too_close(advice):
    for row in advice.alternatives:
        for other in advice.alternatives:
            ends = row.slowdown, other.slowdown
            overlap = max(each.low for each in ends) <= min(each.high for each in ends)
            assert (other.name in row.too_close_to) == (overlap and other is not row)

    def said(*ranges):
        rows = [
            row.model_copy(update={"name": name, "slowdown": Slowdown(estimate=a, low=a, high=b)})
            for row, name, (a, b) in zip(advice.alternatives, "ABCD", ranges, strict=True)
        ]
        found = re.search(
            r"overlap: (.*?)\.", text_of(advice.model_copy(update={"alternatives": rows}))
        )
        return found and found[1]

    assert said((1, 2), (3, 4), (5, 6), (7, 8)) is None
    assert said((1, 3), (2, 6), (4, 7), (5, 8)) == "A and B; B, C and D"


def test_machines_for_a_rate_are_those_of_each_ones_own_advice(redis):
    goal = {"rate": 3e6, "p99_seconds": 0.5}
    sgx, tdx = (advise(redis, resolve_settings(platform=p, cores=2), **goal) for p in (None, "tdx"))
    for advice in (sgx, tdx):
        assert rows_of(advice)["TDX"].machines == tdx.capacity.high.need.machines
        assert rows_of(advice)["TDX"].p99_seconds == tdx.capacity.high.need.p99_seconds
    assert rows_of(sgx)["SGX with Gramine"].machines == sgx.capacity.high.need.machines


def test_a_p99_out_of_reach_is_not_met(redis):
    advice = advise(redis, resolve_settings(platform="tdx", cores=1), p99_seconds=1e-7)
    assert text_of(advice).count("not met") == len(NAMES)


def test_an_epc_that_holds_one_copy_takes_more_machines(redis):
    row = advise(redis, resolve_settings(cores=4, epc="16M")).alternatives[0]
    assert row.machines == round(400 * row.slowdown.estimate)


def test_a_setting_reaches_only_the_rows_that_it_is_for(redis, advice):
    given = resolve_settings(cores=2, calling="exitless", overrides={"lazy_accept": False})
    changed = advise(redis, given)
    assert rows_of(changed)["TDX"].startup_seconds > rows_of(advice)["TDX"].startup_seconds
    assert [row.calling for row in changed.alternatives] == ["exitless", "exit", "exit", "exit"]
    assert "With exitless calls, which weaken security." in text_of(changed)


def test_what_cannot_run_gets_the_reason_and_a_way_on_in_one_screen(redis, only_in_a_vm):
    advice = advise(redis, resolve_settings(cores=2), rate=5000, p99_seconds=0.05)
    gramine = advice.alternatives[0]
    assert (gramine.slowdown, gramine.machines, gramine.startup_seconds) == (None, None, None)
    assert exported(advice)[gramine.name]["Remark"] == "Enclaves share none."
    assert all(rows_of(advice)[name].machines for name in ("TDX", "SEV-SNP"))
    lines = lines_of(advice, profile="a b.profile")
    [step] = [line for line in lines[:24] if "enclavelab advise" in line]
    words = shlex.split(step)
    assert words[3] in ("tdx", "sev-snp")
    assert " ".join(words[4:]) == "--cores 2 --smt 1 --rate 5000 --p99 50ms --profile a b.profile"
    assert "run this command again with --platform" in text_of(advice)


@pytest.mark.parametrize(("name", "rate"), [("redis", 5000), ("calls", None)])
def test_advice_for_a_vm_has_no_word_of_enclaves(name, rate, only_in_a_vm):
    advice = advise(stored(name), resolve_settings(platform="tdx", cores=2), rate=rate)
    shown = text_of(advice) + repr(full_view_of(advice))
    assert not re.findall(r"(?i).{0,30}(?:enclave(?!lab)|ocall|calling|epc\b).{0,30}", shown)
    assert "Stopped by shared-memory" in shown
