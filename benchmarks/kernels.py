"""The suite's kernels against the programs that people use for the same work.

    .venv/bin/python benchmarks/kernels.py [ROUNDS [SVM_ROWS]]

It needs svm-train, svm-predict, openssl and a C compiler. Each figure is our time over the
other's for the same work, natively, so below 1 ours is faster.

The SVMs are compared by their processes' CPU time on the same data. Ours keeps rows dense and in
single precision, where libsvm's are sparse and double. The ciphers are compared by CPU time in a
buffer of the same size. A copy's time is the best of five runs of 256 MiB. The manual's figures are
from 11 rounds and 2,000 rows.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from common import compiled, interleave, ratio, timed

from enclavelab.core.units import MIB
from enclavelab.research.suite.kernels import kernel_command

TRIES = range(5)
Trial = Callable[[], float]
Pair = tuple[Trial, Trial, float]
"""Ours, the other's, and the highest ratio that meets the target."""


def output(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def kernel(name: str, **arguments: int | str) -> dict[str, float]:
    return json.loads(output(*kernel_command(name, arguments)))


def svm(folder: Path, rows: int) -> Pair:
    """Whole processes: ours makes its data and checks its model, and svm-train parses a file."""
    ours = kernel("gauge/svm", rows=rows, test_rows=1000, export=str(folder / "svm"))
    train = ["svm-train", folder / "svm.train", folder / "model"]
    objective = re.findall(r"obj = (\S+),", output(*train))[0]
    predicted = output("svm-predict", folder / "svm.test", folder / "model", folder / "labels")
    accuracy = float(re.findall(r"Accuracy = (\S+)%", predicted)[0]) / 100
    print(f"SVM accuracy: ours {ours['accuracy']:.1%}, libsvm's {accuracy:.1%}")
    print(f"SVM objective: ours {ours['objective']:.3f}, libsvm's {float(objective):.3f}")
    if abs(ours["accuracy"] - accuracy) > 0.005:
        sys.exit("The accuracies differ, so the times cannot be compared.")
    command = kernel_command("gauge/svm", {"rows": rows})
    return lambda: timed(*command).cpu_seconds, lambda: timed(*train).cpu_seconds, 1.5


def cipher(folder: Path, size: int) -> Pair:
    """CPU seconds for a byte, in place in a buffer of the same size."""

    def ours() -> float:
        run = kernel("gauge/openssl", bytes=size, folder=str(folder))
        return run["encrypt_cpu_seconds"] / size

    def theirs() -> float:
        options = ["-mr", "-seconds", 1, "-bytes", size, "-evp", "aes-128-ctr"]
        return 1 / float(re.findall(r"\+F:.*:(\S+)", output("openssl", "speed", *options))[0])

    return ours, theirs, 1.5


def copy(program: Path, size: int, threads: int) -> Pair:
    """Seconds for a byte, in the best of several short runs, which other work has not cut into."""
    iterations = 256 * MIB // size  # long enough that waking the threads does not count
    arguments = {"bytes": size, "threads": threads, "iterations": iterations}
    return (
        lambda: 1 / max(kernel("parallel/copy", **arguments)["bytes_per_second"] for _ in TRIES),
        lambda: 1 / max(float(output(program, size, threads, iterations)) for _ in TRIES),
        1.1,
    )


def main(folder: Path, rounds: int = 9, rows: int = 4000) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"  # Or libsvm's idle threads spin, which flatters ours.
    memcpy = compiled(Path(__file__).with_name("memcpy.c"), folder, "-O2")
    pairs = {
        f"SVM, {rows} rows / svm-train": svm(folder, rows),
        "cipher, 1 MiB / openssl speed": cipher(folder, MIB),
        "cipher, 32 MiB / openssl speed": cipher(folder, 32 * MIB),
        "copy, 2 MiB, 1 thread / memcpy": copy(memcpy, 2 * MIB, 1),
        "copy, 2 MiB, 2 threads / memcpy": copy(memcpy, 2 * MIB, 2),
        "copy, 16 MiB, 2 threads / memcpy": copy(memcpy, 16 * MIB, 2),
    }
    trials = {f"{name} {side}": pair[side] for name, pair in pairs.items() for side in (0, 1)}
    samples = interleave(rounds, trials)
    for name, (_, _, target) in pairs.items():
        print(f"{name:<34} {ratio(samples[f'{name} 0'], samples[f'{name} 1'])}, target {target}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *map(int, sys.argv[1:]))
