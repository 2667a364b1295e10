"""What is said of a confidential VM, by every command."""

import html
import re
import shlex
import shutil

import pytest

from enclavelab.check import check
from enclavelab.comparing import compare
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Target, read_job
from enclavelab.measuring import measure
from enclavelab.platforms import SettingOptions, load_platform, resolve_settings
from enclavelab.predict import predict
from enclavelab.report.charts import BarChart, LineChart
from enclavelab.report.export import exported
from enclavelab.report.page import page
from enclavelab.report.terminal import screen
from enclavelab.report.views import full_view_of, view_of
from enclavelab.report.views.next_step import Invocation
from enclavelab.results import read_result
from enclavelab.tuning.tuning import tune
from stored import stored
from support import RELEASED, enclavelab

OF_SGX = re.compile(r"(?i).{0,50}(enclave(?!lab)|ocall|\bepc\b|exit calls|\bsgx\b).{0,30}")
ON_TDX = SettingOptions(platform="tdx")
JOB = Job(target=Target(command=["dd", "if=/dev/zero", "of=/dev/null", "count=50", "status=none"]))
DEAR = ["vm_exit_ns=1ms", "vm_wake_ns=4ms", "vhost=false", "fresh_guest=true", "smt=4"]


def on_screen(document, verbose=True, **asked):
    lines = screen(view_of(document, **asked), verbose)
    return " ".join(" ".join(line.plain for line in lines).split())


def everything_said(document):
    """The screen, the page's text, its charts' words and the exported tables."""
    markup = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", page([document]))
    drawn = (
        each for each in full_view_of(document).blocks if isinstance(each, BarChart | LineChart)
    )
    files = exported([document], ["md", "csv"]).values()
    said = [on_screen(document, True), html.unescape(markup), *map(bytes.decode, files)]
    return "\n".join([*said, *map(repr, drawn)])


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    folder, tdx = tmp_path_factory.mktemp("study"), resolve_settings(platform="tdx")
    for name in ("count.toml", "count.sh"):
        shutil.copy(RELEASED / name, folder)
    (folder / "count.sh").chmod(0o755)
    server, batch = predict(stored("redis"), tdx), predict(stored("calls"), tdx)
    dear = predict(stored("memcached"), resolve_settings(platform="sev-snp", overrides=DEAR))
    run = measure(JOB, ON_TDX, on=["native", "emulator"], runs=1, warmup=0)
    job = read_job(folder / "count.toml")
    pool, disk = (
        predict(stored(name), resolve_settings(platform="tdx", overrides=["vm_exit_ns=100us"]))
        for name in ("barriers", "direct")
    )
    return {
        "pool": pool,
        "disk": disk,
        "server": server,
        "batch": batch,
        "findings": dear,
        "run": run,
        "check": check(JOB, tdx),
        "compare": compare(server, dear),
        "compare runs": compare(batch, run),
        "tune": tune(job, ON_TDX, on="emulator", budget=2, rounds=3, study=folder / "s.db"),
        "released": read_result(RELEASED / "sev-snp/prediction.json"),
        "released compare": read_result(RELEASED / "sev-snp/difference.json"),
    }


def test_nothing_is_said_of_enclaves(documents, monkeypatch):
    # Drawing is slow, and a chart's words are read from its block.
    monkeypatch.setattr("enclavelab.report.vega.specification", lambda *_: {})
    monkeypatch.setattr("enclavelab.report.vega.svg", lambda _: "")
    monkeypatch.setattr("enclavelab.report.vega.library", str)
    said = {name: everything_said(document) for name, document in documents.items()}
    for name in ("server", "batch", "findings", "pool"):
        said[name] += on_screen(documents[name], asked=Invocation([], "job.profile"))
    assert [(name, m[0]) for name, text in said.items() for m in OF_SGX.finditer(text)] == []


def test_every_slowdown_is_said_to_be_against_a_plain_vm(documents):
    silent = [name for name, each in documents.items() if "plain VM" not in on_screen(each)]
    assert silent == ["check"]


@pytest.mark.parametrize(
    "options",
    [
        {"calling": "exitless"},
        {"epc": "92M"},
        {"overrides": ["edmm=true"]},
        {"paging": ["all"]},
    ],
    ids=str,
)
def test_an_error_repeats_only_the_users_own_words(options):
    paging = options.pop("paging", ())
    with pytest.raises(BadInput) as raised:
        predict(stored("calls"), resolve_settings(platform="tdx", **options), paging=paging)
    assert not OF_SGX.search(f"{raised.value.cause} {raised.value.fix}")


def test_the_next_step_keeps_the_load_inside():
    done = enclavelab(
        "predict", "--platform=tdx", "--load-inside", "--profile", stored("calls").path
    )
    words = shlex.split(done.stdout.splitlines()[-1])
    assert words[2:6] == ["--set", "load_inside=true", "--platform", "sev-snp"]


@pytest.mark.parametrize(("base", "end"), [("tdx", "), vm"), ("ice-lake", "gramine, exit calls")])
def test_a_long_path_leaves_the_runtime_in_the_heading(tmp_path, base, end):
    path = tmp_path / f"{'long-' * 20}mine.toml"
    path.write_text(f'format = 1\nbase = "{base}"\n')
    prediction = predict(stored("calls"), resolve_settings(platform=path))
    (heading,) = (s.plain for s in screen(view_of(prediction), True) if s.plain[:4] == "on …")
    assert "mine.toml (" in heading
    assert heading.endswith(end)


@pytest.mark.parametrize(
    ("platform", "names"),
    [("tdx", ["boot", "memory", "attestation"]), ("ice-lake", ["attestation"])],
)
def test_start_up_costs_have_sources_and_are_not_in_the_slowdown(platform, names):
    usual = predict(stored("calls"), resolve_settings(platform=platform))
    slow = predict(stored("calls"), resolve_settings(platform=platform, overrides=["attest_ns=9s"]))
    constant, cost = load_platform(platform).constants["attest_ns"], usual.startup[-1]
    assert [each.name for each in usual.startup] == names
    assert (cost.seconds, cost.source) == (constant.value / 1e9, constant.source)
    assert (cost.low_seconds, cost.high_seconds) == tuple(ns / 1e9 for ns in constant.range)
    assert " ".join(constant.source.split()[:3]) in on_screen(usual, True)
    assert "9 s to attest (given)" in on_screen(slow)
    assert slow.slowdown == usual.slowdown
