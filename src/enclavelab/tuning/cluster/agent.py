"""The process that does a node's work, apart from Dask's threads, and that ends when hung up on.

A frame is a kind, a length and a pickle. The node relays frames of the kind LOAD, unread, between
a target node's agent and a load node's.
"""

import os
import pickle
import signal
import socket
import struct
import sys
import threading
import time
import traceback
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

import cloudpickle

from enclavelab.core.errors import BadInput, EnclavelabError

HEADER = struct.Struct("!cQ")
TASK, RESULT, LOAD = b"T", b"R", b"L"
TIDYING_SECONDS = 10


class Channel:
    """The agent's end. When the node hangs up or dies, the work is stopped as by Ctrl-C."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self.inbox: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, kind: bytes, message: object) -> None:
        data = cloudpickle.dumps(message)
        self._socket.sendall(HEADER.pack(kind, len(data)) + data)

    def receive(self, timeout: float | None = None) -> Any:
        """Raises queue.Empty after `timeout`."""
        return pickle.loads(self.inbox.get(timeout=timeout))

    def _listen(self) -> None:
        with suppress(OSError, struct.error), self._socket.makefile("rb") as stream:
            while True:
                _, length = HEADER.unpack(stream.read(HEADER.size))
                self.inbox.put(stream.read(length))
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        time.sleep(TIDYING_SECONDS)
        os.killpg(0, signal.SIGTERM)
        os._exit(1)


def main(role: str, descriptor: int) -> None:
    from enclavelab.tuning.cluster.remote_load import serve_loads

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt, ConnectionError):
        channel = Channel(descriptor)
        while True:
            if role == "load":
                serve_loads(channel)
            else:
                _run_task(channel)
    # A job's processes have a supervisor. These are any that a task started by itself.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(0, signal.SIGTERM)


def _run_task(channel: Channel) -> None:
    from enclavelab.tuning.cluster.site import NodeSite

    placement, pickled = channel.receive()
    try:
        try:
            task = pickle.loads(pickled)
        except (ImportError, AttributeError) as error:
            raise BadInput(
                f"Node {placement.node} lacks code that the task needs: {error}.",
                "Install the same packages on every node.",
            ) from error
        with NodeSite(placement, channel) as site:
            began = time.monotonic()
            value = task(site)
            seconds = time.monotonic() - began - site.waited_seconds
        channel.send(RESULT, (value, seconds))
    except Exception as error:
        if not isinstance(error, EnclavelabError):
            error.add_note(f"On node {placement.node}:\n{traceback.format_exc()}")
        try:
            pickle.loads(cloudpickle.dumps(error))
        except Exception:
            channel.send(RESULT, RuntimeError(traceback.format_exception(error)[-1]))
        else:
            channel.send(RESULT, error)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
