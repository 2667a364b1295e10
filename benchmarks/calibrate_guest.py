"""Hide a confidential VM's constants in the emulator, and print what `calibrate` makes of them.

python benchmarks/calibrate_guest.py [SEED] [RUNS]
"""

import random
import sys
import tempfile
from pathlib import Path

from enclavelab.calibration import calibrate
from enclavelab.platforms import load_platform

NAMES = ("vm_exit_ns", "vm_wake_ns", "bounce_byte_ns")


def main(seed=0, runs=9):
    base, chance = load_platform("tdx").constants, random.Random(seed)
    hidden = {name: base[name].value * 2 ** chance.uniform(-0.5, 1) for name in NAMES}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "hidden.toml")
        lines = "".join(f"{name} = {value}\n" for name, value in hidden.items())
        path.write_text(f'format = 1\nbase = "tdx"\n[constants]\n{lines}')
        result = calibrate("emulator", base="tdx", platform=path, runs=runs, seed=seed)
    for name, value in hidden.items():
        if fitted := result.fitted.get(name):
            found, (low, high) = fitted.constant.value, fitted.constant.range
            print(
                f"{name}: {value:.4g}, fitted {found:g} ({low:g} to {high:g}), {found / value:.2f}x"
            )
        else:
            print(f"{name}: {result.kept[name]}")
    for each in result.timings:
        print(f"{each.name}: adds {each.added_ns:.0f} ns, predicted {each.predicted_ns:.0f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
