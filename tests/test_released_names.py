"""Every released name, argument and flag must still work. The lists in released/ only grow."""

import importlib
import pkgutil
import sys
from itertools import takewhile

from enclavelab.jobs import Job, Target
from enclavelab.platforms import resolve_settings
from enclavelab.predict import caveats
from enclavelab.predict.replays import run_replay
from enclavelab.recording import record
from public_names import flags, parameters
from support import RELEASED


def listed(name):
    lines = (RELEASED.parent / f"{name}.txt").read_text().splitlines()
    return [(first, rest) for first, *rest in map(str.split, lines)]


def by_position(words):
    return [word.rstrip("=") for word in takewhile("*".__ne__, words)]


def takes_every_call(now, released):
    """Positions, names and defaults are kept, and whatever is new has a default."""
    return (
        by_position(now)[: len(by_position(released))] == by_position(released)
        and all(word in now or f"{word}=" in now for word in released if word != "*")
        and all(word.endswith("=") or word in released for word in now if word != "*")
    )


def test_no_released_name_is_lost():
    lost = []
    for path, names in listed("names"):
        module = importlib.import_module(path)
        lost += [f"{path}.{name}" for name in names if not hasattr(module, name)]
    assert lost == []


def test_every_released_call_is_still_taken():
    broken = []
    for name, released in listed("signatures"):
        found = pkgutil.resolve_name(name)
        if callable(found) and not takes_every_call(parameters(found), released):
            broken.append(f"{name} took {released} and takes {parameters(found)}")
    assert broken == []


def test_no_released_flag_is_lost():
    now = flags()
    lost = [(name, flag) for name, old in listed("flags") for flag in old if flag not in now[name]]
    assert lost == []


def test_caveats_findings_takes_a_profile_and_a_replay(tmp_path):
    profile = record(Job(target=Target(command=[sys.executable, "-c", ""])), tmp_path / "profile")
    replay = run_replay(profile, resolve_settings(), False, lambda share: None)
    assert caveats.findings(profile=profile, replay=replay) == []
