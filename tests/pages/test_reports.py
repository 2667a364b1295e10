import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from manual import DOCS, blocks
from support import need


def test_the_page_and_each_way_for_its_gate_to_fail(run_page, images, tmp_path):
    need("ab", "apache2-utils")
    need("jq", "jq")
    shutil.make_archive(tmp_path / "svc", "tar", images.distroless.layout)
    (tmp_path / "data").mkdir()
    job = blocks(DOCS / "jobs.md", "toml")[-1]
    (tmp_path / "service.toml").write_text(job.replace("-n 10000", "-n 500"))

    run_page("reports", swaps={"limit=5": "limit=1000"})

    def read(name):
        return json.loads((tmp_path / name).read_text())

    assert read("check.json")["verdict"] == "runs"
    assert "Our service in SGX" in (tmp_path / "service.html").read_text()
    assert "slowdown" in read("prediction.schema.json")["properties"]

    # Each step is tried alone, so that the job is not run again for every one.
    start, runs, fits, within, no_worse = (tmp_path / "gate.sh").read_text().split("\n\n")

    def status(step):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        command = ["sh", "-c", f"{start}\n{step}"]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}).returncode

    assert status(no_worse) == 0
    free = {"slowdown": dict.fromkeys(("estimate", "low", "high"), 1.0)}
    (tmp_path / "baseline.json").write_text(json.dumps(read("baseline.json") | free))
    dear = {"slowdown": dict.fromkeys(("estimate", "low", "high"), 2.0)}
    (tmp_path / "prediction.json").write_text(json.dumps(read("prediction.json") | dear))
    assert status(no_worse) == 1
    assert status(f"limit=1\n{within}") == 3

    (tmp_path / "check.json").write_text(json.dumps(read("check.json") | {"verdict": "unsure"}))
    assert status(runs.splitlines()[-1]) == 1

    manifest = tmp_path / "deploy/app.manifest.template"
    manifest.write_text(re.sub(r"(?m)^.*/srv.*\n", "", manifest.read_text()))
    assert status(fits.splitlines()[-1]) == 3
