"""How an enclave in a container reaches a key server that its manifest expects on loopback.

The host's network would reach an SSH tunnel there, but would also open the program's ports on every
interface. sshd listens on no other address unless its GatewayPorts is changed, and Gramine checks
the certificate against the address that it connects to. So the tunnel ends in a Unix socket, and a
relay joins that to the container's own loopback. The manifest and the certificate stay as they are.
"""

import os
import zlib
from dataclasses import dataclass
from importlib.resources import files

from enclavelab.results.configuration import Step
from enclavelab.runtimes.gramine.writing.provisioning import KeyServer, tunnel_step

IMAGE = "docker.io/library/python:3.13-alpine"
INSIDE = "/tunnel"
"""Where the relay sees the socket's folder. Each new tunnel makes the socket anew."""
_READY = "/tmp/ready"
IS_READY = ("test", "-e", _READY)


@dataclass(frozen=True)
class Tunnel:
    server: KeyServer
    application: str

    @property
    def folder(self) -> str:
        """On the host. A socket's path has at most 107 bytes, and for ssh no colon."""
        return f"/tmp/enclavelab-{zlib.crc32(os.fsencode(self.application)):08x}"

    def relay_command(self) -> list[str]:
        script = files(__package__).joinpath("relay.py").read_text()
        where = [self.server.host, str(self.server.port), f"{INSIDE}/socket", _READY]
        return ["python3", "-c", script, *where]

    def step(self) -> Step:
        """sshd never replaces the socket of an earlier tunnel. Another user's folder is refused."""
        prepare = f"d={self.folder}; mkdir -p -m 700 $d && test -O $d && rm -f $d/socket"
        return tunnel_step(self.server, f"{self.folder}/socket", prepare)
