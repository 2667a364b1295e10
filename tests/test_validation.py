"""The arithmetic of `make validate`."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from enclavelab.core.errors import JobFailed
from validation import __main__ as command
from validation import kept, page, table
from validation.cases import fitted_cases, read_cases
from validation.comparison import Row, Times, published_slowdown, slowdown, summarize
from validation.refitting import refitted_slowdown
from validation.reproductions import gather

CASES = read_cases()


def test_every_metric_becomes_times_that_give_the_published_ratio():
    assert len(CASES) >= 72
    for case in CASES.values():
        if case.native_seconds and case.enclave_seconds:
            ratio = case.enclave_seconds / case.native_seconds
            assert ratio == pytest.approx(case.slowdown, rel=0.001), case.id


@pytest.mark.parametrize(
    ("case", "seconds"),
    [
        ("gtdx-redis-get", 10.85e-6),
        ("gtdx-sqlite-read", 1.123),
        ("tyche-redis-p99", 1.439e-3),
        ("tyche-llama", 0.241365),
        ("v2-randread-1MiB", 1.467e-9),
        ("v2-radixjoin-plain", 9.473e-9),
        ("tdx-ping-mean-vhost", 68e-6),
        ("tdx-fio-randread-qd32", 1 / 257_025),
        ("snp-iperf-tcp-1vcpu", 1 / 18.2e9),
        ("snp-redis-pipelined", 1 / 1.98e6),
        ("snp-npb-ua-t1-passive", 1 / 28.6e6),
        ("snp-sebs-graph-mst-warm", 0.048058),
    ],
)
def test_the_time_of_one_operation(case, seconds):
    assert CASES[case].native_seconds == pytest.approx(seconds, rel=0.001)


def test_a_guest_that_was_published_against_bare_metal_is_compared_with_its_plain_vm():
    case = CASES["tdx-redis-get"]
    assert case.native_seconds == pytest.approx(1 / 110_619)
    assert case.slowdown == pytest.approx(1.083, abs=0.001)
    assert not any(name.startswith("vm-") for name in CASES)


def test_our_added_time_goes_on_the_published_native_time():
    # A tenth of the run adds 0.1123 s, so all of it adds the published 1.123 s once more.
    for native in (0.05, 5):
        assert slowdown(CASES["gtdx-sqlite-read"], Times(native, 0.1123), 0.1) == pytest.approx(2)


def test_our_native_time_stands_in():
    ours = Times(3, 5) - Times(1, 1)
    assert slowdown(CASES["gh313-redis"], ours, 1000) == 3
    assert slowdown(CASES["gtdx-sqlite-read"], ours, None) == 3
    assert published_slowdown(CASES["gh313-redis"], ours, 1000) == 2.75
    assert published_slowdown(CASES["gdoc-redis-exit"], ours, 430_107.5) == pytest.approx(5)


def test_a_slower_build_in_the_enclave_counts_as_added_time():
    assert Times(native=3, added=4).against(1) == Times(native=1, added=6)


ROWS = [
    Row("near", published=2, predicted=2.2, low=1.5, high=3, fitted=True),
    Row("under", published=4, predicted=2, low=2, high=3),
    Row("over", published=1, predicted=1.2, low=1, high=4, emulated=1.3, in_view=True),
    Row("limited", published=1, predicted=9, low=8, high=10, client_limited=True),
]


def test_the_summary_leaves_out_client_limited_cases():
    summary = summarize(ROWS)
    assert (summary.cases, summary.held, summary.median_width) == (3, 2, 2)
    assert summary.median_error == pytest.approx(0.2)
    assert summarize(ROWS[3:]) is None


def test_the_page_has_the_figures_and_the_words_of_the_reproductions():
    written = page.render(table.render(ROWS))
    assert "| Not fitted | 2 | 35% | 1 (50%) | 2.75 |" in written
    assert "| `over` | 1.00 | 1.20 (1.00–4.00) | 1.30 | +20% |  | yes | in view |" in written
    assert "| `v2-histogram-unroll1`, `v2-histogram-unroll8` | Our own loops" in written
    assert "| `gtdx-candle-t1` | The model is not stated. |" in written
    assert "### MariaDB under sysbench" in written


def test_the_page_is_up_to_date():
    """If it is not, run `python -m validation.page`."""
    assert page.PATH.read_text() == page.render(page.present_figures())
    for case in gather()[0]:
        assert f"| `{case}` |" in page.present_figures()


@pytest.mark.parametrize("failing", ["emulated_slowdown", "predicted_row"])
def test_only_a_failed_prediction_keeps_the_page_from_being_written(
    failing, tmp_path, monkeypatch, capsys
):
    def fail(*_):
        raise JobFailed("It crashed.", "Try again.")

    case = "v2-randread-1GiB"
    reproduction = replace(gather()[0][case], needs=(), needs_bytes=0)
    monkeypatch.setattr("sys.argv", ["validation"])
    monkeypatch.setattr(page, "PATH", tmp_path / "accuracy.md")
    monkeypatch.setattr(command, "BUILD", tmp_path)
    monkeypatch.setattr(command, "gather", lambda: ({case: reproduction}, {}))
    monkeypatch.setattr(command.Recorder, "recordings", lambda *_: ["a.profile"])
    monkeypatch.setattr(command, "predicted_row", lambda *_: Row(case, 2, 2.2, 1.5, 3))
    monkeypatch.setattr(command, failing, fail)
    status = command.main()
    assert "It crashed." in capsys.readouterr().err
    if failing == "predicted_row":
        assert (status, page.PATH.exists()) == (1, False)
    else:
        assert status == 0
        assert f"| `{case}` | 2.00 | 2.20 (1.50–3.00) | not run | +10% |" in page.present_figures()


def test_the_summaries_of_slowed_and_of_refitted_cases():
    tables = table.render([replace(ROWS[0], refitted=2.6), *ROWS[1:]])
    assert "| Not fitted, and slowed by 1.2x or more | 1 | 50% | 0 (0%) | 1.50 |" in tables
    assert "| Fitted, each refitted without itself | 1 | 30% |" in tables
    assert "| All slowed by 1.2x or more, the fitted ones refitted | 2 | 40% |" in tables
    assert "| +10% | +30% | yes | fitted |" in tables


def test_sgx_and_confidential_vms_are_summed_up_apart():
    guest = Row("tdx-a", published=2, predicted=2.1, low=2, high=3)
    sgx, vms, cases = table.render([*ROWS, guest]).split("\n\n")
    assert "| Cases of SGX |" in sgx
    assert "| Not fitted | 2 | 35% |" in sgx
    assert "| Cases of TDX and SEV-SNP |" in vms
    assert "| Not fitted | 1 | 5% |" in vms
    assert "`tdx-a`" in cases
    assert "TDX" not in table.render(ROWS)


def test_a_refit_follows_the_other_cases_and_ignores_its_own():
    def priced(case, constants):
        slowed = 1 + constants["ocall_ns"] / 1000
        return Row(case, published[case], slowed, slowed, slowed)

    for own in (2, 50):
        published = {"gtdx-sqlite-read": own, "gtdx-redis-get": 7}
        refitted = refitted_slowdown("gtdx-sqlite-read", "sapphire-rapids", priced)
        assert refitted == pytest.approx(7, rel=0.01)


def test_a_constant_with_one_case_goes_back_to_the_inherited_value():
    def priced(case, constants):
        assert (case, constants) == ("tyche-redis", {"ocall_ns": 4800, "clock_fast_path": 0})
        return ROWS[0]

    assert refitted_slowdown("tyche-redis", "coffee-lake", priced) == 2.2


def test_families_and_platforms_name_only_published_cases():
    reproductions, reasons = gather()
    assert not reproductions.keys() & reasons.keys()
    assert reproductions.keys() | reasons.keys() == CASES.keys()
    assert fitted_cases() <= CASES.keys()


def test_each_family_of_cases_is_guarded():
    families = {case.split("-")[0] for case in kept.kept()}
    assert families >= {"gtdx", "tyche", "v2", "teebench", "mesalock", "tdx", "snp"}


@pytest.mark.parametrize("case", kept.kept())
def test_no_published_case_is_predicted_worse_than_it_was(case):
    row = kept.priced(CASES[case], gather()[0][case])
    assert abs(row.error) <= abs(kept.kept()[case]["error"]) + 0.01


def test_keeping_reports_a_larger_error_and_a_profile_that_is_too_large(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(kept, "FOLDER", tmp_path / "kept")
    monkeypatch.setattr(kept, "_INDEX", tmp_path / "kept/index.json")
    reproduction = SimpleNamespace(options=SimpleNamespace(mounts={}))

    def said(error, size=1):
        (tmp_path / "a.profile").write_bytes(bytes(size))
        kept.keep(SimpleNamespace(case="a", error=error), reproduction, [tmp_path / "a.profile"])
        return capsys.readouterr().err

    assert said(0.2) == said(0.1) == ""
    assert "from +10.00% to -30.00%" in said(-0.3)
    assert "a is not kept" in said(0, kept.MOST_BYTES + 1)
    assert kept.kept()["a"]["error"] == -0.3
