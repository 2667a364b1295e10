"""The miss-ratio curve, against what LRU gives for access patterns that can be worked by hand."""

import subprocess

import pytest

from enclavelab.core.units import MIB
from enclavelab.jobs import Job, Launch
from enclavelab.platforms import resolve_settings
from enclavelab.predict import predict
from enclavelab.profiles.recording import record
from support import ROOT, need

READS = 20_000_000


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    source = ROOT / "tests/programs/random_reads.c"
    subprocess.run([need("cc", "gcc"), "-O2", source, "-o", folder / "reads"], check=True)

    def profile(mebibytes, where="heap", pattern="uniform"):
        command = [str(folder / "reads"), str(mebibytes), str(READS), where, pattern]
        job = Job(target={"command": command})
        return record(job, folder / "reads.profile", launch=Launch(output="capture"))

    return profile


def faults_a_read(profile, epc):
    alone = {"version_array_share": 0, "libos_resident_bytes": 0}
    settings = resolve_settings(platform="skylake", epc=epc, overrides=alone)
    return predict(profile, settings).counts.epc_faults / READS


@pytest.mark.parametrize("where", ["heap", "brk", "bss"])
def test_uniform_reads_miss_in_proportion_to_what_does_not_fit(reader, where):
    profile = reader(256, where)
    assert profile.sizing.working_set_bytes == pytest.approx(256 * MIB, rel=0.05)
    assert faults_a_read(profile, "92M") == pytest.approx(1 - 92 / 256, abs=0.05)
    assert faults_a_read(profile, "188M") == pytest.approx(1 - 188 / 256, abs=0.05)
    assert faults_a_read(profile, "1G") == 0


def test_data_that_fits_has_no_faults(reader):
    profile = reader(64)
    assert profile.sizing.working_set_bytes == pytest.approx(64 * MIB, rel=0.05)
    assert faults_a_read(profile, "92M") == 0


def test_a_scan_misses_every_page_until_all_of_it_fits(reader):
    profile = reader(256, pattern="scan")
    assert faults_a_read(profile, "188M") == pytest.approx(1, abs=0.15)


def test_hot_pages_stay_in(reader):
    # The hot 32 MiB stay, which leaves 60 MiB for the 224 MiB that get 8.75% of the reads.
    expected = 0.0875 * (1 - 60 / 224)
    assert faults_a_read(reader(256, pattern="hot"), "92M") == pytest.approx(expected, abs=0.02)
