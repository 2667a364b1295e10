"""Whether a finding's fix gains, under the emulator, what the finding promised.

Usage: python benchmarks/findings.py [ROUNDS [FINDING]...]

The target is 0.8 to 1.2. The emulator and the prediction share one cost model, so this checks the
findings' arithmetic and says nothing about SGX hardware.
"""

import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from common import PROGRAMS, QUIET, compiled, interleave, ratio

from enclavelab.core.units import MIB
from enclavelab.jobs import Job, run_job
from enclavelab.measure.backends.registry import open_backend
from enclavelab.platforms import Settings, resolve_settings
from enclavelab.predict import predict
from enclavelab.profiles.recording import record


@dataclass(frozen=True)
class Case:
    finding: str
    command: str
    fixed: str | None = None
    """The command after a fix to the program. Without one, the finding's options are applied."""
    platform: str | None = None
    overrides: list[str] = field(default_factory=list)
    fixed_env: dict[str, str] = field(default_factory=dict)


CASES = [
    Case("epc-paging", "random_reads 192 150000", platform="skylake"),
    Case("raw-syscalls", "habits raw 40000 1", "habits raw 40000 0"),
    Case("clock-reads", "habits clocks 50000 1", overrides=["clock_fast_path=false"]),
    Case("yield-loop", "habits yields 50000 1"),
    Case("small-io", f"habits prints {MIB} 16", f"habits prints {MIB} 65536"),
    Case("small-io", "habits reads 1 128 input", "habits reads 1 65536 input"),
    Case("trusted-file-hashing", "habits reads 150 65536 input"),
    Case("encrypted-file-io", f"habits writes {128 * MIB} 65536 output"),
    Case("encrypted-file-io", f"habits writes {128 * MIB} 65536 scratch remove"),
    Case("malloc-arenas", "footprints arenas_in_turn 12", fixed_env={"MALLOC_ARENA_MAX": "1"}),
    Case("malloc-arenas", "footprints arenas 12", fixed_env={"MALLOC_ARENA_MAX": "1"}),
    Case("large-reservation", "footprints reserve 1024", "footprints reserve 4"),
    Case("thread-churn", "footprints workers 500", "footprints workers 1"),
    Case("fork", "footprints helpers processes", "footprints helpers inline"),
    Case("pipe-tls", "footprints stream pipe", "footprints stream memory"),
    Case("edmm-churn", "footprints buffers", overrides=["edmm=true"]),
]


def job(command: str, folder: Path, env: dict[str, str]) -> Job:
    name, *arguments = command.split()
    program = compiled(PROGRAMS / f"{name}.c", folder, "-O1")
    return Job(target={"command": [str(program), *arguments], "cwd": str(folder), "env": env})


def settings(case: Case, options: list[str]) -> Settings:
    def given(flag: str) -> list[str]:
        return [value for name, value in pairwise(options) if name == flag]

    return resolve_settings(
        platform=case.platform,
        epc=next(iter(given("--epc")), None),
        mounts=given("--mount"),
        overrides=case.overrides + given("--set"),
    )


def measure(case: Case, folder: Path, rounds: int) -> str:
    def emulated(command: str, options: list[str], env: dict[str, str]) -> float:
        (folder / "output").unlink(missing_ok=True)
        target = job(command, folder, env)
        backend = open_backend("emulator", settings(case, options), launch=QUIET)
        with backend.session(target) as session:
            # CPU time, which other jobs on the machine disturb less than run time.
            return run_job(target, session.launch).cpu_seconds

    profile = record(job(case.command, folder, {}), folder / "profile", launch=QUIET)
    found = {finding.id: finding for finding in predict(profile, settings(case, [])).findings}
    finding = found[case.finding]
    options = [] if case.fixed else finding.options
    trials = {
        "before": lambda: emulated(case.command, [], {}),
        "after": lambda: emulated(case.fixed or case.command, options, case.fixed_env),
    }
    samples = interleave(rounds, trials)
    gains = [one - other for one, other in zip(samples["before"], samples["after"], strict=True)]
    promised = finding.gain.cpu_seconds
    return (
        f"{case.finding} ({case.command}): predicted {promised:.2f} s, emulated "
        f"{statistics.median(gains):.2f} s, ratio {ratio(gains, [promised] * rounds)}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "input").write_bytes(bytes(MIB))
        for case in CASES:
            if case.finding in sys.argv[2:] or not sys.argv[2:]:
                print(measure(case, Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 7))
