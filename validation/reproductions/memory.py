"""Loops over large arrays: random reads and writes, histograms, a scan, and a model's weights.

The histograms lose most of their time to store bypass, which `--ssbd` measures for our code on the
recording machine's processor. The plain loops lose about twice as much on an AMD Zen 3 as on an
Intel Sapphire Rapids, and the unrolled ones lose almost nothing on the latter. So the range allows
twice that cost either way, a factor that was chosen with these cases and the radix joins in view.

`cache_miss_ns` on `ice-lake` and `sapphire-rapids` was chosen with the scans in view. The 16 lines
that tell a scan from a lone miss, and the recorder's floor of 2 ns for a reuse that it did not
sample, were chosen with the scan and the random accesses in view.

Random accesses to 16 MiB come out low, because the sampler's faults are then so dense that they
blur its rate.
"""

from enclavelab.platforms import SettingOptions
from validation.reproductions._phases import phase

_ICE_LAKE = SettingOptions(platform="ice-lake", runtime="sdk-port")
# Each size in MiB, and enough accesses to outlast filling the array.
_ARRAYS = {
    "1MiB": (1, 300_000_000),
    "16MiB": (16, 150_000_000),
    "64MiB": (64, 80_000_000),
    "256MiB": (256, 60_000_000),
    "1GiB": (1024, 60_000_000),
    "8GiB": (8192, 250_000_000),
}
_ROWS, _PASSES = 65_536_000, 10
_SCANS = 32  # to outlast the set-up, which a virtual machine's host can slow to half a minute
_TOKENS = 3

REPRODUCTIONS = [
    *(
        phase(
            f"v2-rand{access}-{name}",
            ("random_access.c", access, mib, accesses),
            _ICE_LAKE,
            accesses,
            needs_bytes=mib << 20,
            differs="Fewer accesses. At 8 GiB, the set-up takes too long to emulate as well.",
            emulate=mib < 8192,
        )
        for access in ("read", "write")
        for name, (mib, accesses) in _ARRAYS.items()
    ),
    *(
        phase(
            f"v2-histogram-unroll{unroll}",
            ("histogram.c", loop, _PASSES),
            _ICE_LAKE,
            _ROWS * _PASSES,
            differs="Our own loops, with `--ssbd`.",
            ssbd=True,
        )
        for unroll, loop in ((1, "plain"), (8, "unrolled"))
    ),
    phase(
        "v2-scan-t1",
        ("scan.c", 16 * 1024, _SCANS),
        _ICE_LAKE,
        _SCANS,
        needs_bytes=19 << 30,
        differs="SSE2 vectors. The set-up takes too long to emulate as well.",
        emulate=False,
    ),
    phase(
        "tyche-llama",
        ("weights.c", 763, _TOKENS),
        SettingOptions(platform="coffee-lake", epc="94M"),
        _TOKENS,
        differs="A stand-in, not llama.cpp: it streams weights of the same size for each token.",
    ),
]

NOT_REPRODUCED = {"v2-scan-t16": "It measures the memory bandwidth of 16 cores."}
