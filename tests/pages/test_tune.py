"""docs/tune.md, with small budgets and a cluster on loopback."""

import os
import signal
import tomllib
from contextlib import suppress

import pytest

from enclavelab.results import read_result
from support import find_free_port, need

# The reader gives each node a terminal of its own, and goes on once it says that it is ready.
IN_A_TERMINAL = """\
mkfifo said
enclavelab node "$@" >said 2>>nodes.log &
echo $! >>nodes.pids
grep -m 1 Ready said
rm said
"""


@pytest.fixture
def terminals(tmp_path):
    (tmp_path / "node.sh").write_text(IN_A_TERMINAL)
    (tmp_path / "nodes.pids").touch()
    yield "sh -e node.sh"
    for pid in reversed((tmp_path / "nodes.pids").read_text().split()):
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGTERM)


def test_a_search_is_run_here_and_then_on_a_cluster(run_page, tmp_path, terminals):
    need("redis-server", "redis-server")
    need("redis-benchmark", "redis-tools")
    quickly = "--rounds 3 --no-load-curve --json"
    swaps = {
        "-n 50000": "-n 100",
        "20ms": "600s",
        "--budget 30": f"--budget 2 {quickly} first.json",
        "--budget 100": f"--budget 1 {quickly} second.json",
        "10.0.0.1:8786": f"127.0.0.1:{find_free_port()}",
        "enclavelab node": terminals,
    }
    printed = run_page("tune", swaps)

    first, second = (read_result(tmp_path / f"{name}.json") for name in ("first", "second"))
    assert (first.basis, first.start["threads"], first.insecure) == ("emulated", 1, [])
    assert {"threads", "edmm"} <= {axis.name for axis in first.space}
    assert any("insecure: calling = exitless" in note for note in first.notes)
    assert [trial.node for trial in second.trials] == ["sgx-1"]
    assert (tmp_path / "cache.study.db").exists()
    for name, study in ("best.old-1.toml", first), ("best.toml", second):
        best = tomllib.loads((tmp_path / "cache.tuned" / name).read_text())
        assert best["parameters"]["threads"]["default"] == study.best["threads"]
    assert any("best.old-1.toml" in note for note in second.notes)
    assert printed.endswith("{'threads': 6}\n")
