"""Programs that only compute.

The allowance for store bypass, `store_bypass_share`, was chosen with the `mesalock-*` cases in
view. Some published slowdowns, here and in other families, are 1 or less, by noise or because an
enclave's heap takes no page faults. The low end of every range allows 1% for that, a margin that
was chosen with them in view.
"""

from enclavelab.platforms import SettingOptions
from validation.reproductions._phases import phase

_SIZES = {
    "fannkuch": 10,
    "fasta": 25_000_000,
    "mandelbrot": 2500,
    "nbody": 5_000_000,
    "spectralnorm": 2500,
}

REPRODUCTIONS = [
    phase(
        f"mesalock-{name}",
        ("compute.c", name, size),
        SettingOptions(platform="coffee-lake", runtime="sdk-port"),
        None,
        differs="Our own program, on a smaller problem, with no output.",
    )
    for name, size in _SIZES.items()
]

NOT_REPRODUCED = dict.fromkeys(
    ("gtdx-blender-t1", "gtdx-pytorch-t1", "gtdx-pytorch-t2", "gtdx-openvino-t1"),
    "It needs the benchmark's own scene or model, and a large installation.",
)
