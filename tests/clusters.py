"""A real scheduler and real nodes, each a process of its own, on loopback."""

import subprocess
import sys
from pathlib import Path

from enclavelab.tuning.cluster.certificates import make_certificates
from enclavelab.tuning.cluster.cluster import Cluster
from support import ENCLAVELAB, eventually


class Machines:
    def __init__(self, folder: Path) -> None:
        self.folder, self.tls = folder, folder / "tls"
        make_certificates(self.tls)
        self.processes: dict[str, subprocess.Popen[str]] = {}
        scheduler = self._start("scheduler", "--role", "scheduler", "127.0.0.1:0")
        self.address = scheduler.stdout.readline().split()[-1]

    def add(self, role: str, *names: str, host: str | None = None) -> None:
        options = ["--role", role, *(["--host", host] if host else []), self.address]
        for process in [self._start(name, "--name", name, *options) for name in names]:
            assert process.stdout.readline().startswith("Ready")

    def add_plain_worker(self, name: str, *options: str) -> None:
        """As Dask's launchers start one."""
        command = [sys.executable, "-m", "dask", "worker", self.address, "--name", name, *options]
        command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-nanny"]
        command += ["--tls-ca-file", self.tls / "authority.pem"]
        command += ["--tls-cert", self.tls / "node.pem", "--tls-key", self.tls / "node.key"]
        self.processes[name] = subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd=self.folder)

    def connect(self) -> Cluster:
        return Cluster(self.address, self.tls)

    def kill(self, *names: str) -> None:
        for name in names:
            with self.processes.pop(name) as process:
                process.kill()

    def close(self) -> None:
        self.kill(*reversed(self.processes))

    def _start(self, name: str, *arguments: str) -> subprocess.Popen[str]:
        command = [*ENCLAVELAB, "node", "--tls", self.tls, *arguments]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=self.folder)
        self.processes[name] = process
        return process


def results(nodes: Cluster, count: int = 1) -> list:
    done = []
    assert eventually(lambda: done.extend(nodes.wait(1)) or len(done) >= count)
    return done
