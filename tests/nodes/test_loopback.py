"""A cluster that was given no certificates serves only the user who started it."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import distributed
import psutil
import pytest

from clusters import results
from enclavelab.core.errors import BadInput
from enclavelab.tuning.cluster.certificates import (
    make_certificates,
    own_certificates,
    security_settings,
)
from enclavelab.tuning.cluster.cluster import Cluster
from support import ENCLAVELAB


@pytest.fixture(autouse=True)
def _new_user(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def test_only_its_owner_can_use_it(tmp_path):
    with ExitStack() as stack:

        def start(*arguments):
            command = [*ENCLAVELAB, "node", *arguments]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process, process.stdout.readline().split()[-1].partition("://")[2]

        scheduler, address = start("--role", "scheduler", "127.0.0.1:0")
        started = [(scheduler, address), start(address), start("--role", "load", address)]
        with Cluster(address) as nodes:
            nodes.submit(0, lambda site: 7)
            assert results(nodes)[0].value == 7

        make_certificates(tmp_path / "other")
        other = distributed.Security(**security_settings(tmp_path / "other", "client"))
        for process, own in started:
            family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
            ports = [c.laddr for p in family for c in p.net_connections() if c.status == "LISTEN"]
            assert [f"{ip}:{port}" for ip, port in ports] == [own]
            for scheme, security in ("tcp", None), ("tls", other):
                with pytest.raises(OSError, match=r"(?i)connect|closed|TLS"):
                    distributed.Client(f"{scheme}://{own}", security=security, timeout=0.3)
        assert not (tmp_path / "dask-scratch-space").exists()


def test_commands_that_start_together_get_one_private_set():
    with ThreadPoolExecutor(4) as pool:
        (folder,) = set(pool.map(lambda _: own_certificates(), range(4)))
    assert list(folder.parent.iterdir()) == [folder]
    assert folder.stat().st_mode & 0o777 == 0o700
    assert security_settings(None, "node")["tls_worker_key"] == str(folder / "node.key")
    folder.chmod(0o755)
    with pytest.raises(BadInput, match="open to other users"):
        security_settings(None, "client")
