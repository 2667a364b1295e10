"""Every public name of the first release must still work where it was."""

import importlib
import sys
from pathlib import Path

from enclavelab.jobs import Job, Target
from enclavelab.platforms import resolve_settings
from enclavelab.predict import caveats
from enclavelab.predict.replays import run_replay
from enclavelab.recording import record


def test_no_released_name_is_lost():
    lost = []
    for line in Path(__file__).with_name("released_names.txt").read_text().splitlines():
        path, *names = line.split()
        module = importlib.import_module(path)
        lost += [f"{path}.{name}" for name in names if not hasattr(module, name)]
    assert lost == []


def test_caveats_findings_takes_a_profile_and_a_replay(tmp_path):
    profile = record(Job(target=Target(command=[sys.executable, "-c", ""])), tmp_path / "profile")
    replay = run_replay(profile, resolve_settings(), False, lambda share: None)
    assert caveats.findings(profile=profile, replay=replay) == []
