"""The published programs. Their kept output is always read, and they run wherever installed."""

import csv
import io
import json
import os
import subprocess
from dataclasses import replace

import pytest

from enclavelab.bench import bench
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.core.units import KIB, MIB
from enclavelab.jobs import Outcome
from enclavelab.jobs.loads.reader import LoadReader
from enclavelab.measure.sampling import make_sample
from enclavelab.platforms import SettingOptions
from enclavelab.report.csv import csv_text
from enclavelab.report.terminal import show
from enclavelab.report.views import records_of
from enclavelab.report.views.suite_plan import listing, plan_blocks
from enclavelab.research.claims import NoFigure
from enclavelab.research.suite.analysis import analyze
from enclavelab.research.suite.originals import installed_original, libsvm, original_of
from enclavelab.research.suite.papers.lab import Lab
from enclavelab.research.suite.running import planned, run_plan
from enclavelab.research.suite.selection import all_workloads, select
from enclavelab.research.suite.workload import CaseRequest
from enclavelab.runtimes.backend import Totals
from support import ROOT, enclavelab, need

KEPT = ROOT / "tests/samples/originals"
WITH_ORIGINALS = [name for name, each in all_workloads().items() if original_of(each)]
NATIVE = {"on": ["native"], "quick": True}


def kept(name):
    return (KEPT / f"{name}.txt").read_text()


def cases(name, folder, size="", path="/bin/original", quick=True, epc=16 * MIB):
    workload, request = all_workloads()[name], CaseRequest(size, epc, folder, quick=quick)
    return [original_of(workload).case(str(path), k, request) for k in workload.cases(request)]


