"""The host, which decides whether a clock read leaves the enclave."""

import pytest

from enclavelab.core.errors import BadInput
from enclavelab.jobs import read_job
from enclavelab.jobs.settings import job_settings
from enclavelab.platforms import SettingOptions, resolve_settings
from enclavelab.predict import predict
from support import ROOT


def clocks(settings):
    return [settings.table(end)["clock_fast_path"] for end in ("low", "estimate", "high")]


@pytest.mark.parametrize(
    ("platform", "host", "expected"),
    [
        ("sapphire-rapids", None, [1, 1, 0]),
        ("ice-lake", None, [1, 1, 0]),
        ("ice-lake", "bare-metal", [1, 1, 1]),
        ("ice-lake", "azure", [0, 0, 0]),
        ("coffee-lake", "qemu", [0, 0, 0]),
        ("coffee-lake", "bare-metal", [1, 1, 0]),
        ("skylake", "bare-metal", [0, 0, 0]),
        ("sev-snp", "azure", [1, 1, 1]),
    ],
)
def test_the_clock_on_each_host(platform, host, expected):
    assert clocks(resolve_settings(platform=platform, host=host)) == expected


def test_an_override_wins():
    assert clocks(resolve_settings(host="azure", overrides=["clock_fast_path=true"])) == [1, 1, 1]


def test_mistakes():
    with pytest.raises(BadInput, match="no host 'azur'"):
        resolve_settings(host="azur")
    with pytest.raises(BadInput, match="option of its own"):
        resolve_settings(overrides=["host=azure"])


def test_a_job_file_names_the_host_unless_the_command_line_does(tmp_path):
    (path := tmp_path / "job.toml").write_text(
        '[target]\ncommand = ["true"]\n'
        '[parameters]\nmachine = { default = "azure", setting = "host" }\n'
    )
    assert clocks(job_settings(read_job(path), SettingOptions())) == [0, 0, 0]
    assert clocks(job_settings(read_job(path), SettingOptions(host="bare-metal"))) == [1, 1, 1]


def test_the_range_covers_both_hosts_and_says_so():
    profile = min(ROOT.glob("validation/profiles/redis-server-*"), key=lambda p: p.stat().st_size)
    unknown, fast, slow = (
        predict(profile, resolve_settings(host=host)) for host in (None, "bare-metal", "azure")
    )
    assert unknown.slowdown.estimate == fast.slowdown.estimate < slow.slowdown.estimate
    assert unknown.slowdown.low == pytest.approx(fast.slowdown.low)
    assert unknown.slowdown.high == pytest.approx(slow.slowdown.high, rel=0.1)
    warned = [any("--host" in text for text in each.warnings) for each in (unknown, fast, slow)]
    assert warned == [True, False, False]
