"""Stand-ins for the /proc, /sys and /dev of machines that we do not have."""

from pathlib import Path

SKYLAKE, COFFEE_LAKE, ICE_LAKE, HASWELL = 0x5E, 0x9E, 0x6A, 0x3C


def put(root: Path, name: str, text: str = "") -> Path:
    path = root / name.lstrip("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def machine(
    root: Path,
    model: int = ICE_LAKE,
    flags: str = "sgx sgx_lc",
    kernel: str = "6.8.0-31-generic",
    device: str | None = "/dev/sgx_enclave",
    epc: tuple[int, ...] = (),
    vendor: str = "GenuineIntel",
) -> Path:
    cpu = f"vendor_id\t: {vendor}\ncpu family\t: 6\nmodel\t\t: {model}\nflags\t\t: fpu {flags}\n"
    put(root, "proc/cpuinfo", f"processor\t: 0\n{cpu}\nprocessor\t: 1\n{cpu}")
    put(root, "proc/sys/kernel/osrelease", f"{kernel}\n")
    put(root, "proc/mounts", "udev /dev devtmpfs rw,nosuid 0 0\n")
    for node, size in enumerate(epc):
        put(root, f"sys/devices/system/node/node{node}/x86/sgx_total_bytes", f"{size}\n")
    if device:
        put(root, device)
    return root
