"""`enclavelab simulate`: its screens, its bytes and its refusals."""

import json
import os
import shlex
import signal
import subprocess

import psutil
import pytest

from enclavelab.cli.app import run
from enclavelab.core.errors import BadInput
from enclavelab.research.chip import simulate
from enclavelab.research.chip.settings import CHIP, defaults, largest
from enclavelab.results import read_result
from support import ENCLAVELAB, enclavelab, eventually

SMALL = ["simulate", "--workload", "database", "--cores", "8", "--set", "database.requests=32"]


def test_the_same_seed_gives_the_same_bytes_on_any_number_of_processors(tmp_path):
    def written(seed, **options):
        trace = tmp_path / "trace.json"
        chosen = ["--design", "ex-l,sse-oncpu", "--seed", seed, "--trace", trace]
        ran = enclavelab(*SMALL, *chosen, "--json", "-", check=True, **options)
        return json.dumps(json.loads(ran.stdout) | {"machine": None}), trace.read_bytes()

    def on_one_processor():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    first = written(1)
    assert written(1, preexec_fn=on_one_processor) == first
    assert written(2)[1] != first[1]


def test_the_document_repeats_and_reads_back(tmp_path):
    paths = [tmp_path / "first.json", tmp_path / "second.json"]
    for path in paths:
        assert run([*SMALL, "--design", "ex-l", "--workers", "8", "--json", str(path)]) == 0
    assert paths[0].read_bytes() == paths[1].read_bytes()
    document = json.loads(paths[0].read_text())
    assert (document["kind"], document["basis"]) == ("simulation", "simulated")
    [result] = document["results"]
    case = [result[key] for key in ("workload", "boundary", "design", "workers")]
    assert case == ["database", "sgx", "ex-l", 8]
    assert read_result(paths[0]).results[0].breakdown == result["breakdown"]


@pytest.mark.parametrize(
    ("arguments", "start", "parts"),
    [
        (SMALL, "Simulated database, sgx: at 8 workers", ["of bl", "sharing", "DRAM", "216,000"]),
        (
            [*SMALL, "--workers", "1,2,3,4,5,6,7", "--sweep", "l2.slice_bytes=64K,1M"],
            "Simulated database, sgx: at 7 workers",
            ["l2.slice_bytes = 64 KiB", "l2.slice_bytes = 1 MiB"],
        ),
        (
            [*SMALL, "--design", "ex-b", "--platform", "ice-lake"],
            "Simulated database, sgx: at 8 workers, ex-b has a throughput of",
            ["ice-lake", "total"],
        ),
        (
            ["simulate", "--paper", *SMALL[3:], "--set", "server.requests=8"],
            "Paper     Our simulated figures",
            ["Figure 9", "Figure 11", "reorder buffer", "store queue", "\nClaims "],
        ),
    ],
)
def test_a_screen_starts_with_its_conclusion_and_fits(capsys, arguments, start, parts):
    assert run(arguments) == 0
    screen = capsys.readouterr().out
    assert screen.startswith(start)
    assert [part for part in parts if part not in screen] == []
    assert max(map(len, screen.splitlines())) <= 80


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--set core.l1d_bytes=1000", "core.l1d_bytes"),
        ("--set l2.nhp_slice_bytes=1000", "l2.nhp_slice_bytes"),
        ("--set core.clock_hz=0", "core.clock_hz"),
        ("--set engine.offcpu_clock_hz=0", "engine.offcpu_clock_hz"),
        ("--set server.requests=0", "server.requests"),
        ("--set l2.way=4", "l2.ways"),
        ("--set l2.ways=many", "l2.ways"),
        ("--sweep l2.ways=8,0", "l2.ways"),
        ("--sweep workers=1,2", "--workers"),
        ("--cores 100000", "cores is 100000"),
        ("--cores -1", "not negative"),
        ("--set line_bytes=1e999", "line_bytes"),
        ("--set line_bytes=8G", "line_bytes"),
        ("--set line_bytes=32", "Set word_bytes to line_bytes or less"),
        ("--set dram.bytes_per_second=fast", "a rate such as 10GB/s"),
        ("--cores 0", "cores is 0"),
        ("--cores 8 --set cores=16", "cores is given twice"),
        ("--workers 65", "workers is 65"),
        ("--workers 4,x", "workers"),
        ("--design sse-software-1-1 --workers 64", "room for 32"),
        ("--design exl", "ex-l"),
        ("--workload databse", "database"),
        ("--boundary tdx", "tdx"),
        ("--platform skylake --set enclave.transition_cycles=1", "enclave.transition_cycles"),
        ("--paper --design bl", "--design"),
        ("--paper --platform skylake", "--platform"),
        ("--trace trace.json", "at most 10"),
        ("--chip chip.toml", "chip.toml: There is no setting 'l2.colour'"),
        ("--chip chip.toml --json chip.toml", "chip.toml"),
        ("--chip missing.toml", "missing.toml"),
        ("--profile chip.toml", "chip.toml"),
        ("--profile chip.toml --workload server", "--workload"),
    ],
)
def test_bad_input_is_refused_by_name(capsys, monkeypatch, tmp_path, arguments, named):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chip.toml").write_text("[l2]\ncolour = 1\n")
    assert run(["simulate", *shlex.split(arguments)]) == 2
    output = capsys.readouterr()
    assert named in output.err
    assert (output.out, len(output.err.splitlines()) <= 2) == ("", True)
    assert os.listdir() == ["chip.toml"]


def test_every_setting_of_the_chip_runs_or_is_refused_by_name_at_both_ends():
    misnamed = {}
    for name in defaults(CHIP):
        for value in (0, largest(name)):
            overrides = {"database.requests": 1, name: value}
            try:
                simulate("database", designs=["sse-oncpu"], workers=[1], overrides=overrides)
            except BadInput as error:
                misnamed |= {} if name in str(error) else {name: str(error)}
    assert misnamed == {}


def test_ctrl_c_stops_it_and_writes_nothing(tmp_path):
    output = tmp_path / "result.json"
    endless = ["simulate", "--set", "server.requests=1000000000", "--json", output]
    with subprocess.Popen([*ENCLAVELAB, *endless], stderr=subprocess.PIPE, text=True) as process:
        try:
            threads = psutil.Process(process.pid).threads
            assert eventually(
                lambda: any(t.id != process.pid and t.user_time > 0.2 for t in threads())
            )
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1] == "Interrupted.\n"
        finally:
            process.kill()
    assert (process.returncode, output.exists()) == (130, False)
