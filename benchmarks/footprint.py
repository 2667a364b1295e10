"""How many pages real servers touch for one request, against the user time that it takes.

    .venv/bin/python benchmarks/footprint.py

An exit from an enclave empties the TLB, so each of those pages misses again. The kernel's accessed
bits are cleared before a request and counted after it, with huge pages off. The median of several
requests counts. User time is the mean over a second of requests on one connection.
"""

import ctypes
import getpass
import re
import shutil
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

PR_SET_THP_DISABLE = 41
HTTP = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
NODE = "require('http').createServer((_, r) => r.end('hello')).listen(PORT, '127.0.0.1')"
PYTHON = """
from http.server import *
class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_GET(self):
        self.send_response(204)
        self.end_headers()
    def log_message(*_): pass
HTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
"""
NGINX = """
daemon off; master_process off; pid pid; error_log stderr; events {}
http { access_log off; keepalive_requests 9999999;
       server { listen 127.0.0.1:PORT; return 200 hello; } }
"""


def mysql(body: bytes, sequence: int = 0) -> bytes:
    return struct.pack("<I", len(body) | sequence << 24) + body


def servers(folder: Path) -> dict[str, tuple[list[str], list[bytes], dict[str, bytes]]]:
    """Each one's command, what opens a session, and its requests. b"" awaits a greeting."""
    data = ["--no-defaults", f"--datadir={folder / 'data'}", f"--user={getpass.getuser()}"]
    (folder / "data/test").mkdir(parents=True)
    login = struct.pack("<IIB23x", 0x8208, 1 << 24, 8) + b"root\0\0test\0"
    table = (
        b"\3create table t (k int primary key, v text) select seq k, md5(seq) v from seq_1_to_9999"
    )
    return {
        "memcached": (
            ["memcached", "-l", "127.0.0.1", "-p", "PORT", "-t", "1", "-u", getpass.getuser()],
            [b"set k 0 0 1\r\nv\r\n"],
            {"get": b"get k\r\n"},
        ),
        "redis": (
            ["redis-server", "--bind", "127.0.0.1", "--port", "PORT", "--save", ""],
            [b"set k v\r\n", b"rpush l" + b" abc" * 600 + b"\r\n"],
            {"get": b"get k\r\n", "600 of a list": b"lrange l 0 599\r\n"},
        ),
        "nginx": (["nginx", "-p", str(folder), "-e", "stderr", "-c", "nginx.conf"], [], {"": HTTP}),
        "node": (["node", "-e", NODE], [], {"": HTTP}),
        "python": ([sys.executable, "-c", PYTHON], [], {"": HTTP}),
        "mariadb": (
            [
                *("mariadbd", *data, "--bind-address=127.0.0.1", "--port=PORT", "--socket="),
                *("--skip-grant-tables", "--skip-name-resolve", "--innodb-log-file-size=4M"),
            ],
            [b"", mysql(login, 1), mysql(table)],
            {
                "one row": mysql(b"\3select v from t where k = 5000"),
                "100 sorted": mysql(b"\3select v from t where k between 1 and 100 order by v"),
            },
        ),
    }


def connect(port: int) -> socket.socket:
    for _ in range(400):
        try:
            return socket.create_connection(("127.0.0.1", port), timeout=10)
        except ConnectionRefusedError:
            time.sleep(0.05)
    sys.exit("A server did not start.")


def ask(peer: socket.socket, request: bytes) -> None:
    peer.sendall(request)
    if not peer.recv(1 << 20):
        sys.exit("A server closed its connection.")


def pages(pid: int, peer: socket.socket, request: bytes) -> int:
    time.sleep(0.002)
    for command in "14":  # The second also empties the TLB, whose entries would set no bit.
        Path(f"/proc/{pid}/clear_refs").write_text(command)
    ask(peer, request)
    usage = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.findall(r"Referenced: +(\d+)", usage)[0]) // 4


def user_us(pid: int, peer: socket.socket, request: bytes) -> float:
    process, end, count = psutil.Process(pid), time.monotonic() + 1, 0
    before = process.cpu_times().user
    while time.monotonic() < end:
        ask(peer, request)
        count += 1
    return (process.cpu_times().user - before) / count * 1e6


def main(folder: Path) -> None:
    ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)
    print("Request                  user time, us   pages")
    for name, (command, opening, requests) in servers(folder).items():
        if not shutil.which(command[0]):
            print(f"{name} is not installed.")
            continue
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        (folder / "nginx.conf").write_text(NGINX.replace("PORT", str(port)))
        words = [word.replace("PORT", str(port)) for word in command]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(words, cwd=folder, stdout=quiet, stderr=quiet) as server:
            try:
                with connect(port) as peer:
                    for request in opening:
                        ask(peer, request)
                    for label, request in requests.items():
                        if name == "node":
                            user_us(server.pid, peer, request)  # until it is compiled
                        us = user_us(server.pid, peer, request)
                        seen = statistics.median(
                            pages(server.pid, peer, request) for _ in range(15)
                        )
                        print(f"{name + ' ' + label:24} {us:13.1f} {seen:7.0f}", flush=True)
            finally:
                server.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
