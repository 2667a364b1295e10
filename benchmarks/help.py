"""How long `--help` takes, beside a Python that does nothing.

python benchmarks/help.py [ROUNDS]
"""

import statistics
import sys
from functools import partial
from pathlib import Path

from common import interleave, ratio, timed

SCRIPT = Path(sys.executable).with_name("enclavelab")
BARE = "python -c pass"
COMMANDS = {
    BARE: [sys.executable, "-c", "pass"],
    "enclavelab --help": [SCRIPT, "--help"],
    "enclavelab predict --help": [SCRIPT, "predict", "--help"],
    "enclavelab tune --help": [SCRIPT, "tune", "--help"],
}


def main(rounds: int = 21) -> None:
    trials = {name: partial(seconds, command) for name, command in COMMANDS.items()}
    samples = interleave(rounds, trials)
    for name, times in samples.items():
        milliseconds = statistics.median(times) * 1e3
        print(f"{name:<26}{milliseconds:4.0f} ms  {ratio(times, samples[BARE])} times the first")


def seconds(command: list[object]) -> float:
    return timed(*command).seconds


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
