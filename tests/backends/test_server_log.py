"""When a server fails under a runtime, the user is shown its log and not its load's banner."""

import subprocess
import sys

import pytest

import runtimes
from enclavelab.core.errors import JobFailed
from enclavelab.jobs import Job
from enclavelab.measure import take_sample
from enclavelab.measure.backends.registry import open_backend
from support import need

# Its load says whether to fail, so that it works while it is recorded.
SERVER = r"""
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
    struct sockaddr_in address = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, 8)) return 2;
    for (;;) {
        int client = accept(listener, 0, 0);
        char order = 0;
        if (read(client, &order, 1) == 1 && order == 'o') write(client, "k", 1);
        else if (order) fputs("worker 7 lost its table\n", stderr);
        close(client);
        if (order == 's') sleep(2);
        if (order == 'd' || order == 's') return 3;
    }
}
"""
LOAD = """
import socket, sys
print("Loader 1.0, be patient")
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
    server.sendall(open("order", "rb").read(1))
    sys.exit(not server.recv(1))
"""


@pytest.mark.parametrize(
    ("name", "is_real"), [("gramine-sgx", False), ("occlum", False), ("gramine-direct", True)]
)
def test_the_servers_log_is_shown(name, is_real, tmp_path, monkeypatch, free_port):
    if is_real:
        runtimes.use_real(name, tmp_path, monkeypatch)
    else:
        runtimes.use_standins(tmp_path / "runtime", monkeypatch)
    (folder := tmp_path / "job").mkdir()
    compiler = [need("cc", "gcc"), "-w", "-xc", "-", "-o", folder / "server"]
    subprocess.run(compiler, input=SERVER, text=True, check=True)
    job = Job(
        target={"command": ["./server", "{port}"], "cwd": str(folder), "port": free_port},
        load={"command": [sys.executable, "-Sc", LOAD, "{port}"], "cwd": str(folder)},
    )
    (folder / "order").write_text("ok")
    backend = open_backend(name)
    backend.build(job, lambda _: None)
    for order, patience, cause in (
        ("die", 60, "status 3"),
        ("slowly die", 0.1, "status [13]"),
        ("lose a worker", 0.1, "The load .* status 1. The output below is the server's"),
    ):
        monkeypatch.setattr("enclavelab.jobs.server._CRASH_NEWS_SECONDS", patience)
        (folder / "order").write_text(order)
        with pytest.raises(JobFailed, match=cause) as failure:
            take_sample(job, backend)
        assert failure.value.output == "worker 7 lost its table"
