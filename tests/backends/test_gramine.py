"""The exact commands and files of the Gramine backends, and what only the real one can show."""

import json
import tomllib
from pathlib import Path

import pytest

import runtimes
import servers
from enclavelab.core.errors import BadInput, JobFailed
from enclavelab.jobs import Launch
from enclavelab.jobs.reading import job_from_command_line as command
from enclavelab.measure import take_sample
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import resolve_settings
from enclavelab.runtimes.gramine.running import sgx as gramine_sgx

TEMPLATE = """\
libos.entrypoint = "{{ program }}"
loader.insecure__use_cmdline_argv = true
fs.mounts = []
sgx.enclave_size = "256M"
sgx.trusted_files = ["file:input"]
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "job").mkdir()
    (folder / "input").write_text("plain\n")
    (folder / "own.template").write_text(TEMPLATE)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def calls(folder, tmp_path, monkeypatch):
    log = runtimes.use_standins(tmp_path / "runtime", monkeypatch)

    def of(tool):
        lines = map(json.loads, log.read_text().splitlines())
        return [arguments for name, *arguments in lines if name == tool]

    return of


def own(name="gramine-sgx", settings=None, **options):
    options = {"manifest": "own.template", "defines": {"program": "/bin/echo"}} | options
    return open_backend(name, settings, launch=Launch(output="capture"), **options)


def run(backend, *words):
    outcomes = []
    sample = take_sample(command(words or ["echo", "hi"]), backend, on_outcome=outcomes.append)
    return sample, outcomes[0].output


def debug_build(tmp_path):
    (loader := tmp_path / "runtime" / "loader").write_text("Total SGX stats")
    with (tmp_path / "runtime" / "bin" / "gramine-sgx").open("a") as launcher:
        launcher.write(f"PAL_CMD={loader}\n")


def test_it_renders_signs_and_runs_the_users_template(calls, monkeypatch):
    monkeypatch.setenv("GDB", "1")
    settings = resolve_settings(calling="exitless", overrides=["responders=3"])
    backend = own(settings=settings, configuration={"sgx.max_threads": "9"})
    sample, output = run(backend, "echo", "{{ x }}", "")
    assert (output, backend.basis) == ("{{ x }}", "hardware")
    assert sample.startup_seconds > 0
    app, *arguments = calls("gramine-sgx")[-1]
    assert arguments == ["{{ x }}", ""]
    [[key]] = calls("gramine-sgx-gen-private-key")
    files = ["--manifest", f"{app}.manifest", "--output", f"{app}.manifest.sgx", "--key", key]
    assert files in calls("gramine-sgx-sign")
    sgx = tomllib.loads(Path(f"{app}.manifest.sgx").read_text())["sgx"]
    assert (sgx["max_threads"], sgx["insecure__rpc_thread_num"]) == (9, 3)


def test_it_signs_again_only_when_something_changed(calls, folder, tmp_path):
    server = command(["echo"], port=1)  # which needs no second enclave, to time start-up by

    def signatures():
        own().build(server, lambda _: None)
        return len(calls("gramine-sgx-sign"))

    key = tmp_path / "runtime" / "config" / "gramine" / "enclave-key.pem"
    key.parent.mkdir(parents=True)
    key.write_text("stand-in key")
    assert signatures() == signatures() == 1
    changes = {
        folder / "input": "changed",
        key: "stand-in key 2",
        tmp_path / "runtime" / "gramine-version": "1.10",
    }
    for count, (path, text) in enumerate(changes.items(), 2):
        path.write_text(text)
        assert signatures() == count


def test_too_few_thread_slots_name_the_key(calls):
    with pytest.raises(JobFailed, match=r"thread slots.\nRaise sgx.max_threads"):
        run(own(configuration={"sgx.max_threads": 2}))
    with pytest.raises(BadInput, match=r"sgx.max_threads: Gramine starts a thread of its own"):
        run(own(configuration={"sgx.max_threads": 1}))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("256M", "3G", r"own.template, line 4, sgx.enclave_size"), ("[]", "[", r"template, line \d")],
)
def test_a_bad_manifest_gets_its_line(calls, folder, old, new, message):
    (folder / "own.template").write_text(TEMPLATE.replace(old, new))
    with pytest.raises(BadInput, match=message):
        run(own())


def test_what_gramine_cannot_do_is_refused(calls, tmp_path):
    with pytest.raises(BadInput, match="cannot make exitless calls"):
        own("gramine-direct", resolve_settings(calling="exitless"))
    with pytest.raises(BadInput, match=r'^sgx.enclave_size: "banana"'):
        run(own(configuration={"sgx.enclave_size": "banana"}))
    (tmp_path / "runtime" / "gramine-version").write_text("1.7")
    with pytest.raises(BadInput, match=r"older than Gramine 1\.8"):
        own()


def test_a_servers_statistics_cover_the_loads_window(calls, tmp_path, public_path, free_port):
    debug_build(tmp_path)
    sample = take_sample(servers.redis(public_path, free_port), open_backend("gramine-sgx"))
    assert (sample.counts["ocalls"], sample.counts["async_exits"]) == (1000, 5)


def test_a_release_build_is_not_asked_for_statistics(tmp_path):
    (loader := tmp_path / "loader").write_text("Total SGX stats; is specified in non-debug mode")
    assert not gramine_sgx.built_with_statistics(loader)


def test_only_the_totals_of_processes_count():
    lines = ("EENTERs:  2", "EEXITs:  3", "AEXs:  4", "sync signals:  5", "async signals:  6")
    block = "".join(f"  # of {line}\n" for line in lines)
    total = f"(host_thread.c:45) ----- Total SGX stats for process 7 -----\n{block}"
    log = f"----- SGX stats for thread 7 -----\n{block}{total}{total}"
    assert list(gramine_sgx.read_counts(log).values()) == [4, 6, 8, 10, 12]


def test_inputs_are_converted_into_a_private_copy(calls, folder):
    run(open_backend("gramine-direct"), "sh", "-c", "echo more >> input")
    [[*_, copy]] = calls("gramine-sgx-pf-crypt")
    manifest = tomllib.loads(Path(calls("gramine-direct")[-1][0] + ".manifest").read_text())
    [mount] = [mount for mount in manifest["fs"]["mounts"] if mount.get("type") == "encrypted"]
    assert mount["uri"].startswith(f"file:{copy}/")


def test_the_real_gramine_reads_the_copy_and_spares_the_original(folder, tmp_path, monkeypatch):
    runtimes.use_real("gramine-direct", tmp_path, monkeypatch)
    backend = open_backend("gramine-direct", launch=Launch(output="capture"))
    script = "echo more >> input; echo last >> log; : > empty; exec cat input empty log"
    for _ in range(2):
        assert run(backend, "sh", "-c", script)[1] == "plain\nmore\nlast"
    assert (folder / "input").read_text() == "plain\n"
    assert not (folder / "log").exists()
