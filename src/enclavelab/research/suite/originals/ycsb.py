"""YCSB's core workload, as the load of SGXGauge's memcached. It needs Java, and `ycsb.sh` on PATH.
It was tested with release 0.17.0 and its memcached binding, from
https://github.com/brianfrankcooper/YCSB.

It runs workload A, and its rate includes Java's warm-up, which is nearly all of a --quick run.
"""

from dataclasses import replace
from pathlib import Path

from enclavelab.jobs import Load
from enclavelab.research.suite.kernels import kernel_arguments
from enclavelab.research.suite.originals.original import Original
from enclavelab.research.suite.workload import Case, CaseRequest, installed

_FIELDS = 10
# memcached's slab chunk for a bare value of 1,000 bytes, and for YCSB's JSON of the same.
_OUR_CHUNK_BYTES, _CHUNK_BYTES = 1184, 1480
_JAVA_SECONDS = 3


def _jar(path: str, pattern: str) -> Path | None:
    """Of the unpacked release that the script is in."""
    return min(Path(path).parent.parent.glob(pattern), default=None)


def _find(command: str) -> str | None:
    """Links are followed, as the script looks for its jars beside the path it is called by."""
    found = installed(command)
    path = found and str(Path(found).resolve())
    return path if path and _jar(path, "**/memcached-binding-*.jar") else None


def _version(path: str) -> str | None:
    core = _jar(path, "lib/core-*.jar") or _jar(path, "core/target/core-*.jar")
    return core.stem.removeprefix("core-") if core else None


def _case(path: str, kernel: Case, request: CaseRequest) -> Case:
    assert kernel.job.load
    given = kernel_arguments(kernel.job.load.command)
    records, footprint = int(given["records"]), kernel.footprint_bytes or 0
    if request.paper:
        footprint += records * (_CHUNK_BYTES - _OUR_CHUNK_BYTES)
    else:
        records = max(1, records * _OUR_CHUNK_BYTES // _CHUNK_BYTES)
    # The package was renamed in 0.17.0.
    is_old = (_version(path) or "").startswith(tuple(f"0.{minor}." for minor in range(17)))
    properties = {
        "workload": f"{'com.yahoo' if is_old else 'site'}.ycsb.workloads.CoreWorkload",
        "memcached.hosts": "{host}:{port}",
        "recordcount": records,
        "operationcount": given["operations"],
        "fieldcount": _FIELDS,
        "fieldlength": int(given["value_bytes"]) // _FIELDS,
        "readproportion": given["reads"],
        "updateproportion": 1 - float(given["reads"]),
        "requestdistribution": "zipfian",
        # The binding replaces a whole record with the fields given, so it would shrink to one.
        "writeallfields": "true",
        # The binding takes a miss for a success. This checks every value that is read.
        "dataintegrity": "true",
    }
    words = [word for name, value in properties.items() for word in ("-p", f"{name}={value}")]
    words = ["memcached", *words, "-threads", given["connections"]]
    load = Load(
        command=[path, "run", *words],
        prepare=[path, "load", *words],
        timeout=kernel.job.load.timeout,
    )
    return replace(
        kernel,
        job=kernel.job.model_copy(update={"load": load}),
        footprint_bytes=footprint,
        expected_seconds=kernel.expected_seconds + _JAVA_SECONDS,
    )


ORIGINAL = Original("YCSB", ("gauge/memcached",), "ycsb.sh", _version, _case, _find)
