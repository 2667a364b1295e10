"""Several pairs of runs for --ssbd."""

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Target
from enclavelab.platforms import resolve_settings
from enclavelab.profiles.recording import record
from enclavelab.profiles.run import StoreBypass


def test_a_disturbed_run_does_not_move_the_ratio():
    found = StoreBypass.compared([3.0, 2.0, 2.1], [1.0, 1.02, 1.9])
    assert (found.user_time_ratio, found.noise) == (2.0, pytest.approx(0.05))
    assert StoreBypass.compared([2.0], [1.0]).noise is None


def test_quiet_pairs_give_a_narrower_range_than_one_pair():
    one, quiet, noisy = (
        resolve_settings().with_store_bypass(2, noise).ends["store_bypass_share"]
        for noise in (None, 0.0, 0.3)
    )
    assert noisy[0] < one[0] < quiet[0] < 1 < quiet[1] < one[1] < noisy[1]


def test_the_sides_take_turns(tmp_path, monkeypatch):
    monkeypatch.setenv("ENCLAVELAB_IN_PLACE", "1")  # so that every run reaches the log
    log = tmp_path / "log"
    script = 'grep Speculation_Store_Bypass /proc/self/status >> "$0"'
    job = Job(target=Target(command=("sh", "-c", script, str(log))))
    with pytest.raises(BadInput, match="Give --ssbd"):
        record(job, tmp_path / "p", runs=2)
    try:
        profile = record(job, tmp_path / "p", ssbd=True, runs=2)
    except BadInput as error:
        if "Leave out --ssbd" not in error.fix:
            raise
        pytest.skip("this machine cannot disable store bypass")
    states = log.read_text().splitlines()
    assert ["mitigated" in state for state in states[::2]] == [True, True]
    assert states[1:] == [states[3], states[0], states[3]]
    assert profile.run.store_bypass.noise is not None
