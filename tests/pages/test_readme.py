"""The README's commands, and the screen that it shows."""

import re
import shlex
import shutil

from manual import README, blocks
from support import ROOT, need

LABEL = re.compile(r"^[A-Z][a-z]+(?=  )", re.MULTILINE)


def test_the_page_can_be_followed(run_page, tmp_path, free_port):
    need("redis-server", "redis-server")
    need("redis-benchmark", "redis-tools")
    job = shutil.copytree(ROOT / "examples", tmp_path / "examples") / "redis.toml"
    job.write_text(job.read_text().replace("6390", str(free_port)).replace("0000 -r", "000 -r"))
    checkout = shlex.quote(str(ROOT))
    # `make test` would run this test again, so make only says what it would do.
    swaps = {"make ": f"make --dry-run -C {checkout} ", ". .venv": f". {checkout}/.venv"}
    printed = run_page("README", swaps)

    assert printed.startswith("Verdict   runs in Gramine")
    (screen,) = blocks(README, "text")
    assert set(LABEL.findall(screen)) <= set(LABEL.findall(printed))
    assert re.search(r"enclavelab predict .*examples/orders\.py", printed)
    assert "pytest" in printed
