"""A load must reach its server, by whichever of the server's sockets."""

import socket
import sys

import pytest

from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Job, connections, run_job
from enclavelab.processes.copies.copy import throwaway_copy
from support import enclavelab, find_free_port, need

START = """
import os, select, socket, struct, sys, time
port, other = map(int, sys.argv[1:3])
def tcp(port): return socket.create_connection(("127.0.0.1", port))
def unix(name):
    client = socket.socket(socket.AF_UNIX)
    client.connect(name)
    return client
def ask(client): client.send(b"?"); client.recv(1); return client
"""
# It wakes all the time, as servers do, and is slow to take its first connection.
SERVER = """
listeners = [socket.create_server("my.sock", family=socket.AF_UNIX)]
datagrams, clients = [], []
{more}
listeners.append(socket.create_server(("127.0.0.1", port)))
time.sleep(0.1)
while True:
    for each in select.select(listeners + datagrams + clients, [], [], 0.01)[0]:
        try:
            if each in listeners: clients.append(each.accept()[0])
            elif each in datagrams: each.sendto(*each.recvfrom(9))
            elif not each.send(each.recv(9)): raise OSError
        except OSError: clients.remove(each); each.close()
"""
UDP = "socket.socket(type=socket.SOCK_DGRAM)"
RESET = "setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))"
REACHING = {
    "tcp": ("", "ask(tcp(port))"),
    "reset": ("", f"ask(tcp(port)).{RESET}"),
    "unix": ("", "ask(unix('my.sock'))"),
    "abstract": (
        "listeners.append(socket.create_server('\\0%d' % port, family=socket.AF_UNIX))",
        "ask(unix('\\0%d' % port))",
    ),
    "udp": (
        f"datagrams.append({UDP}); datagrams[0].bind(('127.0.0.1', other))",
        f"client = {UDP}; client.connect(('127.0.0.1', other)); ask(client)",
    ),
    "second-port": (
        "listeners.append(socket.create_server(('127.0.0.1', other)))",
        "ask(tcp(other))",
    ),
}


def job(folder, load, more="", prepare=None, other=None):
    port = find_free_port()

    def command(name, code):
        (folder / name).write_text(START + code)
        return [sys.executable, "-IS", str(folder / name), str(port), str(other)]

    other = other or find_free_port()
    target = {"command": command("server.py", SERVER.format(more=more)), "port": port}
    steps = {"command": command("load.py", load)}
    if prepare:
        steps["prepare"] = command("prepare.py", prepare)
    return Job(target=target | {"cwd": str(folder)}, load=steps | {"cwd": str(folder)})


@pytest.mark.parametrize("way", REACHING)
def test_one_request_is_enough(tmp_path, way):
    more, load = REACHING[way]
    assert run_job(job(tmp_path, load, more)).exit_status == 0


def test_a_unix_socket_in_a_throwaway_copy(tmp_path):
    reaching = job(tmp_path, REACHING["unix"][1])
    with throwaway_copy([tmp_path]):
        assert run_job(reaching).exit_status == 0


def test_neither_the_probe_nor_the_preparing_step_counts(tmp_path):
    with pytest.raises(JobFailed, match="The load never reached"):
        run_job(job(tmp_path, "time.sleep(0.3)"))
    (tmp_path / "my.sock").unlink()
    with pytest.raises(JobFailed, match="The load never reached"):
        run_job(job(tmp_path, "pass", prepare="ask(tcp(port)); ask(unix('my.sock'))"))


def test_a_load_on_another_server_fails(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as wrong:
        astray = job(tmp_path, "tcp(other).send(b'a request')", other=wrong.getsockname()[1])
        with pytest.raises(JobFailed, match="The load never reached"):
            run_job(astray)


def test_a_kernel_that_does_not_tell_fails_no_good_load(tmp_path, monkeypatch):
    def refuse():
        raise FileNotFoundError

    monkeypatch.setattr(connections, "open_connections", refuse)
    assert run_job(job(tmp_path, "ask(tcp(port))")).exit_status == 0


@pytest.mark.parametrize(
    "words", ["predict --max-slowdown 2", "advise", "record -o a.profile", "run --on emulator"]
)
def test_no_command_passes_such_a_load(tmp_path, free_port, words):
    server = [need("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port", free_port]
    options = ["--port", free_port, "--load", "sleep 0.2"]
    done = enclavelab(*words.split(), *options, "--", *server, cwd=tmp_path)
    assert done.returncode != 0
    assert "The load never reached redis-server" in done.stdout + done.stderr
    assert not list(tmp_path.glob("*.profile"))
