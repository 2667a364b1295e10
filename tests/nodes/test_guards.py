"""What is refused before any connection, and the certificates."""

import socket
import sys

import pytest

from enclavelab.cli.app import run
from enclavelab.core.errors import BadInput
from enclavelab.tuning.cluster.certificates import make_certificates, security_settings
from enclavelab.tuning.cluster.connecting import open_nodes, scheduler_address
from enclavelab.tuning.cluster.members import check_versions
from enclavelab.tuning.cluster.serving import serve_node

BEYOND = ["192.0.2.1", "0.0.0.0", "[::]", "node.invalid", "127.0.0.1.invalid", "localhost.invalid"]


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    def refuse(*_, **__):
        pytest.fail("the network was used")

    for name in ("bind", "connect", "connect_ex"):
        monkeypatch.setattr(socket.socket, name, refuse)
    for name in ("getaddrinfo", "gethostbyname"):
        monkeypatch.setattr(socket, name, refuse)


@pytest.mark.parametrize("host", BEYOND)
def test_beyond_loopback_everyone_needs_tls(host):
    attempts = [
        lambda: open_nodes(f"{host}:8786"),
        lambda: open_nodes(f"tcp://{host}:8786"),
        lambda: serve_node("scheduler", f"{host}:8786"),
        lambda: serve_node("load", f"{host}:8786"),
        lambda: serve_node("target", "127.0.0.1:8786", host=host.strip("[]")),
    ]
    for attempt in attempts:
        with pytest.raises(BadInput, match="needs mutual TLS"):
            attempt()


def test_addresses(tmp_path):
    assert scheduler_address("localhost", None) == "tls://127.0.0.1:8786"
    assert scheduler_address("[::1]:9", None) == "tls://[::1]:9"
    assert scheduler_address("node.invalid:9", tmp_path) == "tls://node.invalid:9"
    for text in ("", ":8786", "127.0.0.1:x", "127.0.0.1:70000", "ws://127.0.0.1", "a@127.0.0.1"):
        with pytest.raises(BadInput, match="not the address"):
            scheduler_address(text, None)
    for scheme in ("tcp", "tls"):
        assert scheduler_address(f"{scheme}://127.0.0.1:9", None) == "tls://127.0.0.1:9"
    with pytest.raises(BadInput, match="certificates"):
        scheduler_address("tcp://node.invalid", tmp_path)


def test_keys_are_private_and_never_overwritten(tmp_path, capsys):
    assert run(["certificates", str(tmp_path)]) == 0
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.glob("*.key")}
    assert modes == {"scheduler.key": 0o600, "node.key": 0o600, "client.key": 0o600}
    (tmp_path / "authority.pem").unlink()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(["certificates", str(tmp_path)]) == 2
    assert "never overwritten" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_missing_and_mixed_certificates_are_named(tmp_path):
    with pytest.raises(BadInput, match=r"Cannot read .*authority\.pem"):
        security_settings(tmp_path, "client")
    make_certificates(tmp_path)
    (tmp_path / "node.key").replace(tmp_path / "client.key")
    with pytest.raises(BadInput, match="damaged or of another set"):
        security_settings(tmp_path, "client")


@pytest.mark.parametrize("arguments", [["node", "127.0.0.1:1"], ["certificates", "unmade"]])
def test_without_the_extra_a_command_says_what_to_install(arguments, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert run(arguments) == 2
    assert "pip install 'enclavelab[cluster]'" in capsys.readouterr().err


def test_a_node_without_enclavelab_or_with_another_python_is_named():
    with pytest.raises(BadInput, match=r"Node n has python 3\.1, and"):
        check_versions("n", {"python": "3.1.4.final.0"})
    with pytest.raises(BadInput, match="Node n has no enclavelab"):
        check_versions("n", {"python": sys.version.split()[0], "enclavelab": None})
