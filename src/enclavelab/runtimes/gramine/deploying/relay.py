"""Passes the enclave's connections on to the SSH tunnel that leads to the key server.

It runs in a second container, on the program's own network. TLS runs from the enclave to the key
server, so this sees no secret. Arguments: ADDRESS PORT TUNNEL-SOCKET READY-FILE.
"""

import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread


def copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while block := source.recv(65536):
            target.sendall(block)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def relay(enclave: socket.socket, path: str) -> None:
    with enclave, socket.socket(socket.AF_UNIX) as tunnel:
        try:
            tunnel.connect(path)
        except OSError as error:
            print(f"No SSH tunnel to the key server is open: {error}", file=sys.stderr)
            return
        back = Thread(target=copy, args=(tunnel, enclave), daemon=True)
        back.start()
        copy(enclave, tunnel)
        back.join()


if __name__ == "__main__":
    address, port, path, ready = sys.argv[1:]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    listener = socket.create_server((address, int(port)))
    Path(ready).touch()
    while True:
        Thread(target=relay, args=(listener.accept()[0], path), daemon=True).start()