def read(case, text="", load=None):
    outcome = Outcome(0, 0, 2 * 10**9, 1.0, None, load=load, raw_output=f"banner\n{text}bye\n")
    return case.read(make_sample(outcome, Totals()), outcome)


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def iozone(tmp_path, monkeypatch):
    """A stand-in that prints what the real one did."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return script(tmp_path / "iozone", f"cat {KEPT}/iozone.txt")


@pytest.mark.parametrize("name", WITH_ORIGINALS)
@pytest.mark.parametrize("quick", [True, False])
def test_every_case_of_a_rewrite_has_one_that_runs_no_kernel(tmp_path, name, quick):
    workload = all_workloads()[name]
    for program in workload.programs:
        need(program, program)
    for size in workload.sizes or [""]:
        found = cases(name, tmp_path, size, quick=quick)
        assert found
        for case in found:
            assert (case.job.load or case.job.target).command[0].startswith("/bin/")


@pytest.mark.parametrize("name", ["gauge/openssl", "gauge/svm", "gauge/xsbench"])
@pytest.mark.parametrize("epc", [16 * MIB, 93 * MIB, 512 * MIB])
def test_sizes_follow_the_epc(tmp_path, name, epc):
    for size, share in (("low", 2 / 3), ("medium", 1), ("high", 4 / 3)):
        (case,) = cases(name, tmp_path, size, epc=epc)
        assert case.footprint_bytes == pytest.approx(share * epc, rel=0.03)


def test_iozones_time_is_that_of_its_two_rates(tmp_path):
    case = cases("gauge/io", tmp_path)[0]
    sample = read(case, kept("iozone"))
    assert sample.extra["write_bytes_per_second"] == 176772 * KIB
    assert sample.extra["read_bytes_per_second"] == 13824615 * KIB
    assert sample.seconds == pytest.approx(16384 / 176772 + 16384 / 13824615)
    assert (sample.whole_seconds, sample.operations) == (2, 8)
    with pytest.raises(JobFailed, match="IOzone printed no figures"):
        read(case, kept("iozone").partition("13824615")[0])


def test_lmbenchs_megabytes_are_millions(tmp_path):
    case = cases("lmbench/read", tmp_path)[0]
    size = int(case.job.target.command[-2])
    sample = read(case, kept("bw_mem"))
    assert sample.extra["bytes_per_second"] == pytest.approx(41363.52e6)
    assert sample.seconds == pytest.approx(size / 41363.52e6)


def test_each_latency_is_read_from_its_own_line(tmp_path):
    text = kept("lat_rand") + "".join(
        kept(f"lat_syscall-{name}") for name in ("null", "read", "write", "stat", "fstat", "open")
    )
    found = [*cases("lmbench/rand", tmp_path), *cases("lmbench/syscall", tmp_path)]
    latencies = {case.point["operation"]: read(case, text).extra["latency_ns"] for case in found}
    assert latencies == pytest.approx(
        {"drand48": 12.13, "lrand48": 10.7, "getppid": 323.3, "read": 333.6, "write": 286.5}
        | {"stat": 1213.3, "fstat": 461.4, "open-close": 2917.6}
    )
    assert found[0].job != found[1].job  # or they would share a native run
    with pytest.raises(JobFailed, match="a call failed with 'file: No such file"):
        read(found[-1], kept("lat_syscall-missing") + text)


def test_xsbench_must_give_the_checksum_of_another_search(tmp_path):
    path = script(tmp_path / "XSBench", f"cat {KEPT}/xsbench.txt; exit 1")
    (case,) = cases("gauge/xsbench", tmp_path, "paper-low", path)
    assert " ".join(case.job.target.command).endswith("-g 149 -l 100 -G unionized")
    assert original_of(all_workloads()["gauge/xsbench"]).version(str(path)) == "20"
    assert read(case, kept("xsbench")).extra["lookups_per_second"] == 20662
    with pytest.raises(JobFailed, match="checksum 306, not 305"):
        read(case, kept("xsbench").replace(": 305", ": 306"))


@pytest.mark.parametrize(("status", "fails"), [(1, False), (4, True)])
def test_only_xsbenchs_status_for_an_unknown_checksum_passes(tmp_path, monkeypatch, status, fails):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    script(tmp_path / "XSBench", f"cat {KEPT}/xsbench.txt; exit {status}")
    (entry,) = bench(["gauge/xsbench"], **NATIVE).results
    assert (bool(entry.failures), entry.original) == (fails, "XSBench 20")


@pytest.mark.parametrize(
    ("name", "size", "sample", "rate", "cause"),
    [
        ("parallel/memcached", "", "memtier", 27004.22, "missed keys"),
        ("gauge/memcached", "high", "ycsb", 159.2357, "failed operations"),
    ],
)
def test_a_load_fails_if_records_are_missing(tmp_path, name, size, sample, rate, cause):
    need("memcached", "memcached")
    case = cases(name, tmp_path, size, f"/bin/{original_of(all_workloads()[name]).command}")[0]

    def run(text):
        load = LoadReader(case.job.load.command).read(text, "", 1, case.job.load.metrics)
        return read(case, load=load)

    assert run(kept(sample)).throughput == pytest.approx(rate)
    with pytest.raises(JobFailed, match=cause):
        run(kept(f"{sample}-misses"))


def run_by_hand(name, program, package, folder):
    (case,) = cases(name, folder, "low", need(program, package), epc=MIB)
    case.prepare()
    return case, subprocess.check_output(case.job.target.command, text=True)


def test_openssls_output_is_compared_with_the_plain_text(tmp_path):
    case, _ = run_by_hand("gauge/openssl", "openssl", "openssl", tmp_path)
    assert read(case).operations == 64 * KIB
    (tmp_path / "decrypted").write_bytes((tmp_path / "encrypted").read_bytes())
    with pytest.raises(JobFailed, match="not what was encrypted"):
        read(case)
    case.prepare()
    assert not (tmp_path / "decrypted").exists()


def test_libsvms_model_must_be_the_optimum(tmp_path):
    case, text = run_by_hand("gauge/svm", "svm-train", "libsvm-tools", tmp_path)
    assert read(case, text).extra["objective"] < 0
    model, data = (tmp_path / "model").read_text(), libsvm.examples(200, 128, 0)
    assert libsvm.flaw(model, *data) is None
    assert "optimum" in libsvm.flaw(model, *libsvm.examples(200, 128, 1))
    assert "optimum" in libsvm.flaw(model.replace("\nrho ", "\nrho 0.5\nwas "), *data)
    assert "constraints" in libsvm.flaw(model.replace("\n1 1:", "\n0.5 1:", 1), *data)
    assert "cannot be read" in libsvm.flaw(model[: len(model) // 2], *data)


@pytest.mark.parametrize("name", WITH_ORIGINALS)
def test_an_installed_original_runs_at_the_size_asked_for(name):
    workload = all_workloads()[name]
    if not (version := installed_original(workload)):
        pytest.skip(f"{original_of(workload).name} is not installed")
    result = bench([name], SettingOptions(epc=12 * MIB), **NATIVE)
    result.raise_if_failed()
    for entry in result.results:
        assert (entry.program, entry.original) == ("original", version)
        assert entry.samples[0].throughput > 0
        if entry.size and (peak := entry.samples[0].peak_resident_bytes):
            assert peak == pytest.approx(16 * MIB, rel=0.2)


def test_every_output_says_which_program_ran(iozone, tmp_path, capsys):
    names = ["gauge/io", "gauge/empty"]
    files = {kind: tmp_path / f"out.{kind}" for kind in ("json", "csv", "html")}
    flags = [word for kind, path in files.items() for word in (f"--{kind}", path)]
    done = enclavelab("bench", *names, "--quick", "--on", "native", *flags)
    assert done.returncode == 0, done.stderr
    expected = [("original", "IOzone 3.489"), ("rewrite", None)]
    entries = json.loads(files["json"].read_text())["results"]
    assert [(each["program"], each["original"]) for each in entries] == expected
    rows = csv.DictReader(io.StringIO(files["csv"].read_text()))
    assert [(row["program"], row["original"] or None) for row in rows] == expected
    for text in (done.stdout, files["html"].read_text()):
        assert "gauge/io: IOzone 3.489" in text
        assert "gauge/empty: our own code" in text
    with planned(names, **NATIVE) as plan:
        views = [listing(select(names)), plan_blocks(plan)]
    for blocks in views:
        show(blocks)
        text = " ".join(capsys.readouterr().out.split())
        assert "the original, IOzone 3.489" in text
        assert ": our rewrite" in text


def test_a_users_own_job_is_neither(tmp_path):
    (tmp_path / "a.toml").write_text('[target]\ncommand = ["true"]\n')
    result = bench([str(tmp_path / "a.toml")], program="original", **NATIVE)
    assert result.results[0].program is None
    assert "program" not in csv_text(records_of(result)).splitlines()[0].split(",")


def programs(**options):
    with planned(["gauge/openssl", "gauge/bfs"], **NATIVE, **options) as plan:
        steps = [step for stage in plan.stages for step in stage.steps]
        labels = [step.variant.labels for step in steps]
        found = {(each["workload"][6:], each["form"]): each["program"] for each in labels}
        return found, {each.reason for each in plan.skipped}


def test_forms_are_compared_on_one_program():
    need("openssl", "openssl")
    both = ["whole", "ported"]
    assert programs()[0] == {("openssl", "whole"): "original", ("bfs", "whole"): "rewrite"}
    assert set(programs(program="rewrite")[0].values()) == {"rewrite"}
    assert set(programs(forms=both)[0].values()) == {"rewrite"}
    assert programs(forms=both, program="original") == (
        {("openssl", "whole"): "original"},
        {"only our rewrite has a ported form", "there is only our rewrite of it"},
    )
    with pytest.raises(BadInput, match="no program 'orignal'"):
        programs(program="orignal")


def test_a_forced_original_that_is_missing_is_not_replaced(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    if installed_original(all_workloads()["gauge/xsbench"]):
        pytest.skip("XSBench is in a system folder")
    with pytest.raises(BadInput, match="XSBench is not installed"):
        bench(["gauge/xsbench"], program="original", **NATIVE)


def test_the_analysis_sets_no_port_against_an_original():
    result = bench(["gauge/openssl"], SettingOptions(epc=MIB), forms=["whole", "ported"], **NATIVE)
    whole, port = result.results
    port = port.model_copy(update={"on": "emulator"})
    other = whole.model_copy(update={"program": "original", "original": "OpenSSL 3"})
    assert len(analyze(result.model_copy(update={"results": [whole, port]})).overheads) == 1
    assert analyze(result.model_copy(update={"results": [other, port]})).overheads == []


def test_a_lab_gives_either_program():
    need("openssl", "openssl")
    result = bench(["gauge/empty"], **NATIVE)
    with planned(["gauge/openssl"], **NATIVE) as plan:
        lab = Lab(plan, result, lambda _: None)
        assert lab.cases("gauge/openssl", "low")[0].original is None
        (case,) = lab.cases("gauge/openssl", "low", program="original")
        assert list(lab.programs) == ["our rewrite", case.original]
        forced = Lab(replace(plan, program="original"), result, lambda _: None)
        with pytest.raises(NoFigure, match="OpenSSL itself has no ported form"):
            forced.cases("gauge/openssl", "low", "ported")


def test_resuming_never_mixes_programs(iozone):
    def resumed(**options):
        def stop(result):
            raise InterruptedError(result.resumed)

        with planned(["gauge/io"], **NATIVE, **options) as plan:
            try:
                run_plan(plan, save=stop)
            except InterruptedError as stopped:
                return stopped.args[0]

    assert [resumed(), resumed(program="rewrite"), resumed(program="original")] == [0, 0, 1]
    script(iozone, f"cat {KEPT}/iozone.txt # another build of the same version")
    assert resumed() == 0
