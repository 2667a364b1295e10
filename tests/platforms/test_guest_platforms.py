import json

import pytest

from enclavelab.cli.options import SettingFlags
from enclavelab.platforms import load_platform, resolve_settings
from enclavelab.platforms.startup import attestation_seconds, boot_seconds

GIB = 1 << 30


@pytest.mark.parametrize("name", ["tdx", "sev-snp"])
def test_a_guest_platform_implies_the_vm_runtime_and_a_usual_cloud_guest(name):
    settings = resolve_settings(platform=name)
    assert (settings.runtime, settings.technology.name) == ("vm", name)
    usual = {"load_inside": 0, "idle_poll_ns": 0, "vhost": 1, "lazy_accept": 1, "fresh_guest": 0}
    assert usual.items() <= settings.values.items()


def test_load_inside_sets_its_setting_only_if_it_is_given():
    blank = dict.fromkeys(SettingFlags.__dataclass_fields__) | {"platform": "tdx"}
    inside = SettingFlags(**blank | {"load_inside": True}).chosen().resolve()
    outside = SettingFlags(**blank | {"load_inside": False}).chosen().resolve()
    assert inside.values["load_inside"]
    assert "load_inside" not in outside.overridden


def test_a_whole_platform_file_without_the_guest_constants_takes_the_built_in_ones(tmp_path):
    built_in = load_platform("sev-snp").constants
    newer = {"vm_wake_ns", "bounce_byte_ns", "vm_memory_share", "accept_page_ns", "boot_ns"}
    lines = [f"{n} = {json.dumps(c.value)}" for n, c in built_in.items() if n not in newer]
    path = tmp_path / "old.toml"
    path.write_text("\n".join(["format = 1", "[constants]", *lines]))
    constants = load_platform(path).constants
    assert all(constants[name] == built_in[name] for name in newer)


@pytest.mark.parametrize(
    ("overrides", "accepted_bytes"),
    [([], GIB), (["fresh_guest=true"], 0), (["lazy_accept=false", "guest_bytes=8G"], 8 * GIB)],
)
def test_start_up_has_the_memory_that_the_run_does_not_accept(overrides, accepted_bytes):
    given = ["boot_ns=3s", "accept_page_ns=4096ns", *overrides]
    settings = resolve_settings(platform="tdx", overrides=given)
    assert boot_seconds(settings, GIB) == pytest.approx(3 + accepted_bytes / 1e9)


def test_an_enclave_attests_but_does_not_boot():
    settings = resolve_settings(overrides=["attest_ns=5ms"])
    assert (boot_seconds(settings, GIB), attestation_seconds(settings)) == (0, 0.005)
