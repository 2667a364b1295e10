"""From a job, and from an image, to a program that runs under Gramine with its data kept."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from images import SOURCES, glibc, layer, write_layout
from support import find_free_port, need
from under_gramine import HAS_GRAMINE

GREETING = "Hello from the service."


@pytest.fixture
def service_port(tmp_path, tmp_path_factory):
    """svc.tar. The stand-ins mount nothing, so its files have the same paths on this machine."""
    home, port = tmp_path_factory.mktemp("service"), find_free_port()
    server, page = home / "server", home / "index.html"
    subprocess.run([need("gcc", "gcc"), "-o", server, SOURCES / "server.c"], check=True)
    page.write_text(GREETING)
    files = glibc(server) | {str(path)[1:]: path for path in (server, page)}
    write_layout(home / "image", [layer(files)], Cmd=[str(server), str(port), str(page)])
    subprocess.run(["tar", "-cf", tmp_path / "svc.tar", "-C", home / "image", "."], check=True)
    return port


def orders(database: Path) -> list[tuple[str]]:
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("select item from orders").fetchall()


def test_the_page_can_be_followed(run_page, gramine, service_port, tmp_path, monkeypatch):
    for program, package in {"sqlite3": "sqlite3", "ab": "apache2-utils", "curl": "curl"}.items():
        need(program, package)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    # The server must not outlive its block, even if curl fails.
    ending = {"app &\n": "app &\ntrap 'kill -9 $! 2>/dev/null || true' EXIT\n"}
    printed = run_page("deploy", {"8080": service_port, **ending})

    assert GREETING in printed
    out, original = tmp_path / "out", tmp_path / "data/shop.db"
    restored = Path(f"{tmp_path}/restored{original}")
    if HAS_GRAMINE:
        assert (orders(original), orders(restored)) == ([], [("tea",)])
        assert b"orders" not in Path(f"{out}/app.encrypted/files{original}").read_bytes()
    else:  # The stand-in runs the program on the original.
        assert (orders(original), orders(restored)) == ([("tea",)], [])

    key = (out / "app.data-key").read_bytes().hex()
    holders = [
        path for path in out.iterdir() if path.is_file() and key.encode() in path.read_bytes()
    ]
    assert holders == []
    assert not (out / "app.manifest").stat().st_mode & 0o077
    assert "insecure__" not in (out / "app.manifest.template").read_text()
    assert (out / "app.key-server.sh").exists()
    assert "app.image-key" in printed
    assert (tmp_path / "occlum/Occlum.json").exists()
