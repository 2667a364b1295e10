import re
import shutil

from enclavelab.profiles import open_profile
from support import need

API = """
import http.server, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.headers["Authorization"] == "Bearer k3Zp9qLw" else 401)
        self.end_headers()

http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def test_the_page(run_page, images, tmp_path, tmp_path_factory, monkeypatch):
    need("redis-server", "redis-server")
    need("redis-benchmark", "redis-tools")
    need("ab", "apache2-utils")
    (tmp_path / "etl.py").write_text("print('rows:', sum(range(10**5)))")
    (tmp_path / "api.py").write_text(API)
    (tmp_path / "token.txt").write_text("k3Zp9qLw\n")
    tools = tmp_path_factory.mktemp("docker")
    archive = shutil.make_archive(tools / "saved", "tar", images.distroless.layout)
    (tools / "docker").write_text(f'#!/bin/sh\ntest "$1 $3" = "save -o" && cp "{archive}" "$4"\n')
    (tools / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tools), prepend=":")

    printed = run_page("jobs", swaps={"-n 10000": "-n 200", "-n 1000 -H": "-n 100 -H"})

    assert "rows: 4999950000" in printed
    assert printed.count("Slowdown") == 3  # ab's report of a 401 would fail the job
    assert "k3Zp9qLw" not in printed
    checked, _, listed = printed.partition("Digest")
    assert checked.rpartition("Verdict")[2].strip().startswith("runs in Gramine 1.9")
    assert re.search("emulate|confirmed", checked.rpartition("Verdict")[2], re.IGNORECASE)
    assert re.search(r"\d+ images? ", listed)
    load = open_profile(tmp_path / "cache.profile").run.load
    assert (load.operations, load.connections) == (5000, 16)  # without the preparing step
