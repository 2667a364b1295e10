"""`enclavelab run`, as a user types it."""

import json
import signal
import socket
import subprocess
import sys

import pytest

import servers
from enclavelab.cli import app
from enclavelab.jobs import read_job
from enclavelab.jobs.ports import accepts
from enclavelab.measure import measure
from enclavelab.results import Measurement, read_result
from support import ENCLAVELAB, enclavelab, eventually

ONCE = ["--runs", "1", "--warmup", "0"]
NATIVE = ["--on", "native", "--warmup", "0", "--json", "-"]


def job_file(folder, script):
    command = json.dumps(["sh", "-c", script])
    path = folder / "job.toml"
    path.write_text(f"[target]\ncommand = {command}\n[parameters]\nn = {{ min = 1, max = 4 }}\n")
    return path


def test_the_default_compares_native_and_emulator_and_keeps_every_run(tmp_path):
    result = enclavelab("run", "--runs", 3, "--json", tmp_path / "out.json", "--", "echo", "hi")
    assert result.returncode == 0, result.stderr
    assert "Slowdown" in result.stdout
    document = read_result(tmp_path / "out.json")
    assert isinstance(document, Measurement)
    native, emulated = document.results
    assert (native.basis, emulated.basis) == ("native", "emulated")
    assert sorted(each.order for each in native.warmup + emulated.warmup) == [0, 1]
    assert sorted(each.order for each in native.samples + emulated.samples) == list(range(2, 8))
    assert native.samples[0].counts == {}
    assert emulated.samples[0].counts["ocalls"] > 0
    assert emulated.comparison.slowdown.low is not None


