"""Writes against reads, from the sampler's faults to the encryption engine's time."""

import subprocess

import pytest

from enclavelab.jobs import Job, Launch
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.profiles import open_profile
from enclavelab.profiles.recording import record
from enclavelab.profiles.replay import replay_batch
from support import ROOT, need

SKYLAKE = resolve_settings(platform="skylake")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visits")
    source = ROOT / "tests/programs/visits.c"
    subprocess.run([need("cc", "gcc"), "-O2", source, "-o", folder / "visits"], check=True)

    def profile(*words):
        job = Job(target={"command": [str(folder / "visits"), *words]})
        return record(job, folder / "visits.profile", launch=Launch(output="capture"))

    return profile


# A page has 64 lines and 17.1 of the tree, and a lone miss in 48 MiB 3.5 of the tree. A write moves
# the data twice and the tree three times. A sixth of the random visits hit the cache unseen.
@pytest.mark.parametrize(
    ("order", "access", "transfers"),
    [
        ("scan", "read", 81.1),
        ("scan", "write", 179.4),
        ("scan", "update", 179.4),
        ("random", "read", 4.5),
        ("random", "write", 12.5),
        ("random", "update", 12.5),
    ],
)
def test_the_engines_transfers_for_each_visit(recorded, order, access, transfers):
    settings = resolve_settings(platform="skylake", overrides=["engine_transfer_ns=1"])
    replay = replay_batch(recorded(order, access), settings)
    assert replay.team.engine_ns / replay.bill.page_reuses == pytest.approx(transfers, rel=0.25)


def test_the_kernel_can_write_to_a_page_that_is_watched_for_writes(recorded):
    profile = recorded("scan", "syscall")
    assert profile.sampling.sees_writes
    assert not profile.gap_notes()


def test_a_profile_of_format_1_predicts_with_an_assumption_and_a_wider_range():
    profile = open_profile(ROOT / "tests/recording/format-1-join.profile")
    assumed = predict(profile, SKYLAKE)
    known = predict(profile, resolve_settings(platform="skylake", overrides=["write_share=0.33"]))
    assert assumed.slowdown.estimate == known.slowdown.estimate
    assert assumed.slowdown.low < known.slowdown.low < known.slowdown.high < assumed.slowdown.high
    assert any("which accesses write" in warning for warning in assumed.warnings)
    assert not any("which accesses write" in warning for warning in known.warnings)
