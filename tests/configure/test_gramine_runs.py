"""Generated manifests under a real gramine-direct, with no edit."""

import re
import shutil
import subprocess

import pytest

import under_gramine
from enclavelab.core.units import parse_size
from enclavelab.jobs import Job, run_job
from support import need

pytestmark = pytest.mark.skipif(
    not shutil.which("gramine-direct"), reason="gramine-direct is not on PATH"
)
_POOL = """
import os, threading
gate = threading.Barrier(17)
def work():
    held = bytearray(8 << 20)
    gate.wait(), gate.wait()
[threading.Thread(target=work).start() for _ in range(16)], gate.wait()
print(*(line for line in open("/proc/self/status") if "VmPeak" in line))
print("tasks", len(os.listdir("/proc/self/task"))), gate.wait()
"""


@pytest.mark.parametrize("name", under_gramine.PROGRAMS)
def test_the_program_runs_its_load(name, public_path):
    job = under_gramine.job_for(name, public_path)
    under_gramine.prepared(job, public_path)
    outcome = run_job(job, under_gramine.launch(public_path))
    copy = under_gramine.copy_of(public_path, public_path / "out")
    if name == "sqlite3":
        assert "rows|200" in outcome.output
        assert b"SQLite format" not in (copy / "made.db").read_bytes()
    elif name == "python":
        assert "read back the input" in outcome.output
        assert b"the input" not in (copy / "made/0").read_bytes()
    else:
        assert outcome.load.operations > 0


def test_the_sizes_hold_what_gramine_reports(public_path):
    (public_path / "pool.py").write_text(_POOL)
    command = [need("/usr/bin/python3", "python3"), "-S", "pool.py"]
    job = Job(target={"command": command, "cwd": str(public_path), "timeout": 60})
    _, configuration = under_gramine.prepared(job, public_path)
    values = {value.key: value.value for value in configuration.values}
    output = run_job(job, under_gramine.launch(public_path)).output
    peak = int(re.search(r"VmPeak:\s*(\d+)", output)[1]) * 1024
    threads = int(re.search(r"tasks (\d+)", output)[1])
    assert peak < parse_size(values["sgx.enclave_size"]) < 4 * peak
    assert threads + 3 < int(values["sgx.max_threads"]) < 2 * threads


@under_gramine.needs_gramine
def test_nginx_serves_tls_with_a_key_that_the_host_cannot_read(public_path):
    job = under_gramine.job_for("nginx", public_path)
    make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=x -keyout key.pem -out cert.pem"
    subprocess.run([need("openssl", "openssl"), *make.split()], cwd=public_path, check=True)
    settings = public_path / "nginx.conf"
    tls = "ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;"
    settings.write_text(settings.read_text().replace("reuseport;", tls))
    load = {"command": ["ab", "-q", "-n", "20", "https://{host}:{port}/index.html"]}
    job = Job(target=job.target, load=load)
    _, configuration = under_gramine.prepared(job, public_path)
    assert str(public_path / "key.pem") not in configuration.host_readable
    (public_path / "key.pem").unlink()
    assert run_job(job, under_gramine.launch(public_path)).load.operations == 20
