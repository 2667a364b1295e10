"""Hides a random platform in the emulator, calibrates, and prints each constant's error.

Usage: benchmarks/calibrate.py [SEED] [BASE]
"""

import random
import sys
import tempfile
from pathlib import Path

from enclavelab.core.units import MIB
from enclavelab.measure.calibration import calibrate
from enclavelab.measure.calibration.microbenchmarks import GROUPS
from enclavelab.platforms import load_platform
from enclavelab.report.terminal import show
from enclavelab.report.views import view_of

TOLERANCE = 0.1
MOST_SECONDS = 180


def hidden_constants(base: str, seed: int) -> dict[str, float]:
    """Each cost is from half to twice the base's. The EPC is one that this machine can fill."""
    generator, constants = random.Random(seed), load_platform(base).constants
    names = [name for group in GROUPS.values() for name in group]
    hidden = {name: constants[name].value * 2 ** generator.uniform(-1, 1) for name in names}
    return hidden | {"epc_bytes": generator.randint(72, 188) * MIB, "clock_fast_path": 1}


def main(seed: str = "0", base: str = "skylake") -> int:
    hidden = hidden_constants(base, int(seed))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "hidden.toml")
        lines = "".join(f"{name} = {value}\n" for name, value in hidden.items())
        path.write_text(f'format = 1\nbase = "{base}"\n[constants]\n{lines}')
        result = calibrate("emulator", base=base, platform=path)
    show(view_of(result))
    print(f"\n{'Constant':<20}{'hidden':>12}{'recovered':>12}{'error':>9}")
    errors = {name: result.settings.values[name] / value - 1 for name, value in hidden.items()}
    for name, error in errors.items():
        print(f"{name:<20}{hidden[name]:>12.4g}{result.settings.values[name]:>12.4g}{error:>+9.1%}")
    within = sum(abs(error) <= TOLERANCE for error in errors.values())
    print(f"{within} of {len(errors)} within {TOLERANCE:.0%}, in {result.seconds:.0f} s (emulated)")
    return int(within < len(errors) or result.seconds > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
