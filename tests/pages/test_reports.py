import json
import re
import shlex
import shutil
from string import Template

from enclavelab.cli.app import run
from manual import DOCS, blocks
from support import need

# The slowdown follows from recorded times. No machine reaches this, and every one passes 1
# if each call to the host takes 100 ms.
LIMIT = "1000000"


def test_the_page_and_each_way_for_its_gate_to_fail(
    run_page, images, tmp_path, monkeypatch, capsys
):
    need("ab", "apache2-utils")
    shutil.make_archive(tmp_path / "svc", "tar", images.distroless.layout)
    (tmp_path / "data").mkdir()
    job = blocks(DOCS / "jobs.md", "toml")[-1]
    (tmp_path / "service.toml").write_text(job.replace("-n 10000", "-n 200"))

    printed = run_page("reports", swaps={"limit=5": f"limit={LIMIT}"})

    def read(name):
        return json.loads((tmp_path / name).read_text())

    assert read("check.json")["verdict"] == "runs"
    assert "about the same" in printed
    assert "Our service in SGX" in (tmp_path / "service.html").read_text()
    assert "slowdown" in read("prediction.schema.json")["properties"]

    # The script stops at the first status that is not 0. Each of its commands is now given a
    # reason to fail, in this process, since starting Python is most of what one costs.
    script = (tmp_path / "gate.sh").read_text().replace("\\\n", "")
    assert "\nset -eu\n" in script
    (target,) = re.findall(r'(?m)^target="(.*)"', script)
    runs, _, within, no_worse = re.findall(r"(?m)^ *enclavelab (.*)", script)
    manifest = tmp_path / "deploy/app.manifest.template"
    monkeypatch.chdir(tmp_path)

    def fails(step, why, limit=LIMIT):
        status = run(shlex.split(Template(step).substitute(target=target, limit=limit)))
        return status == 3 and why in " ".join("".join(capsys.readouterr()).split())

    def with_slowdown(name, value):
        slowdown = dict.fromkeys(("estimate", "low", "high"), value)
        (tmp_path / name).write_text(json.dumps(read(name) | {"slowdown": slowdown}))

    with_slowdown("baseline.json", 2.0)
    with_slowdown("prediction.json", 2.0)
    assert run(shlex.split(no_worse)) == 0
    with_slowdown("prediction.json", 4.0)
    assert fails(no_worse, "is worse than in baseline.json")

    assert fails(f"{within} --set ocall_ns=100ms", "is above --max-slowdown", limit=1)

    written = manifest.read_text()
    manifest.write_text(re.sub(r"(?m)^.*/srv.*\n", "", written))
    assert fails(runs, "needs changes")

    doubtful = ["sh", "-c", "ln -s a b 2>&- && echo linked; echo done"]
    (tmp_path / "service.toml").write_text(f"[target]\ncommand = {json.dumps(doubtful)}\n")
    assert run(["configure", "gramine", "service.toml", "-o", "deploy", "--force"]) == 0
    assert fails(runs, "The verdict is unsure")
