"""Following a page of the manual from top to bottom, as its reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from manual import DOCS, README, blocks, fences
from runtimes import use_standins
from support import need
from under_gramine import HAS_GRAMINE

PORT = "6390"
FILE_NAME = re.compile(r"(?:#!.*\n)?# ([\w./-]+\.\w+)\n")
INTERPRETERS = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}


@pytest.fixture
def gramine(tmp_path_factory, monkeypatch):
    """The real Gramine if it is on PATH, and otherwise its stand-ins."""
    if not HAS_GRAMINE:
        use_standins(tmp_path_factory.mktemp("gramine"), monkeypatch, device=False)


@pytest.fixture
def redis_job(tmp_path, free_port):
    """The tutorial's redis.toml, for a page that goes on from it."""
    need("redis-server", "redis-server")
    need("redis-benchmark", "redis-tools")
    job = blocks(DOCS / "tutorial.md", "toml")[0]
    (tmp_path / "redis.toml").write_text(job.replace(PORT, str(free_port)))
    return tmp_path / "redis.toml"


@pytest.fixture
def run_page(tmp_path, free_port):
    """`run_page(name)` follows every block in `tmp_path`, and gives all that they printed.

    A block whose first line is a comment with a file's name is saved, and any other is run.
    `swaps` replaces what the reader would, such as a host's name, or cuts a budget of minutes.
    `statuses` gives the exit status of each block that is meant to fail, by a part of its text.
    """

    def run(name: str, swaps: dict | None = None, statuses: dict | None = None) -> str:
        page = README if name == "README" else DOCS / f"{name}.md"
        swaps, statuses = swaps or {}, statuses or {}
        code = [(language, text) for language, text in fences(page) if language != "text"]
        unused = [part for part in (*swaps, *statuses) if all(part not in t for _, t in code)]
        assert not unused
        printed = []
        for language, text in code:
            status = next((value for part, value in statuses.items() if part in text), 0)
            for old, new in (swaps | {PORT: free_port}).items():
                text = text.replace(old, str(new))
            if named := FILE_NAME.match(text):
                (tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / named[1]).write_text(text)
            else:
                assert language in INTERPRETERS, f"Name this block's file:\n{text}"
                printed.append(_run([*INTERPRETERS[language], text], tmp_path, status))
        return "".join(printed)

    return run


def _run(command: list[str], folder: Path, status: int) -> str:
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        command, cwd=folder, env=environment, input="", capture_output=True, text=True
    )
    assert done.returncode == status, f"{command[-1]}\n{done.stdout}\n{done.stderr}"
    return done.stdout
