"""What the processor and the kernel offer."""

import re
from functools import partial
from pathlib import Path

from enclavelab.core.errors import BadInput
from enclavelab.core.guest import hosted_kind, this_guest
from enclavelab.core.machine import cpu_info, read_setting
from enclavelab.core.sgx import EDMM_SINCE, IN_KERNEL_DEVICE, IN_KERNEL_SINCE, Sgx, intel_model
from enclavelab.core.units import KIB, format_size
from enclavelab.platforms import DEFAULT_PLATFORM
from enclavelab.processes.counters import can_count, hardware_events
from enclavelab.processes.kprobes import why_no_probes
from enclavelab.processes.spec import check_store_bypass_control
from enclavelab.results.diagnosis import Check
from enclavelab.runtimes.registry import all_runtimes

# By Intel's family 6 models. Gemini Lake and Ice Lake clients have SGX2, but a small EPC.
_PLATFORMS = {
    "skylake": (0x4E, 0x5E, 0x7A),
    "coffee-lake": (0x8E, 0x9E, 0xA5, 0xA6, 0xA7, 0x7D, 0x7E),
    "ice-lake": (0x6A, 0x6C),
    "sapphire-rapids": (0x8F, 0xCF, 0xAD, 0xAE, 0xAF),
}
_MOST_PARANOID = 2
_sgx = partial(Check, group="sgx")
_machine = partial(Check, group="machine")


def nearest_platform(root: Path) -> str | None:
    """That of a confidential guest, or else of the processor's generation, even with SGX off."""
    cpu, guest = cpu_info(root), this_guest(root)
    if guest and guest.is_confidential:
        return guest.kind
    if hosted_kind(root) == "sev-snp":
        return "sev-snp"
    return next((name for name, models in _PLATFORMS.items() if intel_model(cpu) in models), None)


def sgx_checks(sgx: Sgx, platform: str | None) -> list[Check]:
    if sgx.obstacle:
        checks = [_sgx(name="enclaves", ok=False, detail=sgx.obstacle.cause, fix=sgx.obstacle.fix)]
    else:
        checks = [_sgx(name="enclaves", ok=True, detail=f"{sgx.device}, {sgx.driver} driver")]
    refusals = (runtime.refuses_device(sgx.device) for runtime in all_runtimes() if sgx.device)
    if detail := " ".join(filter(None, refusals)):
        fix = "Boot Linux {}.{} or later, on a processor with flexible launch control.".format(
            *IN_KERNEL_SINCE
        )
        if sgx.driver == "dcap" and sgx.kernel >= IN_KERNEL_SINCE:
            fix = f"In a container, add --device {IN_KERNEL_DEVICE}; else use the kernel's driver."
        checks.append(_sgx(name="driver", ok=False, detail=detail, fix=fix))
    if sgx.device or "sgx" in sgx.flags:
        checks += [_epc(sgx), _edmm(sgx)]
    if platform:
        detail = f"{platform} is the nearest built-in one"
    else:
        detail = f"No built-in one is like this processor; the default is {DEFAULT_PLATFORM}."
    return [*checks, _sgx(name="platform", ok=True if platform else None, detail=detail)]


def machine_checks(root: Path) -> list[Check]:
    return [_counters(root), _probes(root), _store_bypass(), _memory(root)]


def _epc(sgx: Sgx) -> Check:
    if sgx.epc_bytes:
        return _sgx(name="EPC", ok=True, detail=format_size(sgx.epc_bytes))
    fix = "`sudo dmesg | grep 'EPC section'` gives its ranges."
    return _sgx(name="EPC", ok=None, detail="This kernel does not give its size.", fix=fix)


def _edmm(sgx: Sgx) -> Check:
    check = partial(_sgx, name="EDMM")
    if sgx.edmm:
        return check(ok=True, detail="enclaves can add pages as they run")
    if sgx.sgx2 is False:
        fix = "Size enclaves for their peak, or use a Xeon server from Ice Lake on."
        return check(ok=False, detail="This processor has no SGX2.", fix=fix)
    if sgx.driver != "in-kernel" or sgx.kernel < EDMM_SINCE:
        fix = "Boot Linux {}.{} or later, with /dev/sgx_enclave.".format(*EDMM_SINCE)
        return check(ok=False, detail="It needs a recent in-kernel driver.", fix=fix)
    fix = "Run `cpuid -1 | grep SGX2`."
    return check(ok=None, detail="The kernel does not say whether there is SGX2.", fix=fix)


def _counters(root: Path) -> Check:
    check = partial(_machine, name="hardware counters")
    if counted := [name for name in hardware_events(cpu_info()) if can_count(name)]:
        return check(ok=True, detail=", ".join(counted))
    paranoid = read_setting(root / "proc/sys/kernel/perf_event_paranoid")
    if not any(root.glob("sys/bus/event_source/devices/cpu*")):
        cause = "The kernel sees none of the processor's performance counters."
        fix = "In a VM, have the host pass them through (QEMU: -cpu host,pmu=on)."
    elif paranoid.isdigit() and int(paranoid) > _MOST_PARANOID:
        cause = f"perf_event_paranoid is {paranoid}."
        fix = f"Run `sudo sysctl kernel.perf_event_paranoid={_MOST_PARANOID}`."
    else:
        cause, fix = "The kernel refuses them.", "In a container, add --cap-add PERFMON."
    return check(ok=False, detail=cause, fix=fix)


def _probes(root: Path) -> Check:
    if reason := why_no_probes(root):
        fix = "To count a real enclave's paging, run as root on SGX, with tracefs mounted."
        return _machine(name="paging probes", ok=False, detail=reason, fix=fix)
    return _machine(name="paging probes", ok=True, detail="a real enclave's paging can be counted")


def _store_bypass() -> Check:
    try:
        check_store_bypass_control()
    except BadInput as error:
        return _machine(name="store bypass", ok=False, detail=error.cause, fix=error.fix)
    return _machine(name="store bypass", ok=True, detail="can be disabled, for --ssbd")


def _memory(root: Path) -> Check:
    fields = re.findall(r"(?m)^(\w+):\s+(\d+) kB", read_setting(root / "proc/meminfo"))
    sizes = {name: int(size) * KIB for name, size in fields}
    if "MemTotal" not in sizes:
        return _machine(name="memory", ok=None, detail="/proc/meminfo cannot be read.")
    total, free = (format_size(sizes.get(name, 0)) for name in ("MemTotal", "MemAvailable"))
    swap = format_size(sizes["SwapTotal"]) + " of" if sizes.get("SwapTotal") else "no"
    return _machine(name="memory", ok=True, detail=f"{total}, {free} available, {swap} swap")
