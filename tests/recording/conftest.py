from collections.abc import Callable
from pathlib import Path

import pytest

from enclavelab.jobs import Job, Target
from enclavelab.profiles import Profile
from enclavelab.profiles.recording import record


@pytest.fixture
def recorded(tmp_path: Path) -> Callable[..., Profile]:
    """`recorded(*command)` records a batch command in `tmp_path`. `options` go to `record`."""

    def run(*command: object, env: dict[str, str] | None = None, **options) -> Profile:
        words = [str(word) for word in command]
        target = Target(command=words, cwd=str(tmp_path), env=env or {}, timeout=60)
        return record(Job(target=target), tmp_path / "run.profile", **options)

    return run
