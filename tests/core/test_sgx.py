import errno
import grp
import os

import pytest

from enclavelab.core.sgx import this_sgx
from machines import COFFEE_LAKE, HASWELL, SKYLAKE, machine, put


def test_sgx1_has_no_edmm(tmp_path):
    sgx = this_sgx(machine(tmp_path, COFFEE_LAKE, epc=(98_041_856,)))
    assert (sgx.usable, sgx.driver, sgx.epc_bytes) == (True, "in-kernel", 98_041_856)
    assert (sgx.sgx2, sgx.edmm) == (False, False)


def test_sgx2_adds_up_the_epc_of_its_sockets(tmp_path):
    sgx = this_sgx(machine(tmp_path, epc=(64 << 30, 32 << 30)))
    assert (sgx.usable, sgx.sgx2, sgx.edmm, sgx.epc_bytes) == (True, True, True, 96 << 30)


@pytest.mark.parametrize(
    ("kernel", "device", "driver"),
    [
        ("5.15.0", "/dev/sgx_enclave", "in-kernel"),
        ("6.1.0", "/dev/sgx/enclave", "dcap"),
        ("4.15.0", "/dev/isgx", "out-of-tree"),
    ],
)
def test_edmm_needs_the_driver_of_linux_6(tmp_path, kernel, device, driver):
    sgx = this_sgx(machine(tmp_path, kernel=kernel, device=device))
    assert (sgx.usable, sgx.device, sgx.driver) == (True, device, driver)
    assert (sgx.sgx2, sgx.edmm, sgx.epc_bytes) == (True, False, None)


def test_sgx2_is_unknown_on_an_unknown_model(tmp_path):
    assert this_sgx(machine(tmp_path, model=0xFE)).sgx2 is None


@pytest.mark.parametrize(
    ("traits", "obstacle", "fix"),
    [
        ({"flags": ""}, "bios", "Enabled in the BIOS"),
        ({"flags": "hypervisor"}, "vm", "sgx-epc"),
        ({"flags": "", "model": HASWELL}, "cpu", "Xeon"),
        ({"flags": "hypervisor", "vendor": "AuthenticAMD"}, "cpu", "Xeon"),
        ({"flags": "", "kernel": "5.4.0"}, "kernel", "5.11"),
        ({"flags": "sgx", "model": SKYLAKE}, "driver", "launch control"),
        ({}, "driver", "--device /dev/sgx_enclave"),
    ],
)
def test_why_there_is_no_device(tmp_path, traits, obstacle, fix):
    sgx = this_sgx(machine(tmp_path, device=None, **traits))
    assert (sgx.usable, sgx.edmm, sgx.obstacle.id) == (False, False, obstacle)
    assert fix in sgx.obstacle.fix


@pytest.mark.parametrize("mode", [0o600, 0o660])
def test_a_device_that_is_closed_to_this_user(tmp_path, monkeypatch, mode):
    device = machine(tmp_path) / "dev/sgx_enclave"
    device.chmod(mode)
    if os.geteuid() == 0:
        os.chown(device, 0, 107)
    group = grp.struct_group(("sgx", "x", device.stat().st_gid, []))

    def refuse(*_):  # no mode keeps root out
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(grp, "getgrall", lambda: [group])
        patch.setattr(os, "open", refuse)
        obstacle = this_sgx(tmp_path).obstacle
    assert obstacle.id == "permission"
    assert ("usermod -aG sgx" if mode == 0o660 and group.gr_gid else "udev rule") in obstacle.fix


def test_the_last_mount_of_dev_decides_noexec(tmp_path):
    mounts = ["udev /dev devtmpfs rw 0 0\n", "tmpfs /dev tmpfs rw,noexec 0 0\n"]
    put(machine(tmp_path), "proc/mounts", "".join(mounts))
    assert this_sgx(tmp_path).obstacle.id == "noexec"
    put(tmp_path, "proc/mounts", "".join(reversed(mounts)))
    assert this_sgx(tmp_path).usable


def test_a_machine_that_tells_nothing(tmp_path):
    assert this_sgx(tmp_path).obstacle.id == "cpu"
