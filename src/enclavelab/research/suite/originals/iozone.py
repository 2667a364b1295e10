"""IOzone's write and read tests. It checks a word of each page that it reads. It was tested with
version 3.489, from Debian's non-free `iozone3`.

Each test runs once, with records of 4 MiB, and the time comes from their two rates. IOzone syncs
the file between them, which is in the whole run's time but not in its rates.
"""

from dataclasses import replace

from enclavelab.core.units import KIB
from enclavelab.jobs import Outcome
from enclavelab.research.suite.kernels import kernel_arguments
from enclavelab.research.suite.originals.original import (
    Original,
    batch_job,
    printed,
    with_figures,
    wrong_answer,
)
from enclavelab.research.suite.originals.versions import stated
from enclavelab.research.suite.workload import Case, CaseRequest
from enclavelab.results.measurement import Sample


def _case(path: str, kernel: Case, request: CaseRequest) -> Case:
    given = kernel_arguments(kernel.job.target.command)
    record, blocks = int(given["block"]) // KIB, int(given["blocks"])
    size = record * blocks

    def read(sample: Sample, outcome: Outcome) -> Sample:
        # In KiB a second: write, rewrite, read and reread.
        row = rf"^ *{size} +{record} +(\d+) +0 +(\d+) +0\b"
        writing, reading = printed("IOzone", row, outcome)
        if not (writing and reading):
            raise wrong_answer("IOzone", "a rate of 0", outcome)
        rates = {"write_bytes_per_second": writing * KIB, "read_bytes_per_second": reading * KIB}
        return with_figures(sample, rates, 2 * blocks, size / writing + size / reading)

    tests = ["-i", 0, "-i", 1, "-+n", "-r", f"{record}k", "-s", f"{size}k", "-f", "iozone.tmp"]
    return replace(kernel, job=batch_job([path, *tests], request), read=read)


def _version(path: str) -> str | None:
    return stated(r"Version \$Revision: (\S+)", path, "-v")


ORIGINAL = Original("IOzone", ("gauge/io",), "iozone", _version, _case)