def test_a_sweep_shares_the_baseline_between_settings(tmp_path):
    job = read_job(job_file(tmp_path, "echo {n} >> log"))
    result = measure(job, runs=1, warmup=0, sweep={"n": ["1", "2"], "epc": ["64M", "1G"]})
    entries = {entry.name: entry for entry in result.results}
    assert sorted((tmp_path / "log").read_text().split()) == ["1"] * 3 + ["2"] * 3
    assert entries["emulator n=2 epc=1G"].comparison.against == "native n=2"
    assert entries["emulator n=2 epc=64M"].settings.values["epc_bytes"] == 64 << 20


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--on emulatr", "Did you mean 'emulator'"),
        ("--on native --on native", "twice"),
        ("--sweep n=1,9", "outside its range"),
        ("--sweep n=1,1", "repeated"),
        ("--sweep n=1,", "empty"),
        ("--sweep caling=exit", "Did you mean 'calling'"),
        ("--sweep calling=exit,nope", "no calling mode"),
        ("--sweep platform=skylake,nope", "nope"),
        ("--calling exitless --sweep RESPONDERS=4,1", "would hang"),
        ("--on native --sweep epc=1G,2G", "changes nothing"),
        ("--cpu-speed 2", "cannot be emulated"),
        ("--cores 1 --calling sse-software", "core of its own"),
        ("--pin load=9999", "Cannot run on processors"),
        ("--pin target=3-1", "not a list"),
        ("--pin server=0", "target=0-3"),
        ("--serve", "needs a port"),
        ("--serve --runs 3", "once"),
        ("--json /no/such/folder/out.json", "Cannot write"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(tmp_path, capsys, flags, message):
    assert app.run(["run", *flags.split(), str(job_file(tmp_path, "touch started"))]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "started").exists()


def test_too_few_responders_refuses_the_whole_run():
    script = (
        "import os, threading\n"
        "r, w = os.pipe()\n"
        "threads = [threading.Thread(target=os.read, args=(r, 1)) for _ in range(4)]\n"
        "for each in threads: each.start()\n"
        "threading.Event().wait(0.5); os.write(w, b'1234')"
    )
    flags = ["--calling", "exitless", "--set", "responders=2", "--timeout", "120", "--json", "-"]
    result = enclavelab("run", *ONCE, *flags, "--", sys.executable, "-I", "-c", script)
    assert (result.returncode, result.stdout) == (2, "")
    assert "would hang" in result.stderr


def test_a_death_fails_one_sample_and_keeps_the_others(tmp_path):
    script = "echo >> log; if [ $(wc -l < log) = 2 ]; then echo boom; kill -KILL $$; fi"
    result = enclavelab("run", *NATIVE, "--runs", 3, job_file(tmp_path, script))
    (entry,) = json.loads(result.stdout)["results"]
    assert [sample["order"] for sample in entry["samples"]] == [0, 2]
    assert [(each["order"], each["output"]) for each in entry["failures"]] == [(1, "")]
    assert result.returncode == 1
    assert "SIGKILL" in result.stderr
    assert "boom" in result.stderr
    assert "| boom" in result.stderr


def test_ctrl_c_keeps_the_finished_samples(tmp_path):
    script = "echo >> log; if [ $(wc -l < log) = 3 ]; then touch stuck; exec sleep 600; fi"
    command = [*ENCLAVELAB, "run", *NATIVE, job_file(tmp_path, script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert eventually((tmp_path / "stuck").exists)
        process.send_signal(signal.SIGINT)
        document = json.load(process.stdout)
    assert (process.returncode, document["interrupted"]) == (130, True)
    assert len(document["results"][0]["samples"]) == 2


def test_every_run_gets_the_same_input(tmp_path):
    (tmp_path / "input").write_text("abc")
    arguments = ["run", *NATIVE, "--runs", 2, job_file(tmp_path, "cat >> log")]
    with open(tmp_path / "input") as file:
        assert enclavelab(*arguments, stdin=file).returncode == 0
    assert (tmp_path / "log").read_text() == "abcabc"
    assert enclavelab(*arguments, input="de").returncode == 0
    assert (tmp_path / "log").read_text() == "abcabcdede"


def test_a_servers_counts_cover_the_load_only(public_path, free_port):
    servers.redis(public_path, free_port)
    load = "redis-benchmark -h {host} -p {port} -t get -n 100 -c 1 --csv"
    flags = ["--on", "emulator", "--load", load, "--json", "-"]
    result = enclavelab("run", *ONCE, *flags, public_path / "job.toml")
    (sample,) = json.loads(result.stdout)["results"][0]["samples"]
    # A read and a write for each request. The 1,000 requests that prepare would add 2,000.
    assert 200 <= sample["counts"]["ocalls"] < 2000


def test_serve_counts_the_users_own_client(public_path, free_port):
    servers.redis(public_path, free_port)
    command = [*ENCLAVELAB, "run", "--serve", "--json", "-", public_path / "job.toml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert f"Serving on 127.0.0.1:{free_port}".encode() in process.stderr.readline()
            with socket.create_connection(("127.0.0.1", free_port)) as client:
                for _ in range(100):
                    client.sendall(b"PING\r\n")
                    assert client.recv(16) == b"+PONG\r\n"
        finally:
            process.send_signal(signal.SIGINT)
        (entry,) = json.load(process.stdout)["results"]
    assert (process.returncode, entry["basis"]) == (0, "emulated")
    assert entry["samples"][0]["counts"]["ocalls"] >= 190
    assert not accepts("127.0.0.1", free_port)


def test_a_hopeless_job_is_given_up(tmp_path):
    result = enclavelab("run", *NATIVE, "--runs", 9, job_file(tmp_path, "exit 3"))
    (entry,) = json.loads(result.stdout)["results"]
    assert (result.returncode, len(entry["failures"])) == (1, 3)


def test_workers_forked_at_the_start_are_not_in_the_window(public_path, free_port):
    job = servers.SERVERS["nginx"](public_path, free_port)
    (entry,) = measure(job, on=["emulator"], runs=1, warmup=0).results
    assert entry.samples[0].added_cpu_seconds["fork"] == 0
