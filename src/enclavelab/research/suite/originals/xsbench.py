"""Argonne's XSBench, on one thread, over its unionized grid of 355 nuclides. It warns of an invalid
checksum at these sizes, which is no failure. It was tested with version 20 of the
`openmp-threading` variant, from https://github.com/ANL-CESAR/XSBench.

Its lookups are event-based, and the whole run is timed, with building the grid. The grid points of
SGXGauge's Table 2 are taken as the total over the nuclides.
"""

import re
import subprocess
from dataclasses import replace
from functools import cache

from enclavelab.core.errors import JobFailed
from enclavelab.core.units import MIB
from enclavelab.jobs import Outcome
from enclavelab.research.suite.kernels import kernel_arguments
from enclavelab.research.suite.originals.original import (
    RUN_IT,
    Original,
    batch_job,
    printed,
    with_figures,
    wrong_answer,
)
from enclavelab.research.suite.originals.versions import stated
from enclavelab.research.suite.workload import Case, CaseRequest
from enclavelab.results.measurement import Sample

_NUCLIDES = 355
# A point has six doubles, and in the union an energy and an index for each nuclide.
_POINT_BYTES = 48 + 8 + 4 * _NUCLIDES
_PROCESS_BYTES = 2 * MIB
_CHECKSUM = r"^Verification checksum: (\d+)"
# It knows the checksums of its two standard inputs only, and fails after any other.
_UNKNOWN_CHECKSUM = 1


def _case(path: str, kernel: Case, request: CaseRequest) -> Case:
    given = kernel_arguments(kernel.job.target.command)
    points = (request.footprint_bytes - _PROCESS_BYTES) / _POINT_BYTES
    each = max(2, round((int(given["points"]) if request.paper else points) / _NUCLIDES))
    lookups = int(given["lookups"])
    command = [path, "-t", "1", "-m", "event", "-s", "large", "-g", str(each), "-l", str(lookups)]

    @cache
    def expected() -> int:
        """From a native run that searches each nuclide's own grid, and so needs little memory."""
        other = [*command, "-G", "nuclide"]
        done = subprocess.run(other, capture_output=True, text=True, errors="replace", check=False)
        if match := re.search(_CHECKSUM, done.stdout, re.MULTILINE):
            return int(match[1])
        fix = f"Version 19 or later is needed. {RUN_IT}"
        raise JobFailed("XSBench printed no checksum.", fix, done.stderr)

    def read(sample: Sample, outcome: Outcome) -> Sample:
        (checksum,) = printed("XSBench", _CHECKSUM, outcome)
        (rate,) = printed("XSBench", r"^Lookups/s: +([\d,]+)", outcome)
        if checksum != expected():
            raise wrong_answer("XSBench", f"checksum {checksum:.0f}, not {expected()}", outcome)
        return with_figures(sample, {"lookups_per_second": rate}, lookups)

    return replace(
        kernel,
        job=batch_job([*command, "-G", "unionized"], request).accepting(_UNKNOWN_CHECKSUM),
        footprint_bytes=_PROCESS_BYTES + each * _NUCLIDES * _POINT_BYTES,
        prepare=expected,
        read=read,
    )


def _version(path: str) -> str | None:
    """It is in the banner of a run."""
    least = ("-t", "1", "-m", "event", "-s", "small", "-g", "2", "-l", "1")
    return stated(r"^\s*Version: (\d+)", path, *least)


ORIGINAL = Original("XSBench", ("gauge/xsbench",), "XSBench", _version, _case)
