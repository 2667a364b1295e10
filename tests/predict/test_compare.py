import json

import pytest

from enclavelab.cli.app import run
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Target
from enclavelab.measure import measure
from enclavelab.platforms import SettingOptions, resolve_settings
from enclavelab.predict import predict
from enclavelab.predict.comparing import compare
from enclavelab.results import read_result, write_result
from enclavelab.results.prediction import Slowdown
from screens import screen_of
from stored import stored
from support import enclavelab


@pytest.fixture(scope="module")
def base(batch):
    return predict(batch)


def test_a_result_does_not_differ_from_itself(base):
    (pair,) = compare(base, base).results
    assert pair.verdict == "same"
    assert pair.settings == pair.new_findings == pair.gone_findings == pair.warnings == []
    assert not any(change.growth for change in pair.figures + pair.added_cpu_seconds)


def test_the_change_is_put_down_to_its_cause_and_file(batch, base):
    folder = batch.run.cwd
    (pair,) = compare(base, predict(batch, resolve_settings(mounts={folder: "allowed"}))).results
    causes = {change.name: change.growth for change in pair.added_cpu_seconds}
    assert causes["file_crypto"] < 0
    assert pair.files[0].name == f"{folder}/data"
    assert [(each.name, each.after) for each in pair.settings] == [(f"mount {folder}", "allowed")]
    cpu = next(change for change in pair.figures if change.name == "cpu_seconds")
    assert sum(causes.values()) == pytest.approx(cpu.growth)


def test_servers_are_compared_for_each_operation(redis):
    dear = predict(redis, resolve_settings(overrides=["ocall_ns=40us"]))
    (pair,) = compare(predict(redis), dear).results
    assert (pair.verdict, pair.per_operation) == ("slower", True)
    assert pair.added_cpu_seconds[0].name == "transitions"
    ocalls = next(change for change in pair.figures if change.name == "ocalls")
    assert ocalls.after == dear.counts.ocalls / 20000


@pytest.mark.parametrize(
    ("platform", "ends", "verdict"),
    [
        ("sapphire-rapids", (2.2, 3, 4), "slower"),
        ("sapphire-rapids", (1.1, 3, 4), "too-close"),
        ("ice-lake", (2.2, 3, 4), "too-close"),
        ("ice-lake", (1.1, 1.2, 1.4), "faster"),
    ],
)
def test_overlapping_ranges_decide_only_if_they_share_their_constants(
    base, platform, ends, verdict
):
    def having(low, estimate, high, **more):
        slowdown = Slowdown(low=low, estimate=estimate, high=high)
        return base.model_copy(update={"slowdown": slowdown, **more})

    after = having(*ends, settings=resolve_settings(platform=platform))
    assert compare(having(1.5, 2, 3), after).results[0].verdict == verdict


def test_runs_are_paired_by_name_and_keep_their_basis(base):
    def swept(*sizes):
        job = Job(target=Target(command=["true"]))
        return measure(job, SettingOptions(), runs=1, warmup=0, sweep={"epc": list(sizes)})

    first, second = swept("1G", "2G"), swept("2G", "4G")
    difference = compare(first, second)
    assert [pair.after.basis for pair in difference.results] == ["emulated"]
    assert len(difference.unmatched) == 2
    assert "not measured on SGX" in "".join(map(str, screen_of(difference)))
    with pytest.raises(BadInput, match="share no entry"):
        compare(base, first)


def test_the_command_writes_a_document_and_never_over_its_inputs(base, tmp_path):
    result, written = tmp_path / "a.json", tmp_path / "difference.json"
    write_result(base, result)
    done = enclavelab("compare", result, result, "--json", written)
    assert (done.returncode, "about the same" in done.stdout) == (0, True)
    assert read_result(written) == compare(base, base)
    refused = enclavelab("compare", result, result, "--json", result)
    assert (refused.returncode, read_result(result)) == (2, base)
    with pytest.raises(BadInput, match="cannot be compared"):
        compare(written, result)


@pytest.mark.parametrize(("after", "status"), [(1.0, 0), (2.0, 0), (4.0, 3), (None, 2)])
def test_fail_if_slower_sets_the_exit_status_and_keeps_the_result(base, tmp_path, after, status):
    true = Job(target=Target(command=["true"]))
    for name, value in (("a", 2.0), ("b", after)):
        slowdown = value and Slowdown(low=value, estimate=value, high=value)
        result = base.model_copy(update={"slowdown": slowdown})
        native = None if value else measure(true, SettingOptions(), on=["native"], runs=1, warmup=0)
        write_result(native or result, tmp_path / name)
    command = ["compare", str(tmp_path / "a"), str(tmp_path / "b")]
    assert run(command) == 0
    assert run([*command, "--fail-if-slower", "--json", str(tmp_path / "c")]) == status
    assert read_result(tmp_path / "c").results


@pytest.mark.parametrize(("limit", "status"), [("1", 3), ("9999x", 0), ("0.5", 2), ("20%", 2)])
def test_max_slowdown_sets_the_exit_status_and_keeps_the_result(batch, limit, status):
    done = enclavelab("predict", "--profile", batch.path, "--max-slowdown", limit, "--json", "-")
    assert done.returncode == status
    assert ("--max-slowdown" in done.stderr) == bool(status)
    if status != 2:
        assert json.loads(done.stdout)["slowdown"]["estimate"] > 1


def test_a_servers_p99_is_compared_and_unlike_rates_are_pointed_out():
    redis = stored("redis")
    base = predict(redis, rate=5000)
    dear = predict(redis, resolve_settings(overrides=["ocall_ns=20us"]), rate=5000)
    (pair,) = compare(base, dear).results
    p99 = next(change for change in pair.figures if change.name == "latency.p99")
    assert p99.before == base.server.latency.enclave.p99_seconds < p99.after
    assert pair.warnings == []
    (pair,) = compare(base, predict(redis)).results
    assert "--rate" in pair.warnings[0]


@pytest.mark.parametrize(("added", "slower", "status"), [(3, 4, 3), (1.4, 4, 0), (3, 1.1, 0)])
def test_the_gate_fails_a_costlier_server_whose_ratio_fell(
    redis, tmp_path, capsys, added, slower, status
):
    before = predict(redis)
    rate = before.server.enclave_throughput / slower
    after = before.model_copy(
        update={
            "slowdown": Slowdown(low=1.1, estimate=1.1, high=1.1),
            "added_cpu_seconds": {name: added * s for name, s in before.added_cpu_seconds.items()},
            "server": before.server.model_copy(update={"enclave_throughput": rate}),
        }
    )
    write_result(before, tmp_path / "a")
    write_result(after, tmp_path / "b")
    assert run(["compare", str(tmp_path / "a"), str(tmp_path / "b"), "--fail-if-slower"]) == status
    assert ("slowdown shrank" in capsys.readouterr().out) == (not status)
