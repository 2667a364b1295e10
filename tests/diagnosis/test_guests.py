import pytest

from enclavelab.core.guest import this_guest
from enclavelab.measure.diagnosis import diagnose
from enclavelab.measure.diagnosis.guest import guest_checks
from enclavelab.measure.diagnosis.hardware import nearest_platform
from machines import machine, put
from screens import screen_of

SAPPHIRE_RAPIDS = 0x8F


def tree(root, flags, *paths):
    vendor = "AuthenticAMD" if "sev" in flags + "".join(paths) else "GenuineIntel"
    machine(root, SAPPHIRE_RAPIDS, flags, device=None, vendor=vendor)
    for path in paths:
        put(root, path)
    return root


@pytest.mark.parametrize(
    ("flags", "paths", "kind", "platform", "oks"),
    [
        ("hypervisor tdx_guest", ["/dev/tdx_guest"], "tdx", "tdx", [True, True]),
        ("hypervisor tdx_guest", [], "tdx", "tdx", [True, False]),
        ("hypervisor", ["/dev/sev-guest"], "sev-snp", "sev-snp", [True, True]),
        ("hypervisor", ["/sys/devices/system/cpu/sev/vmpl"], "sev-snp", "sev-snp", [True, False]),
        ("hypervisor", ["/sys/devices/platform/sev-guest/x"], "sev-snp", "sev-snp", [True, False]),
        ("hypervisor", [], "plain", "sapphire-rapids", [False]),
        ("hypervisor sev sev_es", [], "plain", None, [False]),
        # Hosts have flags and a device with much the same names.
        ("sev sev_es sev_snp", ["/dev/sev"], None, "sev-snp", [False]),
        ("tdx_host_platform", [], None, "sapphire-rapids", [False]),
    ],
)
def test_a_guest_is_told_from_a_plain_vm_and_a_host(tmp_path, flags, paths, kind, platform, oks):
    root = tree(tmp_path, flags, *paths)
    guest, checks = this_guest(root), guest_checks(root)
    assert ((guest and guest.kind), nearest_platform(root)) == (kind, platform)
    assert [check.ok for check in checks] == oks
    assert all(check.fix for check in checks if not check.ok)
    assert ("can host" in checks[0].detail) == (kind is None)


def test_a_vm_on_hyper_v_is_not_called_plain_for_certain(tmp_path):
    put(tree(tmp_path, "hypervisor"), "sys/class/dmi/id/sys_vendor", "Microsoft Corporation\n")
    (check,) = guest_checks(tmp_path)
    assert check.ok is None
    assert not this_guest(tmp_path).is_confidential


def test_a_guest_is_told_how_to_calibrate(tmp_path, monkeypatch):
    monkeypatch.setattr("enclavelab.measure.diagnosis.software_trials", list)
    monkeypatch.setattr("enclavelab.results.diagnosis.Diagnosis.check", lambda s, *_: s.checks[0])
    diagnosis = diagnose(root=tree(tmp_path, "hypervisor", "/dev/sev-guest"))
    assert (diagnosis.guest, diagnosis.basis) == ("sev-snp", "native")
    said = " ".join(" ".join(line.plain for line in screen_of(diagnosis)).split())
    assert "yes confidential VM SEV-SNP, as /dev/sev-guest shows" in said
    assert "calibrate --on guest --plain FILE" in said
