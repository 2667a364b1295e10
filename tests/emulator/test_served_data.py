"""Real servers return the right bytes to several clients at once."""

import http.client
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from emulation import RESPONDER_MODES, SETUPS, quick
from enclavelab.jobs import serve
from enclavelab.measure.backends.registry import open_backend
from servers import SERVERS

CLIENTS = 3
VALUES = [random.Random(size).randbytes(size) for size in (1, 100, 4097, 70_000, 900_000)]
PATIENCE = 60


def store_and_fetch(dialogue, port: int, client: int) -> list[bytes]:
    with (
        socket.create_connection(("127.0.0.1", port), PATIENCE) as connection,
        connection.makefile("rb") as replies,
    ):
        steps = [dialogue(b"key-%d-%d" % (client, len(value)), value) for value in VALUES]
        for (store, stored), _ in steps:
            connection.sendall(store)
            assert replies.readline() == stored
        fetched = []
        for _, (fetch, ending) in steps:
            connection.sendall(fetch)
            fetched.append(replies.read(int(replies.readline().split()[-1].lstrip(b"$"))))
            assert replies.read(len(ending)) == ending
        return fetched


def redis(key: bytes, value: bytes):
    store = b"*3\r\n$3\r\nSET\r\n$%d\r\n%b\r\n$%d\r\n%b\r\n" % (len(key), key, len(value), value)
    return (store, b"+OK\r\n"), (b"GET %b\r\n" % key, b"\r\n")


def memcached(key: bytes, value: bytes):
    store = b"set %b 0 0 %d\r\n%b\r\n" % (key, len(value), value)
    return (store, b"STORED\r\n"), (b"get %b\r\n" % key, b"\r\nEND\r\n")


def download(port: int, _client: int) -> list[bytes]:
    with closing(http.client.HTTPConnection("127.0.0.1", port, PATIENCE)) as connection:
        fetched = []
        for value in VALUES:
            connection.request("GET", f"/{len(value)}.bin")
            fetched.append(connection.getresponse().read())
        return fetched


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("name", SERVERS)
def test_the_bytes_are_right(name, setup, public_path, free_port):
    job = SERVERS[name](public_path, free_port)
    if dialogue := {"redis": redis, "memcached": memcached}.get(name):
        client = partial(store_and_fetch, dialogue, free_port)
    else:
        client = partial(download, free_port)
        for value in VALUES:
            file = public_path / "site" / f"{len(value)}.bin"
            file.write_bytes(value)
            file.chmod(0o644)
    settings = quick(setup, epc_bytes="1MiB") if setup == "paging" else quick(setup)
    with (
        open_backend("emulator", settings).session(job) as session,
        serve(job, session.launch) as server,
        ThreadPoolExecutor(CLIENTS) as clients,
    ):
        before = session.totals()
        for fetched in clients.map(client, range(2 * CLIENTS)):
            assert fetched == VALUES
        server.check()
        counts = session.totals().since(before).counts
        evictions = session.totals().counts["epc_evictions"]
    assert counts["ocalls"] > 0
    assert (counts["delegated"] > 0) == (setup in RESPONDER_MODES)
    # lighttpd sends files from the kernel, and fits in the smallest EPC.
    assert (evictions > 0) == (setup == "paging") or name == "lighttpd"
