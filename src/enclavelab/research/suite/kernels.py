"""Cases that run `enclavelab-workloads`, and the JSON line that it prints.

The executable is in the package's folder, and not on PATH. A kernel's time is its measured phase,
without making the input or checking the answer, and the whole run is kept as `whole_seconds`. CPU
time and counts, such as evictions, cover the whole run.
"""

import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

from enclavelab.core.errors import JobFailed
from enclavelab.core.programs import workloads_path
from enclavelab.jobs import Job, Outcome, Target
from enclavelab.jobs.fields import Value, as_text
from enclavelab.research.suite.workload import Case, CaseRequest
from enclavelab.results.measurement import Sample

_LINE_START = '{"workload"'


def kernel_command(name: str, arguments: Mapping[str, Value] | None = None) -> list[str]:
    """The command for the kernel GROUP/NAME, which runs `enclavelab-workloads`.

    The five `gauge` kernels that fill memory take `seed`, `form` (but for `xsbench`), and
    `damage=true`, which spoils their input to show the check failing. `btree` also takes
    `elements`, `lookups` and `one_key`. `hashjoin` takes `rows`, `probes` and `passes`. `bfs` takes
    `nodes`, `edges_per_node` and `searches`, and `pagerank` has `iterations` in place of the last.
    `xsbench` takes `points` and `lookups`.

    `parallel/copy` takes `bytes`, `threads`, `iterations`, and makes `calls` system calls after
    every `every` copies. Give it a `folder` that is mounted as allowed, or its file is encrypted
    and the reads stay inside the enclave.

    `boundary/cross` only crosses the enclave's boundary. It takes `form`, `threads`, `ecalls`, the
    `ocalls` in each, the `bytes` each way, and `sweeps` over `inside_bytes` and `outside_bytes`.
    """
    words = (f"{key}={as_text(value)}" for key, value in (arguments or {}).items())
    return [str(workloads_path()), *name.split("/"), *words]


def kernel_arguments(command: Sequence[str]) -> dict[str, str]:
    """Those that `kernel_command` was given."""
    return dict(word.split("=", 1) for word in command[1:] if "=" in word)


def kernel_job(
    name: str, request: CaseRequest, arguments: Mapping[str, Value] | None = None
) -> Job:
    """The kernel in the scratch folder. It is told its form, unless that is whole."""
    form = {} if request.form == "whole" else {"form": request.form}
    command = kernel_command(name, {**(arguments or {}), **form})
    return Job(target=Target(command=command, stdin=os.devnull)).in_folder(request.scratch)


def kernel_case(
    name: str, request: CaseRequest, arguments: Mapping[str, Value], **fields: Any
) -> Case:
    """`kernel_job` with the request's seed, as a case whose figures are read."""
    job = kernel_job(name, request, {**arguments, "seed": request.seed})
    return Case(job, read=read_figures, **fields)


def read_figures(sample: Sample, outcome: Outcome) -> Sample:
    """With the kernel's measured phase as its time, and the other figures in `extra`."""
    figures = printed_figures(outcome)
    seconds, operations = figures.pop("seconds", 0), figures.pop("operations", 0)
    update: dict[str, object] = {"extra": sample.extra | figures}
    if seconds > 0:
        update |= {"seconds": seconds, "whole_seconds": sample.seconds}
    if operations > 0:
        rate = operations / (seconds or sample.seconds)
        update |= {"operations": round(operations), "throughput": rate}
    return sample.model_copy(update=update)


def printed_figures(outcome: Outcome) -> dict[str, float]:
    """The numbers of the last JSON line. A runtime may print before it, after it or beside it."""
    start = outcome.raw_output.rfind(_LINE_START)
    try:
        line, _ = json.JSONDecoder().raw_decode(outcome.raw_output[start:] if start >= 0 else "")
    except ValueError:
        raise JobFailed(
            "The workload printed no figures that can be read.",
            "Run its command by itself to see why.",
            outcome.output,
        ) from None
    return {
        name: float(value)
        for name, value in line.items()
        if isinstance(value, int | float) and math.isfinite(value)
    }
