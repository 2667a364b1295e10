"""memtier_benchmark, as the load of the parallelism study's memcached. It ends on a whole second,
so read its throughput and not its time. It was tested with version 2.3.0, from
https://github.com/RedisLabs/memtier_benchmark.

It has the paper's four threads, and chooses keys uniformly from records that were stored
beforehand. An error or a miss fails the run, but it does not compare values. It ends on a whole
second, so read its throughput and not its time.
"""

import math
from dataclasses import replace

from enclavelab.jobs import Load, Outcome
from enclavelab.jobs.loads.custom import Metric
from enclavelab.research.suite.kernels import kernel_arguments
from enclavelab.research.suite.originals.original import Original, wrong_answer
from enclavelab.research.suite.originals.versions import stated
from enclavelab.research.suite.workload import Case, CaseRequest
from enclavelab.results.measurement import Sample

_PAPER_THREADS = 4
_MISSES = "misses_per_second"
# After the operations and the hits. The report has no count of them.
_MISSES_COLUMN = Metric(regex=r"^Totals +[\d.]+ +[\d.]+ +([\d.]+)")


def _case(path: str, kernel: Case, request: CaseRequest) -> Case:
    assert kernel.job.load
    given = kernel_arguments(kernel.job.load.command)
    connections, gets = int(given["connections"]), round(100 * float(given["reads"]))
    threads, common = math.gcd(_PAPER_THREADS, connections), math.gcd(gets, 100)
    shared = [path, "--server={host}", "--port={port}", "--protocol=memcache_text"]
    shared += ["--key-minimum=1", f"--key-maximum={given['records']}"]
    shared += [f"--data-size={given['value_bytes']}", "--hide-histogram"]
    fill = ["--threads=1", "--clients=1", "--requests=allkeys", "--ratio=1:0", "--key-pattern=S:S"]
    run = [f"--threads={threads}", f"--clients={connections // threads}", "--distinct-client-seed"]
    run += [f"--requests={max(1, int(given['operations']) // connections)}"]
    run += [f"--ratio={(100 - gets) // common}:{gets // common}"]
    load = Load(
        command=[*shared, *run],
        prepare=[*shared, *fill],
        timeout=kernel.job.load.timeout,
        metrics={_MISSES: _MISSES_COLUMN},
    )

    def read(sample: Sample, outcome: Outcome) -> Sample:
        if sample.extra[_MISSES]:
            raise wrong_answer("memcached", "it missed keys that had been stored", outcome)
        return kernel.read(sample, outcome) if kernel.read else sample

    return replace(kernel, job=kernel.job.model_copy(update={"load": load}), read=read)


def _version(path: str) -> str | None:
    return stated(r"^memtier_benchmark (?:v=)?(\d\S*)", path, "--version")


ORIGINAL = Original(
    "memtier_benchmark", ("parallel/memcached",), "memtier_benchmark", _version, _case
)
