import re
import shutil

from enclavelab.profiles import open_profile
from support import need


def test_the_page(run_page, images, tmp_path, tmp_path_factory, monkeypatch):
    need("redis-server", "redis-server")
    need("redis-benchmark", "redis-tools")
    need("ab", "apache2-utils")
    (tmp_path / "etl.py").write_text("print('rows:', sum(range(10**5)))")
    tools = tmp_path_factory.mktemp("docker")
    archive = shutil.make_archive(tools / "saved", "tar", images.distroless.layout)
    (tools / "docker").write_text(f'#!/bin/sh\ntest "$1 $3" = "save -o" && cp "{archive}" "$4"\n')
    (tools / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tools), prepend=":")

    printed = run_page("jobs", swaps={"-n 10000": "-n 200"})

    assert "rows: 4999950000" in printed
    assert printed.count("Slowdown") == 2
    checked, _, listed = printed.partition("Digest")
    assert checked.rpartition("Verdict")[2].strip().startswith("runs in Gramine 1.9")
    assert "Emulated" in checked or "Confirmed" in checked
    assert re.search(r"\d+ images? ", listed)
    load = open_profile(tmp_path / "cache.profile").run.load
    assert (load.operations, load.connections) == (5000, 16)  # without the preparing step
