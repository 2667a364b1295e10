"""What a run under Gramine takes from its recording, and what that recording may touch."""

import os
import socket
import subprocess
import sys

import pytest

import runtimes
import users
from enclavelab.jobs import Job
from enclavelab.jobs.launch import no_progress
from enclavelab.jobs.reading import job_from_command_line as command
from enclavelab.measure import take_sample
from enclavelab.measure.backends.registry import open_backend
from enclavelab.runtimes.gramine.running import encrypted
from enclavelab.runtimes.gramine.running.document import get
from support import need

OWN = """\
libos.entrypoint = "/bin/sh"
loader.insecure__use_cmdline_argv = true
fs.mounts = []
sgx.trusted_files = []
"""
FILL = """
from pathlib import Path
from enclavelab.runtimes.gramine.running.encrypted import PrivateMount, _content
for is_large in (False, True):
    mount = PrivateMount(Path.cwd(), "", (Path("in"),), (), frozenset(), is_large)
    print(*sorted({Path(path).name for path in _content(mount)}))
"""
OFFLINE = """
import sys
from enclavelab.jobs import Launch, run_job
from enclavelab.jobs.reading import job_from_command_line
run_job(job_from_command_line(sys.argv[1:]), Launch(on_copy=True, offline=True))
"""


@pytest.fixture(params=["standin", "real"])
def folder(request, tmp_path, monkeypatch):
    if request.param == "real":
        runtimes.use_real("gramine-direct", tmp_path, monkeypatch)
    else:
        runtimes.use_standins(tmp_path / "runtime", monkeypatch)
    (folder := tmp_path / "job").mkdir()
    monkeypatch.chdir(folder)
    return folder


def put(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("text\n")


def output(user, *words, cwd):
    words = [user.python, "-c", *words]
    return subprocess.check_output(words, cwd=cwd, text=True, **user.options)


def system_python():
    """Another may have so many modules to trust that Gramine is slow to start."""
    return need("/usr/bin/python3", "python3")


def web_job(port, serve="", prepare="true"):
    code = (
        f"import http.server as h; {serve or 'pass'}; "
        "h.HTTPServer(('127.0.0.1', {port}), h.SimpleHTTPRequestHandler).serve_forever()"
    )
    fetch = (
        "from urllib.request import urlopen; "
        "got = urlopen('http://127.0.0.1:{port}/www/big.bin').read(); "
        "assert got == open('www/big.bin', 'rb').read()"
    )
    return Job(
        target={"command": [system_python(), "-ISB", "-c", code], "port": port},
        load={"prepare": ["sh", "-c", prepare], "command": [sys.executable, "-c", fetch]},
    )


@pytest.mark.parametrize("excess", ["bytes", "entries"])
def test_of_a_large_folder_the_copy_holds_the_jobs_part(folder, tmp_path, excess):
    kept = "shop.db shop.db-wal shop.idx logs/old/one listed/a"
    put(folder, f"{kept} notes .git/HEAD ../set/rows")
    (folder / "linked").symlink_to(tmp_path / "set")
    if excess == "bytes":
        os.truncate(tmp_path / "set/rows", encrypted.MOST_BYTES + 1)
    else:
        put(folder, " ".join(f".git/{n}" for n in range(encrypted.MOST_ENTRIES)))
    job = command(["sh", "-c", "echo listed/* >> shop.db; echo > logs/new"])
    backend = open_backend("gramine-direct")
    with backend.session(job) as session:
        [copy] = session.launch.cwd.glob("encrypted/*/job")
        held = {str(path.relative_to(copy)) for path in copy.rglob("*") if path.is_file()}
    assert held == set(kept.split())
    assert "over 64 MiB or 2,000 entries" in backend.notes()[-1]


def test_what_cannot_be_read_is_left_out(public_path):
    user = users.nobody(public_path) if os.geteuid() == 0 else users.CURRENT
    put(work := public_path / "work", "in other closed/file locked")
    for name in ("closed", "locked"):
        (work / name).chmod(0)
    assert output(user, FILL, cwd=work) == "in other work\nin work\n"


def test_the_check_of_a_manifest_reaches_no_server_of_the_users(folder):
    (folder / "own").write_text(OWN)
    with socket.create_server(("127.0.0.1", 0)) as database:
        code = f"import socket; socket.create_connection({database.getsockname()})"
        backend = open_backend("gramine-direct", manifest="own")
        backend.build(command([sys.executable, "-c", code]), no_progress)
        database.setblocking(False)
        with pytest.raises(BlockingIOError):
            database.accept()
    assert "could not be made" in backend.notes()[-1]


def test_a_server_is_checked_on_its_own_loopback(folder, free_port):
    put(folder, "www/big.bin")
    (folder / "own").write_text(OWN)
    backend = open_backend("gramine-direct", manifest="own")
    backend.build(web_job(free_port), no_progress)
    [note] = backend.notes()
    assert note.startswith("the job was first recorded")
    assert note.endswith("with no network")


def test_an_ordinary_user_gets_only_a_loopback_too(public_path):
    user = users.nobody(public_path) if os.geteuid() == 0 else users.CURRENT
    code = (
        "import socket as s; own = s.create_server(('127.0.0.1', 0)); "
        "s.create_connection(own.getsockname()); print(s.if_nameindex()[0][1], "
        "len(open('/proc/net/route').readlines()[1:]))"
    )
    assert output(user, OFFLINE, user.python, "-c", code, cwd=public_path) == "lo 0\n"


@pytest.mark.parametrize("serve", ["", "open('log', 'w')"])
def test_a_file_that_the_preparing_step_makes_is_served(folder, free_port, serve):
    job = web_job(free_port, serve, "mkdir -p www; head -c 9999 /dev/urandom > www/big.bin")
    for _ in ("missing", "stale"):
        backend = open_backend("gramine-direct")
        take_sample(job, backend)
        assert "as allowed files" in backend.notes()[-1]
        assert "big.bin" not in str(get(backend.document, "sgx.trusted_files"))


def test_a_file_that_the_job_makes_under_another_name_is_its_own(folder):
    code = (
        "import os; os.mkdir('new'); open('new/f', 'w').write('made'); os.rename('new', 'done'); "
        "print(open('done/f').read())"
    )
    backend = open_backend("gramine-direct")
    job = command([system_python(), "-ISB", "-c", code, "done/f"])
    backend.build(job, no_progress)  # Gramine renames no encrypted folder, so it is not run.
    assert "done/f" not in str(get(backend.document, "sgx.trusted_files"))
    assert not get(backend.document, "sgx.allowed_files")
