"""Paging policies on a real program. `crates/paging` tests each against exact simulation."""

import json

import pytest

from emulation import emulate, quick
from enclavelab.core.errors import BadInput
from enclavelab.jobs import Job, Target
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict, replay_batch
from enclavelab.profiles import open_profile
from enclavelab.profiles.recording import record
from support import ROOT, enclavelab

PAGES, LAPS = 160 << 8, 8
READS = PAGES * LAPS
MADE_UP = "holds no trace of page faults"


def skylake(**overrides):
    return resolve_settings(platform="skylake", overrides=overrides)


def by_policy(prediction):
    return {row.policy: row for row in prediction.paging}


@pytest.fixture(scope="module")
def reads(program, tmp_path_factory):
    """Profiles of 160 MiB, read in order and at random."""
    folder = tmp_path_factory.mktemp("paging")

    def recorded(order):
        command = [str(program("random_reads")), "160", str(READS), "heap", order]
        return record(Job(target=Target(command=command)), folder / f"{order}.profile")

    return {order: recorded(order) for order in ("scan", "uniform")}


def test_prefetch_saves_the_faults_of_a_scan_but_not_its_load_backs(reads):
    prediction = predict(reads["scan"], skylake(), paging=["all"])
    clock, lru, prefetch = (by_policy(prediction)[name] for name in ("clock", "lru", "prefetch"))
    assert lru.slowdown == pytest.approx(prediction.slowdown.estimate)
    assert clock.faults == pytest.approx(lru.faults, rel=0.05)
    assert prefetch.load_backs == pytest.approx(clock.load_backs, rel=0.05)
    assert clock.faults / 17 < prefetch.faults < clock.faults / 3
    assert 0.6 < prefetch.slowdown / clock.slowdown < 0.8
    assert not any(MADE_UP in warning for warning in prediction.warnings)


def test_the_table_counts_as_the_setting_does_and_says_what_is_not_real(reads):
    table = predict(reads["scan"], skylake(), paging=["clock", "prefetch"])
    for row in table.paging:
        alone = predict(reads["scan"], skylake(paging_policy=row.policy))
        assert row.faults == alone.counts.epc_faults
    clock = by_policy(table)["clock"]
    assert clock.faults + clock.first_uses == pytest.approx(clock.load_backs, abs=1)
    assert any("No SGX driver pages by 'prefetch'," in each for each in table.warnings)


def test_no_policy_helps_uniform_reads(reads):
    rows = by_policy(predict(reads["uniform"], skylake(), paging=["clock", "lru", "prefetch"]))
    for name in ("clock", "prefetch"):
        assert rows[name].faults == pytest.approx(rows["lru"].faults, rel=0.15)


def test_the_emulator_reads_ahead_too(program):
    settings = quick("paging", epc_bytes="92MiB", paging_policy="prefetch")
    counts = emulate(settings, program("random_reads"), 160, READS, "heap", "scan").totals.counts
    reloaded = counts["epc_load_backs"] - counts["epc_first_uses"]
    assert reloaded == pytest.approx(READS, rel=0.05)
    assert counts["epc_read_aheads"] / reloaded == pytest.approx(15 / 16, abs=0.03)
    assert counts["epc_faults"] < READS / 4


def test_a_profile_without_a_trace_gets_one_and_says_so():
    profile = open_profile(ROOT / "tests/samples/scan-format-1.profile")
    prediction = predict(profile, skylake(paging_policy="prefetch"))
    assert prediction.counts.epc_faults < replay_batch(profile, skylake()).bill.epc_faults / 8
    assert sum(MADE_UP in each or "what-if" in each for each in prediction.warnings) == 2


def test_the_command_shows_a_table(reads, tmp_path):
    path, options = tmp_path / "out.json", ["--platform", "skylake", "--paging", "lru,prefetch,lru"]
    done = enclavelab("predict", "--profile", reads["scan"].path, *options, "--json", path)
    assert "Load-backs" in done.stdout, done.stderr
    assert [row["policy"] for row in json.loads(path.read_text())["paging"]] == ["lru", "prefetch"]


def test_bad_policies_are_refused(reads):
    for typed in ("clok", "2", "1.5", ""):
        with pytest.raises(BadInput, match="paging_policy cannot be"):
            skylake(paging_policy=typed)
    with pytest.raises(BadInput, match="no paging policy 'mru'"):
        predict(reads["scan"], skylake(), paging=["mru"])
    with pytest.raises(BadInput, match="Nothing is paged"):
        predict(reads["scan"], resolve_settings(platform="sev-snp"), paging=["all"])
